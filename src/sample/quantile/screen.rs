//! Most counts are zero, and a cheap bound on the score shows that.

use fearless_simd::prelude::*;

use crate::math::lanes::{self, LANES};
use crate::math::simd::{Floats, load, store, store_positions};

const MAX_LOG_MEAN: f32 = 1.5;

/// Turns noise into scores, writes the positions of the genes that may be positive, and returns how many there are.
///
/// `genes` has their shared parts, spreads and log means.
#[inline(always)]
pub(super) fn screen<S: Simd>(
    simd: S,
    genes: [&[f32]; 3],
    log_scale: f32,
    scores: &mut [f32],
    positions: &mut [u32],
) -> usize {
    let (whole, rest) = scores.as_chunks_mut::<LANES>();
    let [shared, spreads, log_means] = genes.map(|column| &column.as_chunks::<LANES>().0[..whole.len()]);
    let mut found = 0;
    for (at, scores) in whole.iter_mut().enumerate() {
        let chosen = may_be_positive(simd, [&shared[at], &spreads[at], &log_means[at]], log_scale, scores);
        found = store_lanes(chosen, at * LANES, positions, found);
    }
    if !rest.is_empty() {
        let (first, len) = (whole.len() * LANES, rest.len());
        let ([mut last @ .., mut scores], tails) = ([[0.0; LANES]; 4], genes.map(|column| &column[first..][..len]));
        last.iter_mut().zip(tails).for_each(|(last, tail)| last[..len].copy_from_slice(tail));
        scores[..len].copy_from_slice(rest);
        let chosen = may_be_positive(simd, last.each_ref(), log_scale, &mut scores);
        rest.copy_from_slice(&scores[..len]);
        found = store_lanes(chosen & ((1 << len) - 1), first, positions, found);
    }
    found
}

#[inline(always)]
fn store_lanes(chosen: u16, first: usize, positions: &mut [u32], at: usize) -> usize {
    let at = store_positions(chosen as u8, first as u32, positions, at);
    store_positions((chosen >> 8) as u8, first as u32 + 8, positions, at)
}

/// A bit for each lane.
#[inline(always)]
fn may_be_positive<S: Simd>(simd: S, genes: [&[f32; LANES]; 3], log_scale: f32, scores: &mut [f32; LANES]) -> u16 {
    let score = load(simd, scores, 0).mul_add(load(simd, genes[1], 0), load(simd, genes[0], 0));
    let log_mean = load(simd, genes[2], 0) + log_scale;
    store(score, scores, 0);
    (score.simd_gt(zero_bound(log_mean)) | log_mean.simd_gt(MAX_LOG_MEAN)).to_bitmask() as u16
}

/// A score below this gives zero in every family with this mean, since none has fewer zeros than Poisson.
///
/// The cubic lies under Φ⁻¹(exp(-mean)) for log means from -14 to `MAX_LOG_MEAN`.
#[inline(always)]
fn zero_bound<S: Simd>(log_mean: Floats<S>) -> Floats<S> {
    lanes::polynomial(log_mean.max(-14.0), [-0.453, -1.022101, -0.127857, -0.005825])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::normal_tail;
    use crate::math::simd::vectorised;

    #[test]
    fn the_screen_never_hides_a_positive_count() {
        fn bound<S: Simd>(simd: S, log_mean: f32) -> f32 {
            zero_bound(Floats::splat(simd, log_mean))[0]
        }
        for log_mean in (0..3_000).map(|step| MAX_LOG_MEAN - step as f32 / 100.0) {
            let positive = -(-f64::from(log_mean).exp()).exp_m1();
            assert!(normal_tail(vectorised!(bound(log_mean)).into()) >= positive, "{log_mean}");
        }
    }
}
