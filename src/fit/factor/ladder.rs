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

/// How much the count x rises at a step, and how much x(x - 1).
#[inline(always)]
pub(super) fn rises(step: usize) -> [f32; 2] {
    let (low, high) = (f32::from(LEVELS[step]), f32::from(LEVELS[step + 1]));
    [high - low, high * (high - 1.0) - low * (low - 1.0)]
}

/// Reusable from gene to gene. The lists have an entry for each step.
#[derive(Default)]
pub(super) struct Ladder {
    /// The normal score at which the count rises, and a standard normal's tail and density there.
    pub(super) thresholds: Vec<BySize>,
    pub(super) tails: Vec<BySize>,
    densities: Vec<BySize>,
    /// How much E[score | count] rises.
    pub(super) score_rises: Vec<BySize>,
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
        self.tails.clear();
        for pair in LEVELS.windows(2) {
            while count < (pair[0] + pair[1]) / 2 {
                let growth = (1.0 + f32::from(count) * dispersion) / f32::from(count + 1);
                mass = by_size(|at| lanes::at_least(mass[at] * (rates[at] * growth), 1e-32));
                tail = by_size(|at| tail[at] - mass[at]);
                count += 1;
            }
            // The second step always stays, because the variance rests on it.
            if pair[0] > 1 && tail[SIZES - 1] * f32::from(pair[1]) < 2e-3 * keep * means[SIZES - 1] {
                break;
            }
            self.tails.push(by_size(|at| lanes::at_most(lanes::at_least(tail[at], 1e-12), 1.0 - 1e-6)));
        }
        for list in [&mut self.thresholds, &mut self.densities, &mut self.score_rises] {
            list.resize(self.tails.len(), [0.0; SIZES]);
        }
        map_into(&mut self.thresholds, &self.tails, |tail| lanes::normal_score(1.0 - tail, tail));
        map_into(&mut self.densities, &self.thresholds, lanes::normal_density);
        self.fill_scores();
    }

    /// Each level's score is the mean of the normal between its thresholds.
    #[inline(always)]
    fn fill_scores(&mut self) {
        let Self { thresholds, tails, densities, score_rises, zero_score, information } = self;
        *zero_score = by_size(|at| -densities[0][at] / (1.0 - tails[0][at]));
        *information = by_size(|at| -zero_score[at] * densities[0][at]);
        let mut below = *zero_score;
        for (step, score_rise) in score_rises.iter_mut().enumerate() {
            let ends = |list: &[BySize], last: f32| (list[step], list.get(step + 1).copied().unwrap_or([last; SIZES]));
            let (threshold, tail, density) = (ends(thresholds, 9.0), ends(tails, 0.0), ends(densities, 0.0));
            let mass = by_size(|at| lanes::at_least(tail.0[at] - tail.1[at], 1e-20));
            let mean = by_size(|at| (density.0[at] - density.1[at]) / mass[at]);
            let score = by_size(|at| lanes::at_most(lanes::at_least(mean[at], threshold.0[at]), threshold.1[at]));
            *information = by_size(|at| information[at] + mass[at] * score[at] * score[at]);
            (*score_rise, below) = (by_size(|at| score[at] - below[at]), score);
        }
    }
}

/// One long loop, which the compiler turns into wider SIMD than it does many short ones.
#[inline(always)]
fn map_into(results: &mut [BySize], values: &[BySize], function: impl Fn(f32) -> f32) {
    for (result, &value) in results.as_flattened_mut().iter_mut().zip(values.as_flattened()) {
        *result = function(value);
    }
}
