//! Large counts, in constant time.
//!
//! Beyond a few dozen, a negative binomial is all but a shifted Gamma distribution with the same three
//! cumulants (Pearson's type III): the fourth differs by half the variance, whatever theta is.

use multiversion::multiversion;

use super::Candidates;
use super::shapes::spared_tails;
use crate::Marginal;
use crate::math::gamma_quantile::log_relative_quantiles;
use crate::math::lanes::{self, LANES};
use crate::math::normal_tail;

/// Fills in the counts of the candidates in `slots`: those above `walked`, and those in a tail too thin to walk.
#[multiversion(targets = "simd")]
pub(super) fn finish(candidates: &Candidates, slots: &[u32], walked: u32, counts: &mut [u32]) {
    for slots in slots.chunks(LANES) {
        let [mut score, mut mu, mut dispersion, mut keep] = [[1.0_f32; LANES]; 4];
        for (lane, &slot) in slots.iter().enumerate() {
            let at = slot as usize;
            (score[lane], mu[lane]) = (candidates.score[at], candidates.mu[at]);
            (dispersion[lane], keep[lane]) = (candidates.dispersion[at], candidates.keep[at]);
        }
        // The Gamma distribution's mean and coefficient of variation.
        let [mut span, mut cv] = [[0.0_f32; LANES]; 2];
        for lane in 0..LANES {
            let (below, above) = spared_tails(score[lane], lanes::outer_tail(score[lane]), keep[lane]);
            score[lane] = lanes::normal_score(below, above);
            let excess = mu[lane] * dispersion[lane];
            span[lane] = mu[lane] + mu[lane] / (1.0 + 2.0 * excess);
            cv[lane] = mu[lane].sqrt() * (1.0 + excess).sqrt() / span[lane];
        }
        let mut quantile = log_relative_quantiles(&cv, &score, slots.len());
        for lane in 0..LANES {
            let (relative, deviation) = lanes::exp_and_expm1(quantile[lane]);
            let shift = mu[lane] / (1.0 + 2.0 * mu[lane] * dispersion[lane]);
            // Two forms of one value, each free of cancellation where it is used.
            let gamma = if relative > 0.5 { mu[lane] + span[lane] * deviation } else { span[lane] * relative - shift };
            // The fourth cumulant and Sheppard's correction, which hold where the shape is near normal.
            let (z, sd) = (score[lane], cv[lane] * span[lane]);
            quantile[lane] = gamma - z * (z * z - 1.0) / (48.0 * sd * (1.0 + 8.0 * cv[lane] * cv[lane])) + 0.5;
        }
        for (lane, &slot) in slots.iter().enumerate() {
            let count = quantile[lane] as u32;
            counts[slot as usize] =
                if count > walked && cv[lane] < 2e3 { count } else { exact(candidates, slot as usize) };
        }
    }
}

#[cold]
fn exact(candidates: &Candidates, slot: usize) -> u32 {
    let marginal =
        Marginal { mu: candidates.mu[slot].into(), theta: f64::from(candidates.dispersion[slot]).recip(), pi: 0.0 };
    let tail = normal_tail(candidates.score[slot].into()) / f64::from(candidates.keep[slot]);
    // Nearer to one than this, the sum of the masses might never arrive.
    marginal.quantile(1.0 - tail.max(1e-12))
}
