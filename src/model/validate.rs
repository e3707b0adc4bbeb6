//! The one check that fits, edits and files pass, after which the sampler trusts a model.

use std::collections::HashSet;

use super::{CellType, Effect, Parameters, Spread};
use crate::error::ensure;
use crate::{MAX_THETA, MIN_THETA, Result};

/// In natural log units: a 500-million-fold change.
const MAX_COEFFICIENT: f32 = 20.0;

impl Parameters {
    pub(super) fn validate(&self) -> Result<()> {
        self.options.validate()?;
        let mut library_sizes = self.cell_types.iter().map(|of_type| of_type.library_size).chain([self.library_size]);
        ensure!(
            library_sizes.all(|size| size.is_finite() && size >= 0.0),
            "the pilot's library sizes must be finite and not negative"
        );
        self.validate_sequencing()?;
        ensure!((1..=i32::MAX as usize).contains(&self.genes.len()), "a model needs at least one gene");
        ensure_distinct("cell type", self.cell_types.iter().map(|cell_type| &cell_type.name))?;
        self.cell_types.iter().try_for_each(|cell_type| self.validate_cell_type(cell_type))?;
        ensure_distinct("covariate", self.covariates.iter().map(|covariate| &covariate.name))?;
        for covariate in &self.covariates {
            ensure_distinct(&covariate.name, covariate.levels.iter())?;
            let concentration = covariate.concentration.unwrap_or(1.0);
            ensure!((1e-3..=1e9).contains(&concentration), "a concentration must lie from 0.001 to 1e9");
        }
        self.validate_samples()?;
        ensure_distinct("effect", self.effects.iter().map(|effect| &effect.name))?;
        self.effects.iter().try_for_each(|effect| self.validate_effect(effect))
    }

    fn validate_cell_type(&self, cell_type: &CellType) -> Result<()> {
        let CellType { name, genes, copula, .. } = cell_type;
        ensure!(
            genes.is_sorted_by(|a, b| a.index < b.index)
                && genes.last().is_none_or(|gene| (gene.index as usize) < self.genes.len()),
            "the genes of cell type {name:?} must be ascending positions among the model's"
        );
        for gene in genes {
            ensure!(
                gene.marginal.is_valid(),
                "gene {:?} in cell type {name:?} has mu {:?}, theta {:?} and pi {:?}; mu must lie from 0 to 1e15, pi from 0 to below 1, \
                 and theta from {MIN_THETA:e} to {MAX_THETA:e} or be infinite",
                self.genes[gene.index as usize],
                gene.marginal.mu,
                gene.marginal.theta,
                gene.marginal.pi
            );
        }
        ensure!(
            genes.iter().all(|gene| !gene.chi_square.statistic.is_nan()),
            "a chi-square statistic of {name:?} is NaN"
        );
        cell_type.mixture.iter().try_for_each(|mixture| mixture.validate(genes.len()))?;
        copula.validate(genes.len())
    }

    fn validate_samples(&self) -> Result<()> {
        ensure!(are_shares(self.samples.iter().map(|sample| sample.share)), "the samples' shares must add up to one");
        for sample in &self.samples {
            ensure!(
                sample.composition.len() == self.cell_types.len() && are_shares(sample.composition.iter().copied()),
                "a sample needs a share of each cell type, and they must add up to one"
            );
            ensure!(self.are_levels(&sample.levels), "a sample needs a level of each covariate");
        }
        Ok(())
    }

    pub(crate) fn are_levels(&self, levels: &[u32]) -> bool {
        levels.len() == self.covariates.len()
            && levels.iter().zip(&self.covariates).all(|(&level, covariate)| (level as usize) < covariate.levels.len())
    }

    fn validate_effect(&self, effect: &Effect) -> Result<()> {
        let n_terms = effect.n_terms(&self.covariates);
        if let Some(smooth) = &effect.smooth {
            let n_genes = self.cell_types.iter().map(|cell_type| cell_type.genes.len());
            ensure!(
                n_terms.is_some_and(|n_parts| smooth.is_sound(n_parts, n_genes))
                    && effect.covariates.len() <= 1
                    && self.effects.iter().filter(|effect| effect.smooth.is_some()).count() == 1,
                "the effect {:?} must be the only smooth one, with a spline for each type and part",
                effect.name
            );
        }
        let n_terms = |at: usize| effect.smooth.as_ref().map(|smooth| smooth.cell_types[at].n_terms()).or(n_terms);
        ensure!(
            effect.coefficients.len() == self.cell_types.len()
                && effect.coefficients.iter().zip(&self.cell_types).enumerate().all(
                    |(at, (coefficients, cell_type))| {
                        Some(coefficients.columns()) == n_terms(at)
                            && coefficients.is_sound(cell_type.genes.len(), MAX_COEFFICIENT)
                    }
                ),
            "the effect {:?} needs a log fold change within ±{MAX_COEFFICIENT} for each type, gene and term",
            effect.name
        );
        let is_sound = |spread: &Spread| {
            (0.0..=1.0).contains(&spread.shared)
                && spread.sd.iter().map(Vec::len).eq(self.cell_types.iter().map(|cell_type| cell_type.genes.len()))
                && spread.sd.iter().flatten().all(|sd| (0.0..=MAX_COEFFICIENT).contains(sd))
        };
        ensure!(effect.spread.iter().all(is_sound), "the effect {:?} needs a spread for each gene", effect.name);
        Ok(())
    }
}

fn are_shares(mut shares: impl Iterator<Item = f64> + Clone) -> bool {
    (shares.clone().sum::<f64>() - 1.0).abs() < 1e-6 && shares.all(|share| share >= 0.0)
}

pub(super) fn ensure_distinct<'a>(kind: &str, names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        ensure!(seen.insert(name), "the {kind} {name:?} is named twice");
    }
    Ok(())
}
