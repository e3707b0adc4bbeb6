//! The one sampler: from normal scores and means to counts, for all the genes of a cell at once.
//!
//! Each stage is SIMD and hands fewer genes to the next. A bound screens out most zeros, the mass
//! recurrence finds small counts, and a Gamma quantile gives large ones in constant time.

mod large;
mod shapes;
mod walk;

use multiversion::multiversion;

pub use shapes::Shapes;

use crate::math::lanes::{self, LANES, flagged_positions};
use walk::Walk;

/// Where the rounds of the recurrence end. Finished genes are dropped between rounds.
const ROUNDS: [u32; 3] = [3, 14, 48];

/// What is known of the genes that may be positive.
#[derive(Default)]
struct Candidates {
    score: Vec<f32>,
    /// The logarithm of the mean until the walk starts, and then the mean without zero inflation.
    mu: Vec<f32>,
    /// 1 / theta.
    dispersion: Vec<f32>,
    /// 1 - pi.
    keep: Vec<f32>,
}

/// The buffers of the sampler, reusable from cell to cell.
///
/// A count up to 48 is the exact quantile at a score within 0.001 of the given one. A larger count is
/// within one count or 0.001% of that.
#[derive(Default)]
pub struct Quantiles {
    flags: Vec<u8>,
    positions: Vec<u32>,
    candidates: Candidates,
    walk: Walk,
    counts: Vec<u32>,
}

impl Quantiles {
    /// The positions of the genes that may be positive, ascending, and their counts. All others are zero.
    ///
    /// A gene's mean, zero inflation included, is exp(`log_means` + `log_scale`).
    pub fn counts(&mut self, scores: &[f32], log_means: &[f32], log_scale: f32, shapes: &Shapes) -> (&[u32], &[u32]) {
        let padded = scores.len().next_multiple_of(LANES);
        self.flags.resize(padded, 0);
        self.flags[scores.len()..].fill(0);
        grow(&mut self.positions, padded);
        screen(scores, log_means, log_scale, &mut self.flags);
        let found = flagged_positions(&self.flags, &mut self.positions);
        self.candidates.gather(&self.positions[..found], scores, log_means, shapes);

        grow(&mut self.counts, padded);
        self.walk.start(&mut self.candidates, found, log_scale);
        let mut from = 0;
        for to in ROUNDS {
            self.walk.advance(from, to, &mut self.counts);
            from = to;
        }
        large::finish(&self.candidates, self.walk.unfinished(), from, &mut self.counts);
        (&self.positions[..found], &self.counts[..found])
    }
}

impl Candidates {
    fn gather(&mut self, positions: &[u32], scores: &[f32], log_means: &[f32], shapes: &Shapes) {
        let Self { score, mu, dispersion, keep } = self;
        let padded = positions.len().next_multiple_of(LANES);
        for (column, padding) in [(&mut *score, 0.0), (&mut *mu, f32::MIN), (&mut *dispersion, 0.0), (&mut *keep, 1.0)]
        {
            grow(column, padded);
            column[positions.len()..padded].fill(padding);
        }
        let (log_means, shapes) = (&log_means[..scores.len()], &shapes.0[..scores.len()]);
        for ((((&at, score), mu), dispersion), keep) in positions.iter().zip(score).zip(mu).zip(dispersion).zip(keep) {
            let at = at as usize;
            (*score, *mu, *dispersion, *keep) = (scores[at], log_means[at], shapes[at].dispersion, shapes[at].keep);
        }
    }
}

/// Buffers only grow, because shrinking and growing again would write zeros for every cell.
fn grow<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) {
    if buffer.len() < len {
        buffer.resize(len, T::default());
    }
}

/// A score below this gives zero in every family with this mean, since none has fewer zeros than Poisson.
///
/// The cubic lies under Φ⁻¹(exp(-mean)) for log means from -14 to 1.5.
#[inline(always)]
fn zero_bound(log_mean: f32) -> f32 {
    let cubic = lanes::polynomial(lanes::at_least(log_mean, -14.0), [-0.442644, -1.022101, -0.127857, -0.005825]);
    if log_mean < 1.5 { cubic } else { f32::MIN }
}

#[multiversion(targets = "simd")]
fn screen(scores: &[f32], log_means: &[f32], log_scale: f32, flags: &mut [u8]) {
    for ((flag, &score), &log_mean) in flags.iter_mut().zip(scores).zip(log_means) {
        *flag = u8::from(score > zero_bound(log_mean + log_scale));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::normal_tail;

    #[test]
    fn the_screen_never_hides_a_positive_count() {
        for log_mean in (-3000..300).map(|step| step as f32 / 100.0) {
            let positive = -(-f64::from(log_mean).exp()).exp_m1();
            assert!(normal_tail(zero_bound(log_mean).into()) >= positive, "{log_mean}");
        }
    }
}
