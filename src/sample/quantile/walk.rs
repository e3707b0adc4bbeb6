//! Small counts: subtract the masses of 0, 1, 2, ... from a gene's probability until it is used up.

use bytemuck::{Zeroable, cast_slice_mut};
use fearless_simd::prelude::*;

use super::{Candidates, Column};
use crate::math::lanes::{self, LANES};
use crate::math::simd::{Floats, Words, counting_from, load, store, store_chosen};

pub(super) const LAST_COUNT: u32 = 48;
/// Single precision loses about a millionth of P(X > 0) on the way, so tails much smaller than it are left unfinished.
const SMALLEST_TAIL: f32 = 1e-3;

/// 1 / (k + 1) and k / (k + 1).
static WEIGHTS: [(f32, f32); LAST_COUNT as usize] = {
    let mut weights = [(0.0, 0.0); LAST_COUNT as usize];
    let mut k = 0;
    while k < weights.len() {
        weights[k] = (1.0 / (k + 1) as f32, k as f32 / (k + 1) as f32);
        k += 1;
    }
    weights
};

/// The state of each gene whose count is not yet known. All have reached the same count k.
#[derive(Zeroable)]
pub(super) struct Walk {
    /// Its position among the candidates.
    slot: Column<u32>,
    /// Its probability less P(X <= k). The count exceeds k while this is positive.
    left: Column<f32>,
    /// P(X = k). The next mass is this times (rate + ratio · k) / (k + 1).
    mass: Column<f32>,
    rate: Column<f32>,
    ratio: Column<f32>,
}

impl Walk {
    /// Writes the counts up to `LAST_COUNT` of `len` candidates, and returns the slots of those that are left.
    ///
    /// `len` is a multiple of `LANES`.
    #[inline(always)]
    pub(super) fn run<S: Simd>(
        &mut self,
        simd: S,
        candidates: &mut Candidates,
        len: usize,
        counts: &mut [u32],
    ) -> &[u32] {
        self.start(simd, candidates, len);
        // Finished genes are dropped between rounds.
        let len = self.advance::<S, 0, 4>(simd, len, counts);
        let len = self.advance::<S, 4, 16>(simd, len, counts);
        let len = self.advance::<S, 16, LAST_COUNT>(simd, len, counts);
        &self.slot[..len]
    }

    /// In several passes, because a processor overlaps the rounds of a loop only if they are short.
    #[inline(always)]
    fn start<S: Simd>(&mut self, simd: S, candidates: &mut Candidates, len: usize) {
        let (score, mu) = (&candidates.score[..len], &mut candidates.mu[..len]);
        let (dispersion, keep) = (&candidates.dispersion[..len], &candidates.keep[..len]);
        let (left, mass) = (&mut self.left[..len], &mut self.mass[..len]);
        let (rate, ratio) = (&mut self.rate[..len], &mut self.ratio[..len]);
        let chunks = || (0..len / LANES).map(|chunk| chunk * LANES);
        for at in chunks() {
            store(lanes::outer_tail(load(simd, score, at)), left, at);
        }
        for at in chunks() {
            store(lanes::exp(load(simd, mu, at).max(-50.0).min(30.0)) / load(simd, keep, at), mu, at);
        }
        for at in chunks() {
            let (mu, dispersion) = (load(simd, mu, at), load(simd, dispersion, at));
            let first_rate = mu / mu.mul_add(dispersion, 1.0);
            store(first_rate, rate, at);
            store(first_rate * dispersion, ratio, at);
            store(-mu * lanes::ln_1p_ratio(mu * dispersion), mass, at);
        }
        for at in chunks() {
            let (outer, log_zero, keep) = (load(simd, left, at), load(simd, mass, at), load(simd, keep, at));
            let (zero, minus_positive) = lanes::exp_and_expm1(log_zero);
            // Where P(0) underflows, the whole walk has no mass to speak of.
            store(log_zero.simd_gt(-80.0).select(keep * zero, Floats::splat(simd, 0.0)), mass, at);
            // Each half of the scores starts from its own tail, which is the one that is known precisely.
            let (is_low, positive) = (load(simd, score, at).simd_lt(0.0), -minus_positive * keep);
            let above_zero = is_low.select(outer + (keep - 1.0) - keep * zero, positive - outer);
            let is_too_thin = !is_low & outer.simd_lt(positive * SMALLEST_TAIL);
            store(is_too_thin.select(Floats::splat(simd, f32::MAX), above_zero), left, at);
        }
    }

    /// Walks `len` genes from count `FROM` to `TO`, records how far each came, and returns how many go on.
    #[inline(always)]
    fn advance<S: Simd, const FROM: u32, const TO: u32>(&mut self, simd: S, len: usize, counts: &mut [u32]) -> usize {
        let Self { slot, left, mass, rate, ratio } = self;
        let (slot, left, mass, rate, ratio) =
            (&mut slot[..], &mut left[..], &mut mass[..], &mut rate[..], &mut ratio[..]);
        let mut kept = 0;
        for at in (0..len).step_by(LANES) {
            let (mut now_left, mut now_mass) = (load(simd, left, at), load(simd, mass, at));
            let (rates, ratios) = (load(simd, rate, at), load(simd, ratio, at));
            let mut count = Words::splat(simd, FROM);
            for &(of_rate, of_ratio) in &WEIGHTS[FROM as usize..TO as usize] {
                count -= now_left.simd_gt(0.0).to_vector().bitcast::<Words<S>>();
                now_mass *= rates.mul_add(of_rate, ratios * of_ratio);
                now_left -= now_mass;
            }
            let slots = if FROM == 0 {
                count.store_slice(&mut counts[at..at + LANES]);
                counting_from(simd, at)
            } else {
                for (&slot, &count) in slot[at..len.min(at + LANES)].iter().zip(count.as_slice()) {
                    counts[slot as usize] = count;
                }
                Words::from_slice(simd, &slot[at..at + LANES])
            };
            let goes_on = now_left.simd_gt(0.0);
            if TO < LAST_COUNT {
                store_chosen(now_left.bitcast(), goes_on, cast_slice_mut(left), kept);
                store_chosen(now_mass.bitcast(), goes_on, cast_slice_mut(mass), kept);
                store_chosen(rates.bitcast(), goes_on, cast_slice_mut(rate), kept);
                store_chosen(ratios.bitcast(), goes_on, cast_slice_mut(ratio), kept);
            }
            kept = store_chosen(slots, goes_on, slot, kept);
        }
        // The lanes after the last gene must not go on in the next round.
        store(Floats::splat(simd, 0.0), left, kept);
        store(Floats::splat(simd, 0.0), mass, kept);
        kept
    }
}
