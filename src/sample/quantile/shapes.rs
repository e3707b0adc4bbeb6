//! The parameters of genes that do not change from cell to cell.

use multiversion::multiversion;

use super::super::means::mean_of;
use crate::Marginal;
use crate::math::gamma_quantile::log_relative_quantiles;
use crate::math::lanes::{self, LANES};

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    /// 1 / theta.
    pub(super) dispersion: f32,
    /// 1 - pi.
    pub(super) keep: f32,
    /// Its column in the output.
    pub(super) gene: u32,
}

/// The theta and pi of each gene.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shapes(pub(super) Vec<Shape>);

impl Shapes {
    pub(crate) fn new(marginals: impl IntoIterator<Item = (u32, Marginal)>) -> Self {
        let shape = |(gene, marginal): (u32, Marginal)| Shape {
            gene,
            dispersion: marginal.theta.recip() as f32,
            keep: (1.0 - marginal.pi) as f32,
        };
        Self(marginals.into_iter().map(shape).collect())
    }

    /// The expected number of genes detected.
    pub(crate) fn expected_positives(&self, log_means: &[f32], log_scale: f32) -> f64 {
        expected_positives(&self.0, log_means, log_scale)
    }

    /// Turns each gene's score into its expression level: zero, or the Gamma variable whose Poisson count it has.
    pub(crate) fn to_levels(&self, log_means: &[f32], log_scale: f32, scores: &mut [f32]) {
        to_levels(&self.0, log_means, log_scale, scores);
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
fn to_levels(shapes: &[Shape], log_means: &[f32], log_scale: f32, levels: &mut [f32]) {
    for ((levels, shapes), log_means) in levels.chunks_mut(LANES).zip(shapes.chunks(LANES)).zip(log_means.chunks(LANES))
    {
        let [mut score, mut cv, mut keep, mut log_mean] = [[1.0_f32; LANES]; 4];
        for (lane, ((&level, shape), &of_gene)) in levels.iter().zip(shapes).zip(log_means).enumerate() {
            (score[lane], cv[lane], keep[lane], log_mean[lane]) = (level, shape.dispersion, shape.keep, of_gene);
        }
        cv.iter_mut().for_each(|dispersion| *dispersion = dispersion.sqrt());
        if keep != [1.0; LANES] {
            for lane in 0..LANES {
                let (below, above) = spared_tails(score[lane], lanes::outer_tail(score[lane]), keep[lane]);
                score[lane] = lanes::normal_score(below, above);
                log_mean[lane] = if below > 0.0 { log_mean[lane] } else { f32::MIN };
            }
        }
        let mut level = log_relative_quantiles(&cv, &score, levels.len());
        for lane in 0..LANES {
            level[lane] = mean_of(level[lane] + log_mean[lane] + log_scale) / keep[lane];
        }
        levels.copy_from_slice(&level[..levels.len()]);
    }
}
