//! Random streams that depend on (seed, purpose, index) alone, and bulk draws from them.

use fearless_simd::i32x16;
use fearless_simd::prelude::*;
use multiversion::multiversion;
use rand::{Rng, SeedableRng};
use rand_distr::{Binomial, Distribution};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

use crate::math::lanes::{self, LANES};
use crate::math::simd::{Floats, Words, load, store, vectorised};

pub(crate) type Stream = Xoshiro256PlusPlus;

/// A family of independent streams, so that no draw depends on the order of the work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Streams(u64);

impl Streams {
    pub(crate) fn new(seed: u64, purpose: &str) -> Self {
        Self(0).child(seed).named(purpose)
    }

    pub(crate) fn child(self, index: u64) -> Self {
        let hash = |value| SplitMix64::seed_from_u64(value).next_u64();
        Self(hash(self.0.wrapping_add(hash(index))))
    }

    pub(crate) fn named(self, name: &str) -> Self {
        name.bytes().fold(self, |streams, byte| streams.child(byte.into()))
    }

    pub(crate) fn stream(self, index: u64) -> Stream {
        Stream::seed_from_u64(self.child(index).0)
    }
}

/// Splits `total` by conditional binomials. The weights are finite and not negative.
pub(crate) fn multinomial(total: u64, weights: &[f64], stream: &mut Stream) -> Vec<u64> {
    // Summed from the end, so that the last positive weight gets a chance of exactly one.
    let mut later = 0.0;
    let mut chances = vec![0.0; weights.len()];
    for (chance, &weight) in chances.iter_mut().zip(weights).rev() {
        later += weight;
        *chance = if weight > 0.0 { weight / later } else { 0.0 };
    }
    let mut left = total;
    let draw = |chance| {
        let taken = Binomial::new(left, chance).map_or(0, |binomial| binomial.sample(stream));
        left -= taken;
        taken
    };
    chances.into_iter().map(draw).collect()
}

/// One xoshiro128+ generator in each SIMD lane.
pub(crate) struct WideStream([[u32; LANES]; 4]);

impl WideStream {
    pub(crate) fn new(stream: &mut Stream) -> Self {
        let words: [u64; 2 * LANES] = std::array::from_fn(|_| stream.next_u64());
        Self(bytemuck::cast(words))
    }

    /// Uniform on (0, 1).
    pub(crate) fn fill_uniform(&mut self, values: &mut [f32]) {
        self.fill_with(values, to_uniforms);
    }

    /// Standard normal, by Box and Muller. The tails end at 6.66.
    pub(crate) fn fill_normal(&mut self, values: &mut [f32]) {
        self.fill_with(values, |bits| vectorised!(to_normals(bits)));
    }

    /// `transform` turns random bits into values in place. It gets a multiple of twice `LANES` of them.
    fn fill_with(&mut self, values: &mut [f32], transform: fn(&mut [f32])) {
        const CHUNK: usize = 64 * LANES;
        let (whole, rest) = values.split_at_mut(values.len() - values.len() % (2 * LANES));
        let mut last = [0.0; 2 * LANES];
        for chunk in whole.chunks_mut(CHUNK).chain((!rest.is_empty()).then_some(&mut last[..])) {
            fill_bits(&mut self.0, bytemuck::cast_slice_mut(chunk));
            transform(chunk);
        }
        rest.copy_from_slice(&last[..rest.len()]);
    }
}

#[multiversion(targets = "simd")]
fn fill_bits(state: &mut [[u32; LANES]; 4], bits: &mut [u32]) {
    let [mut a, mut b, mut c, mut d] = *state;
    for bits in bits.as_chunks_mut::<LANES>().0 {
        for lane in 0..LANES {
            bits[lane] = a[lane].wrapping_add(d[lane]);
            let shifted = b[lane] << 9;
            c[lane] ^= a[lane];
            d[lane] ^= b[lane];
            b[lane] ^= c[lane];
            a[lane] ^= d[lane];
            c[lane] ^= shifted;
            d[lane] = d[lane].rotate_left(11);
        }
    }
    *state = [a, b, c, d];
}

#[multiversion(targets = "simd")]
fn to_uniforms(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value = ((value.to_bits() >> 9) as i32 as f32 + 0.5) / (1 << 23) as f32);
}

#[inline(always)]
fn to_normals<S: Simd>(simd: S, values: &mut [f32]) {
    let (radial, angular) = values.split_at_mut(values.len() / 2);
    let chunks = (0..radial.len() / LANES).map(|chunk| chunk * LANES);
    for at in chunks.clone() {
        let bits: i32x16<S> = (load(simd, radial, at).bitcast::<Words<S>>() >> 1).bitcast();
        let step = 1.0 / (1_u32 << 31) as f32;
        store(lanes::ln(bits.to_float::<Floats<S>>().mul_add(step, 0.5 * step)) * -2.0, radial, at);
    }
    for at in chunks {
        // The angle covers a half circle, and its lowest bit mirrors it.
        let bits: i32x16<S> = load(simd, angular, at).bitcast();
        let radius: Floats<S> = (load(simd, radial, at).sqrt().bitcast::<i32x16<S>>() ^ bits << 31).bitcast();
        let (sin, cos) = lanes::sin_cos_pi(bits.to_float::<Floats<S>>() * (1.0 / (1_u64 << 32) as f32));
        store(radius * sin, radial, at);
        store(radius * cos, angular, at);
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    fn distance_from_uniform(mut values: Vec<f64>) -> f64 {
        values.sort_by(f64::total_cmp);
        let n = values.len() as f64;
        values.iter().enumerate().map(|(rank, u)| (u - rank as f64 / n).abs()).fold(0.0, f64::max) * n.sqrt()
    }

    #[test]
    fn bulk_draws_pass_kolmogorov_smirnov() {
        let mut stream = WideStream::new(&mut Streams::new(1, "test").stream(0));
        let mut values = vec![0.0; 1_000_003];
        stream.fill_uniform(&mut values);
        assert!(distance_from_uniform(values.iter().map(|&u| u.into()).collect()) < 1.95);
        stream.fill_normal(&mut values);
        assert!(distance_from_uniform(values.iter().map(|&z| Normal::standard().cdf(z.into())).collect()) < 1.95);
    }

    #[test]
    fn normals_are_uncorrelated_at_every_lag_of_the_buffer() {
        let mut values = vec![0.0; 200_000];
        WideStream::new(&mut Streams::new(2, "test").stream(0)).fill_normal(&mut values);
        for lag in 1..600 {
            let sum: f32 = values.iter().zip(&values[lag..]).map(|(a, b)| a * b).sum();
            assert!(sum.abs() < 4.5 * (values.len() as f32).sqrt(), "lag {lag}");
        }
    }

    #[test]
    fn multinomial_keeps_the_total_and_skips_zero_weights() {
        let parts = multinomial(1_000_000, &[0.0, 3.0, 1.0, 0.0], &mut Streams::new(3, "test").stream(0));
        assert_eq!((parts[0], parts[1] + parts[2], parts[3]), (0, 1_000_000, 0));
        assert!(parts[1].abs_diff(750_000) < 2_000);
    }
}
