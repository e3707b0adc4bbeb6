//! A gene's count as a staircase over its normal score, coarse enough to integrate quickly, in cells of eight sizes.

use crate::Marginal;
use crate::math::lanes;

pub(super) const SIZES: usize = 8;
/// One value for each size.
pub(super) type BySize = [f32; SIZES];

/// The counts that the staircase takes.
const LEVELS: [u16; 19] = [0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 66, 92, 130, 190, 280, 420];
/// A deeper gene is scaled down to this mean, where its counts have about the same shape.
const MAX_MEAN: f64 = 15.0;

#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    /// The normal score at which the count rises.
    pub(super) threshold: BySize,
    /// The chance of exceeding it, for a standard normal score.
    pub(super) tail: BySize,
    /// How much the count x rises, and how much x(x - 1).
    pub(super) rise: [f32; 2],
    /// How much E[score | count] rises.
    pub(super) score_rise: BySize,
}

/// Reusable from gene to gene.
#[derive(Default)]
pub(super) struct Ladder {
    pub(super) steps: Vec<Step>,
    /// E[score | count = 0].
    pub(super) zero_score: BySize,
    /// The variance of E[score | count]: the share of the score that a count reveals.
    pub(super) information: BySize,
}

/// Applies `value` to each size, in a loop that becomes SIMD.
#[inline(always)]
pub(super) fn by_size(value: impl Fn(usize) -> f32) -> BySize {
    let mut values = [0.0; SIZES];
    for (size, slot) in values.iter_mut().enumerate() {
        *slot = value(size);
    }
    values
}

impl Ladder {
    #[inline(always)]
    pub(super) fn fill(&mut self, marginal: Marginal, sizes: &BySize) {
        let mu = marginal.mu.min(MAX_MEAN * marginal.theta.min(1.0)).max(1e-9) as f32;
        let (dispersion, keep) = (marginal.theta.recip() as f32, (1.0 - marginal.pi) as f32);
        let means = by_size(|at| lanes::at_most(mu * sizes[at], 70.0));
        let exponents = by_size(|at| -means[at] * lanes::ln_1p_ratio(means[at] * dispersion));
        let rates = by_size(|at| means[at] / (1.0 + means[at] * dispersion));
        let mut mass = by_size(|at| keep * lanes::exp(exponents[at]));
        let mut tail = by_size(|at| -keep * lanes::exp_and_expm1(exponents[at]).1);
        let mut count = 0;
        self.steps.clear();
        for pair in LEVELS.windows(2) {
            while count < (pair[0] + pair[1]) / 2 {
                let growth = (1.0 + f32::from(count) * dispersion) / f32::from(count + 1);
                mass = by_size(|at| lanes::at_least(mass[at] * (rates[at] * growth), 1e-32));
                tail = by_size(|at| tail[at] - mass[at]);
                count += 1;
            }
            let (low, high) = (f32::from(pair[0]), f32::from(pair[1]));
            // The second step always stays, because the variance rests on it.
            if low > 1.0 && tail[SIZES - 1] * high < 2e-3 * keep * means[SIZES - 1] {
                break;
            }
            let tail = by_size(|at| lanes::at_most(lanes::at_least(tail[at], 1e-12), 1.0 - 1e-6));
            let threshold = by_size(|at| lanes::normal_score(1.0 - tail[at], tail[at]));
            let rise = [high - low, high * (high - 1.0) - low * (low - 1.0)];
            self.steps.push(Step { threshold, tail, rise, score_rise: [0.0; SIZES] });
        }
        self.fill_scores();
    }

    /// From the top down, each level's score is the mean of the normal between its thresholds.
    #[inline(always)]
    fn fill_scores(&mut self) {
        let mut above = Step { threshold: [9.0; SIZES], ..Step::default() };
        let mut density_above = [0.0; SIZES];
        self.information = [0.0; SIZES];
        for step in self.steps.iter_mut().rev() {
            let density = by_size(|at| lanes::normal_density(step.threshold[at]));
            let mass = by_size(|at| step.tail[at] - above.tail[at]);
            step.score_rise = by_size(|at| {
                let mean = (density[at] - density_above[at]) / lanes::at_least(mass[at], 1e-20);
                lanes::at_most(lanes::at_least(mean, step.threshold[at]), above.threshold[at])
            });
            self.information = by_size(|at| self.information[at] + mass[at] * step.score_rise[at].powi(2));
            (above, density_above) = (*step, density);
        }
        self.zero_score = by_size(|at| -density_above[at] / (1.0 - above.tail[at]));
        self.information = by_size(|at| self.information[at] - self.zero_score[at] * density_above[at]);
        let mut below = self.zero_score;
        for step in &mut self.steps {
            (step.score_rise, below) = (by_size(|at| step.score_rise[at] - below[at]), step.score_rise);
        }
    }
}
