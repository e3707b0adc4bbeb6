//! The parameters of genes that do not change from cell to cell.

use multiversion::multiversion;

use super::super::means::mean_of;
use crate::Marginal;
use crate::math::gamma_quantile::log_relative_quantile;
use crate::math::lanes;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// 1 / theta.
    pub(super) dispersion: f32,
    /// 1 - pi.
    pub(super) keep: f32,
}

/// The theta and pi of each gene.
#[derive(Clone, Debug, Default)]
pub struct Shapes(pub(super) Vec<Shape>);

impl Shapes {
    pub fn new(marginals: impl IntoIterator<Item = Marginal>) -> Self {
        let shape =
            |marginal: Marginal| Shape { dispersion: marginal.theta.recip() as f32, keep: (1.0 - marginal.pi) as f32 };
        Self(marginals.into_iter().map(shape).collect())
    }

    /// The expected number of genes detected.
    pub(crate) fn expected_positives(&self, log_means: &[f32], log_scale: f32) -> f64 {
        expected_positives(&self.0, log_means, log_scale)
    }

    /// Appends each gene's expression level at its score: zero, or the Gamma variable whose Poisson count it has.
    pub(crate) fn push_levels(&self, scores: &[f32], log_means: &[f32], log_scale: f32, levels: &mut Vec<f32>) {
        let start = levels.len();
        levels.resize(start + scores.len(), 0.0);
        fill_levels(&self.0, scores, log_means, log_scale, &mut levels[start..]);
    }
}

/// P(Z < score) and P(Z > score) among the cells that zero inflation spares. In the others the first is negative.
///
/// `outer` is the score's [`lanes::outer_tail`].
#[inline(always)]
pub(super) fn spared_tails(score: f32, outer: f32, keep: f32) -> (f32, f32) {
    let per_spared = 1.0 / keep;
    let (below, above) = ((outer - (1.0 - keep)) * per_spared, outer * per_spared);
    if score < 0.0 { (below, 1.0 - below) } else { (1.0 - above, above) }
}

#[multiversion(targets = "simd")]
fn expected_positives(shapes: &[Shape], log_means: &[f32], log_scale: f32) -> f64 {
    let mut chances = vec![0.0; shapes.len()];
    for ((chance, shape), log_mean) in chances.iter_mut().zip(shapes).zip(log_means) {
        let mu = mean_of(log_mean + log_scale) / shape.keep;
        *chance = -shape.keep * lanes::exp_and_expm1(-mu * lanes::ln_1p_ratio(mu * shape.dispersion)).1;
    }
    lanes::sum_of(&chances, |chance| chance)
}

#[multiversion(targets = "simd")]
fn fill_levels(shapes: &[Shape], scores: &[f32], log_means: &[f32], log_scale: f32, levels: &mut [f32]) {
    // `levels` holds the spared score, then the log level, then the level.
    for ((level, shape), &score) in levels.iter_mut().zip(shapes).zip(scores) {
        let (below, above) = spared_tails(score, lanes::outer_tail(score), shape.keep);
        *level = if below > 0.0 { lanes::normal_score(below, above) } else { f32::MIN };
    }
    for (level, shape) in levels.iter_mut().zip(shapes).filter(|(level, _)| **level > f32::MIN) {
        *level = if shape.dispersion > 0.0 { log_relative_quantile(shape.dispersion.sqrt(), *level) } else { 0.0 };
    }
    for ((level, shape), log_mean) in levels.iter_mut().zip(shapes).zip(log_means) {
        *level = mean_of(*level + log_mean + log_scale) / shape.keep;
    }
}
