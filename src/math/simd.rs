//! Explicit SIMD for the sampler's inner loops, and the arithmetic that it shares with plain numbers.
//!
//! Sixteen lanes are two AVX2 registers, whose chains of dependent steps overlap. Loops that are left to the
//! compiler get one, and no fused multiply-add.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, mask32x16, u32x8, u32x16};

use super::lanes::LANES;

pub(crate) type Floats<S> = f32x16<S>;
pub(crate) type Words<S> = u32x16<S>;

/// Calls `function(simd, arguments...)`, compiled for the best instruction set that the processor has.
macro_rules! vectorised {
    ($function:ident($($argument:expr),*)) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), simd => $function(simd, $($argument),*))
    };
}
pub(crate) use vectorised;

/// One `f32`, or one in each lane. The functions of [`super::lanes`] are written once for both.
pub(crate) trait Real:
    Copy
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f32, Output = Self>
    + Sub<f32, Output = Self>
    + Mul<f32, Output = Self>
{
    fn constant(self, value: f32) -> Self;
    /// Fused where that is free.
    fn times_plus(self, factor: Self, term: Self) -> Self;
    fn larger(self, floor: Self) -> Self;
    fn smaller(self, ceiling: Self) -> Self;
    fn magnitude(self) -> Self;
    /// The e and m with self = m · 2^e, and m between √½ and √2.
    fn exponent_and_mantissa(self) -> (Self, Self);
    /// The number whose exponent field is the low bits of this one.
    fn low_bits_as_exponent(self) -> Self;
}

const LOWEST_MANTISSA: i32 = FRAC_1_SQRT_2.to_bits() as i32;

impl Real for f32 {
    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        value
    }

    #[inline(always)]
    fn times_plus(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }

    #[inline(always)]
    fn larger(self, floor: Self) -> Self {
        if self > floor { self } else { floor }
    }

    #[inline(always)]
    fn smaller(self, ceiling: Self) -> Self {
        if self < ceiling { self } else { ceiling }
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }

    #[inline(always)]
    fn exponent_and_mantissa(self) -> (Self, Self) {
        let exponent = (self.to_bits() as i32).wrapping_sub(LOWEST_MANTISSA) >> 23;
        (exponent as f32, Self::from_bits(self.to_bits().wrapping_sub((exponent << 23) as u32)))
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        Self::from_bits(self.to_bits() << 23)
    }
}

impl<S: Simd> Real for Floats<S> {
    #[inline(always)]
    fn constant(self, value: f32) -> Self {
        Self::splat(self.simd, value)
    }

    #[inline(always)]
    fn times_plus(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }

    #[inline(always)]
    fn larger(self, floor: Self) -> Self {
        self.max(floor)
    }

    #[inline(always)]
    fn smaller(self, ceiling: Self) -> Self {
        self.min(ceiling)
    }

    #[inline(always)]
    fn magnitude(self) -> Self {
        self.abs()
    }

    #[inline(always)]
    fn exponent_and_mantissa(self) -> (Self, Self) {
        let bits: i32x16<S> = self.bitcast();
        let exponent = (bits - LOWEST_MANTISSA) >> 23;
        (exponent.to_float(), (bits - (exponent << 23)).bitcast())
    }

    #[inline(always)]
    fn low_bits_as_exponent(self) -> Self {
        (self.bitcast::<i32x16<S>>() << 23).bitcast()
    }
}

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> Floats<S> {
    Floats::from_slice(simd, &values[at..at + LANES])
}

#[inline(always)]
pub(crate) fn store<S: Simd>(lanes: Floats<S>, values: &mut [f32], at: usize) {
    lanes.store_slice(&mut values[at..at + LANES]);
}

/// `first`, `first` + 1, ...
#[inline(always)]
pub(crate) fn counting_from<S: Simd>(simd: S, first: usize) -> Words<S> {
    Words::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]) + first as u32
}

/// Writes the chosen lanes one after another from `at`, and returns where they end.
///
/// It also writes over what follows them, up to `at` + `LANES`.
#[inline(always)]
pub(crate) fn store_chosen<S: Simd>(lanes: Words<S>, chosen: mask32x16<S>, values: &mut [u32], at: usize) -> usize {
    // Half by half, because compressing all sixteen lanes branches on the mask.
    let ((low, high), (low_chosen, high_chosen)) = (lanes.split(), lanes.simd.split_mask32x16(chosen));
    let target = &mut values[at..at + LANES];
    let n_low = (low_chosen.to_bitmask() as u8).count_ones() as usize;
    u32x8::compress(low, low_chosen).store_slice(&mut target[..8]);
    u32x8::compress(high, high_chosen).store_slice(&mut target[n_low..n_low + 8]);
    at + n_low + (high_chosen.to_bitmask() as u8).count_ones() as usize
}

/// Writes `first` + the position of each bit that is set in `chosen` from `at` on, and returns where they end.
///
/// It also writes over what follows them, up to `at` + 8.
#[inline(always)]
pub(crate) fn store_positions(chosen: u8, first: u32, positions: &mut [u32], at: usize) -> usize {
    static SET_BITS: [[u32; 8]; 256] = {
        let mut table = [[0; 8]; 256];
        let mut byte = 1;
        while byte < 256 {
            let (mut rest, mut found) = (byte as u32, 0);
            while rest != 0 {
                table[byte][found] = rest.trailing_zeros();
                rest &= rest - 1;
                found += 1;
            }
            byte += 1;
        }
        table
    };
    positions[at..at + 8].copy_from_slice(&SET_BITS[usize::from(chosen)].map(|bit| first + bit));
    at + chosen.count_ones() as usize
}
