//! The effects on the genes of one cell type.

use faer::MatMut;
use rayon::prelude::*;

use super::groupings::Groupings;
use super::pseudobulk::{Pseudobulk, SampleSizes, Structure};
use super::{Design, variances};
use crate::counts::Columns;
use crate::fit::GeneTotal;
use crate::math::lanes;
use crate::model::{BATCH, CONDITION, Sample};
use crate::smooth::{TypeCurves, hints};
use crate::{Control, Matrix, Result};

/// In natural logarithms. A gene that one condition never shows gets no further than this.
const MAX_COEFFICIENT: f64 = 9.0;
/// Effects take turns with the curves until none grows by more than this share.
const SETTLED: f32 = 0.01;
const MAX_TURNS: usize = 30;

pub(super) struct TypeEffect {
    /// The seen genes x terms.
    pub(super) coefficients: Matrix,
    /// What each term adds to every gene, seen or not: the depth of a batch.
    pub(super) log_depths: Vec<f32>,
    /// Of each seen gene, unless the type's cells cannot tell.
    pub(super) sd: Option<Vec<f32>>,
    /// Of all genes together, less what shrinkage takes away.
    pub(super) n_parameters: f64,
    /// For each of the type's samples.
    term_of_sample: Vec<usize>,
}

pub(crate) struct TypeEffects<'a> {
    /// The genes seen in the type, ascending.
    pub(super) genes: Vec<u32>,
    pub(super) effects: Vec<TypeEffect>,
    pub(crate) curves: Option<TypeCurves<'a>>,
    /// The pilot's cells that were sampled.
    cells: Vec<u32>,
    /// Among the type's samples.
    sample_of_cell: Vec<u32>,
}

impl<'a> TypeEffects<'a> {
    /// `cells` are the pilot's cells that `columns` holds, and `sizes` their positive library sizes over the mean.
    /// `totals` are those of all types.
    pub(crate) fn new(
        design: &Design<'a>,
        cells: &[u32],
        sizes: &[f32],
        columns: &Columns,
        (totals, cell_type): (&[Vec<GeneTotal>], usize),
        control: &Control,
    ) -> Result<Self> {
        let mut present: Vec<usize> = cells.iter().map(|&cell| design.sample_of_cell[cell as usize] as usize).collect();
        let sample_of_cell = present.clone();
        present.sort_unstable();
        present.dedup();
        let sample_of_cell: Vec<u32> =
            sample_of_cell.iter().map(|sample| present.partition_point(|other| other < sample) as u32).collect();
        let genes = totals[cell_type].iter().map(|total| total.gene).collect();
        let curves =
            design.positions.as_ref().map(|(positions, ranges)| TypeCurves::new(positions, ranges, cells, sizes));
        let mut fitted = Self { genes, effects: Vec::new(), curves, cells: cells.to_vec(), sample_of_cell };
        let hints = fitted.curves.as_ref().map(|_| hints(totals, cell_type));
        let fit_curves = |fitted: &mut Self| {
            let Some((mut curves, hints)) = fitted.curves.take().zip(hints.as_ref()) else { return Ok(()) };
            let exposures = |row| fitted.at_levels(sizes, |effect, term| effect.coefficients.get(row, term));
            curves.fit(columns, &fitted.genes, hints, sizes, exposures, control)?;
            fitted.curves = Some(curves);
            Result::Ok(())
        };
        fit_curves(&mut fitted)?;
        // Curves start with all of an effect that goes together with position, and hand it over bit by bit.
        for _ in 0..if design.effects.is_empty() { 0 } else { MAX_TURNS } {
            let effects = fitted.fit_levels(design, &present, sizes, columns, control)?;
            let before = std::mem::replace(&mut fitted.effects, effects);
            if !design.takes_turns() {
                break;
            }
            fit_curves(&mut fitted)?;
            let has_grown = |(before, now): (&TypeEffect, &TypeEffect)| now.size() > (1.0 + SETTLED) * before.size();
            if !before.is_empty() && !before.iter().zip(&fitted.effects).any(has_grown) {
                break;
            }
        }
        let depths = fitted.depths(design, cells);
        if let Some(curves) = &mut fitted.curves {
            // Only now, since the other effects would take the correction for a change of every gene.
            curves.remove_excess();
            curves.fit_sizes(&sizes.iter().zip(depths).map(|(size, depth)| size / depth).collect::<Vec<_>>());
        }
        Ok(fitted)
    }

    fn fit_levels(
        &self,
        design: &Design<'_>,
        present: &[usize],
        sizes: &[f32],
        columns: &Columns,
        control: &Control,
    ) -> Result<Vec<TypeEffect>> {
        let samples = SampleSizes::of(&self.sample_of_cell, sizes, present.len());
        let structure = Structure::new(Groupings::new(design, present), samples);
        let sum = |(row, &gene): (usize, &u32)| {
            let column = columns.column(gene as usize);
            match self.curves.as_ref().and_then(|curves| curves.applied(row, sizes)) {
                Some(exposures) => Pseudobulk::exposed(column, &self.sample_of_cell, &exposures, present.len()),
                None => Pseudobulk::new(column, &self.sample_of_cell, sizes, &structure.samples),
            }
        };
        let pseudobulks: Vec<Pseudobulk> = self.genes.par_iter().enumerate().map(sum).collect();

        let (variances, n_parameters) = fit_variances(design, &structure, &pseudobulks, control)?;
        let factors: Vec<Vec<Vec<f64>>> = (pseudobulks.par_iter().zip(&variances))
            .map(|(gene, variances)| control.check().map(|()| structure.factors(gene, variances)))
            .collect::<Result<_>>()?;
        Ok((0..design.effects.len())
            .map(|effect| TypeEffect::new(design, &structure, effect, &factors, &variances, n_parameters[effect]))
            .collect())
    }

    /// Each cell's size times exp(the coefficients of its terms). Nothing without such effects.
    fn at_levels(&self, sizes: &[f32], coefficient: impl Fn(&TypeEffect, usize) -> f32) -> Option<Vec<f32>> {
        let n_samples = self.effects.first()?.term_of_sample.len();
        let factor = |sample: usize| {
            self.effects.iter().map(|effect| coefficient(effect, effect.term_of_sample[sample])).sum::<f32>().exp()
        };
        let factors: Vec<f32> = (0..n_samples).map(factor).collect();
        Some(self.sample_of_cell.iter().zip(sizes).map(|(&sample, size)| size * factors[sample as usize]).collect())
    }

    /// The effective degrees of freedom of a gene's curves.
    pub(crate) fn curve_degrees(&self, gene: u32) -> f64 {
        self.curves
            .as_ref()
            .zip(self.genes.binary_search(&gene).ok())
            .map_or(0.0, |(curves, row)| curves.edf(row).into())
    }

    /// For a cell of the pilot that has this type, the mean size at its position.
    pub(crate) fn usual_size(&self, cell: u32) -> f32 {
        self.curves.as_ref().map(|curves| curves.place(cell)).map_or(1.0, |(patch, point)| patch.size(point))
    }

    /// Learns how far the factors besides depth vary at each position, and divides them (cells x factors) by that.
    pub(crate) fn remove_amplitudes(&mut self, squares: &[f32], factors: MatMut<'_, f32>) {
        let Some(curves) = self.curves.as_mut().filter(|_| factors.ncols() > 0) else { return };
        curves.fit_amplitudes(squares);
        for (factors, &cell) in factors.row_iter_mut().zip(&self.cells) {
            let (patch, point) = curves.place(cell);
            let amplitude = patch.amplitude(point);
            factors.iter_mut().for_each(|factor| *factor /= amplitude);
        }
    }

    /// For cells of the pilot that have this type, the depth that is due to their batch.
    pub(crate) fn depths(&self, design: &Design<'_>, cells: &[u32]) -> Vec<f32> {
        let depth = |sample: &Sample| {
            let effects = design.effects.iter().zip(&self.effects);
            effects
                .map(|(effect, fitted)| fitted.log_depths[effect.term(&design.covariates, &sample.levels)])
                .sum::<f32>()
                .exp()
        };
        let by_sample: Vec<f32> = design.samples.iter().map(depth).collect();
        cells.iter().map(|&cell| by_sample[design.sample_of_cell[cell as usize] as usize]).collect()
    }

    /// The size of each sampled cell over the mean one at its position.
    pub(crate) fn beyond_position(&self, sizes: &[f32]) -> Vec<f32> {
        self.cells.iter().zip(sizes).map(|(&cell, size)| size / self.usual_size(cell)).collect()
    }

    /// Each cell's size times the effects on a gene over their mean, and that mean. Nothing without effects.
    pub(crate) fn exposures(&self, gene: u32, sizes: &[f32]) -> Option<(Vec<f32>, f64)> {
        if self.effects.is_empty() && self.curves.is_none() {
            return None;
        }
        let row = self.genes.binary_search(&gene).ok();
        let at_levels = self.at_levels(sizes, |effect, term| {
            effect.log_depths[term] + row.map_or(0.0, |row| effect.coefficients.get(row, term))
        });
        let curved = |(curves, row): (&TypeCurves<'_>, _)| curves.applied(row, at_levels.as_deref().unwrap_or(sizes));
        let mut exposures = self.curves.as_ref().zip(row).and_then(curved).or(at_levels)?;
        let mean = lanes::sum_of(&exposures, |exposure| exposure) / lanes::sum_of(sizes, |size| size);
        let scale = mean.recip() as f32;
        exposures.iter_mut().for_each(|exposure| *exposure *= scale);
        Some((exposures, mean))
    }
}

/// For each gene and effect, the variance of its factors; and for each effect, its effective number of parameters.
fn fit_variances(
    design: &Design<'_>,
    structure: &Structure,
    genes: &[Pseudobulk],
    control: &Control,
) -> Result<(Vec<Vec<f64>>, Vec<f64>)> {
    let mut n_parameters = vec![0.0; design.effects.len()];
    let mut variances = vec![vec![0.0; design.effects.len()]; genes.len()];
    for effect in (0..design.effects.len()).rev().filter(|&effect| structure.degrees[effect] > 0) {
        let evidence: Vec<_> = (genes.par_iter().zip(&variances))
            .map(|(gene, variances)| control.check().map(|()| structure.evidence(gene, effect, variances)))
            .collect::<Result<_>>()?;
        let estimates = if design.effects[effect].name == CONDITION {
            variances::sparse(&evidence, structure.degrees[effect])
        } else {
            variances::moderated(
                &evidence,
                &genes.iter().map(Pseudobulk::total).collect::<Vec<_>>(),
                structure.degrees[effect],
            )
        };
        let reliabilities = estimates.iter().zip(&evidence).map(|(variance, gene)| variance / (variance + gene.noise));
        n_parameters[effect] = structure.degrees[effect] as f64 * reliabilities.sum::<f64>();
        variances.iter_mut().zip(estimates).for_each(|(variances, estimate)| variances[effect] = estimate);
    }
    Ok((variances, n_parameters))
}

impl TypeEffect {
    fn size(&self) -> f32 {
        self.coefficients.view().norm_l2()
    }

    fn new(
        design: &Design<'_>,
        structure: &Structure,
        effect: usize,
        factors: &[Vec<Vec<f64>>],
        variances: &[Vec<f64>],
        n_parameters: f64,
    ) -> Self {
        let (grouping, name) = (&structure.groupings.0[effect], &design.effects[effect].name);
        let n_terms = design.effects[effect].n_terms(&design.covariates).unwrap_or(0);
        let mut coefficients = Matrix::zeros(factors.len(), n_terms);
        for (gene, factors) in factors.iter().map(|factors| &factors[effect]).enumerate() {
            // The marginals then describe the first condition, and the average batch and donor.
            let centre =
                if name == CONDITION { factors[0] } else { factors.iter().sum::<f64>() / factors.len() as f64 };
            for (&term, factor) in grouping.terms.iter().zip(factors) {
                coefficients.column_mut(term)[gene] =
                    (factor / centre).ln().clamp(-MAX_COEFFICIENT, MAX_COEFFICIENT) as f32;
            }
        }
        let mut log_depths = vec![0.0; n_terms];
        if name == BATCH {
            let mut levels = vec![(0.0, 0.0); grouping.terms.len()];
            for (&level, sizes) in grouping.level_of.iter().zip(&structure.samples) {
                levels[level] = (levels[level].0 + sizes.sum, levels[level].1 + sizes.n_cells);
            }
            for (&term, (sum, n_cells)) in grouping.terms.iter().zip(levels) {
                // One made-up cell of the usual size keeps a batch of a few cells from getting their sizes.
                log_depths[term] = ((sum + 1.0) / (n_cells + 1.0)).ln().clamp(-MAX_COEFFICIENT, MAX_COEFFICIENT) as f32;
            }
        }
        let sd = |variances: &Vec<f64>| variances[effect].ln_1p().sqrt() as f32;
        Self {
            coefficients,
            log_depths,
            n_parameters,
            sd: (structure.degrees[effect] > 0 && name != CONDITION).then(|| variances.iter().map(sd).collect()),
            term_of_sample: grouping.level_of.iter().map(|&level| grouping.terms[level]).collect(),
        }
    }
}
