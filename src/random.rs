//! Random streams that depend on (seed, purpose, index) alone, and bulk draws from them.

use multiversion::multiversion;
use rand::{Rng, SeedableRng};
use rand_distr::{Binomial, Distribution};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

use crate::math::lanes::{self, LANES};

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

/// One xoshiro128++ generator in each SIMD lane.
pub(crate) struct WideStream([[u32; LANES]; 4]);

impl WideStream {
    pub(crate) fn new(stream: &mut Stream) -> Self {
        let words: [u64; 2 * LANES] = std::array::from_fn(|_| stream.next_u64());
        Self(bytemuck::cast(words))
    }

    /// Uniform on (0, 1).
    pub(crate) fn fill_uniform(&mut self, values: &mut [f32]) {
        fill_uniform(self, values);
    }

    /// Standard normal, by Box and Muller. The tails end at 6.66.
    pub(crate) fn fill_normal(&mut self, values: &mut [f32]) {
        fill_normal(self, values);
    }

    #[inline(always)]
    fn next(&mut self) -> [u32; LANES] {
        let [a, b, c, d] = &mut self.0;
        let mut bits = [0; LANES];
        for lane in 0..LANES {
            bits[lane] = a[lane].wrapping_add(d[lane]).rotate_left(7).wrapping_add(a[lane]);
            let shifted = b[lane] << 9;
            c[lane] ^= a[lane];
            d[lane] ^= b[lane];
            b[lane] ^= c[lane];
            a[lane] ^= d[lane];
            c[lane] ^= shifted;
            d[lane] = d[lane].rotate_left(11);
        }
        bits
    }
}

#[multiversion(targets = "simd")]
fn fill_uniform(stream: &mut WideStream, values: &mut [f32]) {
    for chunk in values.chunks_mut(LANES) {
        for (value, bits) in chunk.iter_mut().zip(stream.next()) {
            *value = ((bits >> 9) as i32 as f32 + 0.5) / (1 << 23) as f32;
        }
    }
}

#[multiversion(targets = "simd")]
fn fill_normal(stream: &mut WideStream, values: &mut [f32]) {
    // Short loops over a buffer keep more work in flight than one long dependent chain.
    const HALF: usize = 8 * LANES;
    let (mut radial, mut angular) = ([0_u32; HALF], [0_u32; HALF]);
    let (mut radii, mut normals) = ([0_f32; HALF], [0_f32; 2 * HALF]);
    for chunk in values.chunks_mut(2 * HALF) {
        let half = chunk.len().div_ceil(2).next_multiple_of(LANES).min(HALF);
        for (radial, angular) in radial[..half].as_chunks_mut().0.iter_mut().zip(angular.as_chunks_mut().0) {
            (*radial, *angular) = (stream.next(), stream.next());
        }
        for (radius, &bits) in radii[..half].iter_mut().zip(&radial) {
            let uniform = ((bits >> 1) as i32 as f32 + 0.5) / (1_u32 << 31) as f32;
            // The spare bit mirrors the half circle below.
            *radius = f32::from_bits((-2.0 * lanes::ln(uniform)).sqrt().to_bits() | bits << 31);
        }
        let (sines, cosines) = normals.split_at_mut(half);
        for (((sine, cosine), radius), &bits) in sines.iter_mut().zip(cosines).zip(&radii).zip(&angular) {
            let (sin, cos) = lanes::sin_cos_pi(bits as i32 as f32 / (1_u64 << 32) as f32);
            (*sine, *cosine) = (radius * sin, radius * cos);
        }
        chunk.copy_from_slice(&normals[..chunk.len()]);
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
        for lag in 1..300 {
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
