//! Single-precision functions without branches or calls, so that loops over them become SIMD.
//!
//! The polynomials are Chebyshev fits on the reduced ranges, good to a few units in the last place.
//! A processor overlaps the rounds of a loop only if they are short, so call one or two of these in each loop.

use std::f32::consts::{LN_2, LOG2_E};

use multiversion::multiversion;

use super::simd::{Real, store_positions};

/// Values handled together: two AVX2 registers.
pub(crate) const LANES: usize = 16;

/// Of up to eight terms, by Estrin's scheme, whose chain of dependent steps is half as long as Horner's.
#[inline(always)]
pub(crate) fn polynomial<T: Real, const N: usize>(x: T, ascending: [f32; N]) -> T {
    const { assert!(N <= 8) };
    #[inline(always)]
    fn two<T: Real>(x: T, terms: &[f32]) -> T {
        if terms.len() > 1 { x.times_plus(x.constant(terms[1]), x.constant(terms[0])) } else { x.constant(terms[0]) }
    }
    #[inline(always)]
    fn four<T: Real>(x: T, terms: &[f32]) -> T {
        if terms.len() > 2 { (x * x).times_plus(two(x, &terms[2..]), two(x, terms)) } else { two(x, terms) }
    }
    if N > 4 {
        (x * x * (x * x)).times_plus(four(x, &ascending[4..]), four(x, &ascending))
    } else {
        four(x, &ascending)
    }
}

/// One instruction, unlike `f32::max`. NaN gives `floor`.
#[inline(always)]
pub(crate) fn at_least(x: f32, floor: f32) -> f32 {
    x.larger(floor)
}

#[inline(always)]
pub(crate) fn at_most(x: f32, ceiling: f32) -> f32 {
    x.smaller(ceiling)
}

/// e^x and e^x - 1, with x held within ±80.
#[inline(always)]
pub(crate) fn exp_and_expm1<T: Real>(x: T) -> (T, T) {
    // Adding this rounds to an integer and leaves it, with the exponent's bias, in the low bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let x = x.larger(x.constant(-80.0)).smaller(x.constant(80.0));
    let rounded = x.times_plus(x.constant(LOG2_E), x.constant(ROUNDER));
    let (doublings, scale) = (rounded - ROUNDER, rounded.low_bits_as_exponent());
    let rest = doublings.times_plus(x.constant(-LN_2_LOW), doublings.times_plus(x.constant(-LN_2_HIGH), x));
    let series = polynomial(rest, [1.0, 0.49999997, 0.16666506, 0.04166725, 0.008369052, 0.0013881425]);
    ((scale * rest).times_plus(series, scale), (scale * rest).times_plus(series, scale - 1.0))
}

#[inline(always)]
pub(crate) fn exp<T: Real>(x: T) -> T {
    exp_and_expm1(x).0
}

/// The logarithm of a positive, normal number.
#[inline(always)]
pub(crate) fn ln<T: Real>(x: T) -> T {
    let (exponent, mantissa) = x.exponent_and_mantissa();
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    s.times_plus(polynomial(s * s, [2.0, 0.6666682, 0.39974836, 0.2992472]), exponent * LN_2)
}

/// ln(1 + x) / x for x >= 0, which is 1 at 0.
#[inline(always)]
pub(crate) fn ln_1p_ratio<T: Real>(x: T) -> T {
    // Dividing by the rounded increment cancels the rounding of the sum.
    let sum = x.larger(x.constant(f32::EPSILON)) + 1.0;
    ln(sum) * (x.constant(1.0) / (sum - 1.0))
}

/// sin(πx) and cos(πx), for |x| up to a half.
#[inline(always)]
pub(crate) fn sin_cos_pi<T: Real>(x: T) -> (T, T) {
    (
        x * polynomial(x * x, [std::f32::consts::PI, -5.16771, 2.5500696, -0.5982412, 0.07755864]),
        polynomial(x * x, [1.0, -4.9347916, 4.0583863, -1.3317199, 0.2193803]),
    )
}

/// P(Z > |z|) of a standard normal.
#[inline(always)]
pub(crate) fn outer_tail<T: Real>(z: T) -> T {
    const MILLS: [f32; 8] =
        [0.119620055, 0.120898366, 0.09899287, 0.13166961, -0.0596978, 0.2130432, -0.16117619, 0.03664989];
    let t = z.constant(1.0) / polynomial(z.magnitude(), [1.0, 0.3]);
    exp(z * -0.5 * z) * (t * polynomial(t, MILLS))
}

#[inline(always)]
pub(crate) fn normal_density(z: f32) -> f32 {
    0.3989423 * exp(-0.5 * z * z)
}

/// For a length that is a multiple of eight.
#[inline(always)]
pub(crate) fn dot<const N: usize>(left: &[f32; N], right: &[f32; N]) -> f32 {
    const { assert!(N.is_multiple_of(8)) };
    let mut sums: [f32; 8] = std::array::from_fn(|at| left[at] * right[at]);
    for at in 8..N {
        sums[at % 8] += left[at] * right[at];
    }
    let halves: [f32; 4] = std::array::from_fn(|at| sums[at] + sums[at + 4]);
    (halves[0] + halves[2]) + (halves[1] + halves[3])
}

/// The z with P(Z < z) = `below` and P(Z > z) = `above`. Taking both keeps either tail accurate.
#[inline(always)]
pub(crate) fn normal_score(below: f32, above: f32) -> f32 {
    const SHORTFALL: [f32; 8] =
        [0.019155566, 2.2006698, -3.7113242, 12.693299, -26.84491, 38.114574, -30.791891, 11.265105];
    let radius = (-2.0 * ln(at_least(at_most(below, above), 1e-35))).sqrt();
    (radius - polynomial(1.0 / (1.0 + 0.5 * radius), SHORTFALL)).copysign(below - above)
}

/// The sum of `term` over the values, in double precision and in an order that suits SIMD.
#[inline(always)]
pub(crate) fn sum_of(values: &[f32], term: impl Fn(f32) -> f32) -> f64 {
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            sums[lane] += f64::from(term(chunk[lane]));
        }
    }
    sums.iter().sum::<f64>() + rest.iter().map(|&value| f64::from(term(value))).sum::<f64>()
}

#[inline(always)]
pub(crate) fn mean(values: &[f32]) -> f32 {
    (sum_of(values, |value| value) / values.len() as f64) as f32
}

/// Writes the positions of the flags that are 1 (the others are 0), and returns how many there are.
///
/// Both slices have the same length, a multiple of eight.
#[multiversion(targets = "simd")]
pub(crate) fn flagged_positions(flags: &[u8], positions: &mut [u32]) -> usize {
    let mut found = 0;
    for (chunk, flags) in flags.as_chunks::<8>().0.iter().enumerate() {
        // The product gathers the eight low bits in its top byte.
        let byte = u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        found = store_positions(byte as u8, 8 * chunk as u32, positions, found);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::normal_tail;

    fn worst(from: f64, to: f64, error: impl Fn(f32) -> f64) -> f64 {
        (0..=20_000).map(|step| error((from + (to - from) * f64::from(step) / 2e4) as f32).abs()).fold(0.0, f64::max)
    }

    #[test]
    fn functions_match_double_precision() {
        let relative = |ours: f32, exact: f64| f64::from(ours) / exact - 1.0;
        assert!(worst(-79.0, 79.0, |x| relative(exp(x), f64::from(x).exp())) < 3e-7);
        assert!(worst(-30.0, 3.0, |x| relative(exp_and_expm1(-x.exp()).1, f64::from(-x.exp()).exp_m1())) < 4e-7);
        assert!(worst(-70.0, 70.1, |x| relative(ln(x.exp()), f64::from(x.exp()).ln())) < 4e-7);
        let ratio = |x: f32| f64::from(x).ln_1p() / f64::from(x);
        assert!(worst(-40.0, 40.0, |x| relative(ln_1p_ratio(x.exp()), ratio(x.exp()))) < 5e-7);
        assert!(worst(0.0, 8.0, |z| relative(outer_tail(z), normal_tail(z.into()))) < 4e-6);
        let score = |z: f32| normal_score(normal_tail((-z).into()) as f32, normal_tail(z.into()) as f32);
        assert!(worst(-9.0, 9.0, |z| (score(z) - z).into()) < 5e-6);
        let angle = |x: f32| f64::from(x) * std::f64::consts::PI;
        assert!(worst(-0.5, 0.5, |x| f64::from(sin_cos_pi(x).0) - angle(x).sin()) < 4e-7);
        assert!(worst(-0.5, 0.5, |x| f64::from(sin_cos_pi(x).1) - angle(x).cos()) < 4e-7);
    }

    #[test]
    fn flagged_positions_match_a_plain_filter() {
        let flags: Vec<u8> = (0..256 * 8).map(|index| ((index / 8) >> (index % 8) & 1) as u8).collect();
        let mut positions = vec![0; flags.len()];
        let found = flagged_positions(&flags, &mut positions);
        let expected: Vec<u32> = (0..).zip(&flags).filter(|(_, flag)| **flag == 1).map(|(index, _)| index).collect();
        assert_eq!(positions[..found], expected);
    }
}
