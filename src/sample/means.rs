//! The mean of every gene in a group of cells: the base mean times exp(effects).

use multiversion::multiversion;

use super::layout::Group;
use super::places::Varying;
use super::quantile::Shapes;
use super::resequence::MixtureLevels;
use crate::copula::Weights;
use crate::math::lanes;
use crate::model::Parameters;
use crate::smooth::CurveStatus;

/// Stands for the logarithm of a mean of zero. No effect, size or depth lifts it to where a count is drawn.
const LOG_ZERO: f32 = -1e30;

/// A cell type's genes as the sampler reads them.
#[derive(Debug, Default)]
pub(super) struct TypeGenes {
    pub(super) indices: Vec<u32>,
    pub(super) shapes: Shapes,
    pub(super) weights: Weights,
    /// Prepared with the exact total.
    pub(super) mixture: Option<MixtureLevels>,
    pub(super) varying: Option<Varying>,
    log_means: Vec<f32>,
}

impl TypeGenes {
    pub(super) fn new(model: &Parameters, index: usize, n_cells: u64) -> Self {
        let cell_type = &model.cell_types[index];
        let follows = model.smooth().map(|(_, smooth)| {
            Vec::from_iter(smooth.cell_types[index].curves.iter().map(|curve| curve.status != CurveStatus::Flattened))
        });
        Self {
            indices: cell_type.genes.iter().map(|gene| gene.index).collect(),
            shapes: Shapes::new(cell_type.genes.iter().map(|gene| (gene.index, gene.marginal))),
            weights: Weights::new(&cell_type.copula, cell_type.genes.len(), follows.as_deref()),
            mixture: None,
            varying: model.smooth().and_then(|(effect, _)| Varying::new(&effect.coefficients[index], n_cells)),
            log_means: cell_type.genes.iter().map(|gene| (gene.marginal.mean().ln() as f32).max(LOG_ZERO)).collect(),
        }
    }

    /// For a cell of size one at the fitted depth, before its position.
    pub(super) fn fill_log_means(&self, model: &Parameters, group: &Group, log_means: &mut Vec<f32>) {
        log_means.clone_from(&self.log_means);
        for effect in model.effects.iter().filter(|effect| effect.smooth.is_none()) {
            let term = effect.term(&model.covariates, &group.levels);
            let coefficients = effect.coefficients[group.cell_type].column(term);
            log_means.iter_mut().zip(coefficients).for_each(|(log_mean, coefficient)| *log_mean += coefficient);
        }
    }
}

/// Zero where the exponential would be cut off.
#[inline(always)]
pub(super) fn mean_of(log_mean: f32) -> f32 {
    if log_mean > -80.0 { lanes::exp(log_mean) } else { 0.0 }
}

#[multiversion(targets = "simd")]
pub(super) fn expected_counts(log_means: &[f32]) -> f64 {
    lanes::sum_of(log_means, mean_of)
}
