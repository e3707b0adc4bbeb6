//! What can predict a gene's loadings in a type without looking at how it varies there.

use faer::Mat;

use super::profiles::Profiles;
use super::scores::Regressions;
use crate::math::lanes;
use crate::model::Gene;

/// With fewer scored genes, a regression on all covariates would fit their noise.
const MIN_GENES: usize = 200;
/// For the same reason, each contrast with a stretch takes this many.
const GENES_PER_STRETCH: usize = 40;

pub(super) struct Covariates {
    /// Genes x shared factors, depth first: the loadings in the other types.
    pub(super) shared: Mat<f32>,
    /// Genes x covariates: a constant, the level and spread of expression, `shared`, and contrasts.
    pub(super) design: Mat<f32>,
}

impl Covariates {
    pub(super) fn new(cell_type: usize, genes: &[Gene], regressions: &Regressions, profiles: &Profiles) -> Self {
        let (own, shared) = (&regressions.types[cell_type], regressions.loadings_without(cell_type));
        if own.scored.len() < MIN_GENES {
            return Self { shared, design: Mat::ones(genes.len(), 1) };
        }
        // Rarer genes are treated as the rarest that were scored, so that no trend is extrapolated.
        let rarest = own.scored.iter().map(|&at| genes[at].marginal.mean()).fold(f64::INFINITY, f64::min);
        let contrasts = profiles.contrasts(cell_type, own.scored.len() / GENES_PER_STRETCH);
        let design = Mat::from_fn(genes.len(), 5 + shared.ncols() + contrasts.ncols(), |gene, column| {
            let (marginal, information) = (genes[gene].marginal, own.information[gene]);
            match column {
                0 => 1.0,
                1 => information.sqrt(),
                2 => information,
                3 => 0.5 * lanes::ln(marginal.mean().max(rarest) as f32),
                4 => (1.0 - (1.0 + marginal.mean() * marginal.excess_variation()).recip()).sqrt() as f32,
                _ if column - 5 < shared.ncols() => shared[(gene, column - 5)],
                _ => 0.2 * information.sqrt() * contrasts[(gene, column - 5 - shared.ncols())],
            }
        });
        Self { shared, design }
    }
}
