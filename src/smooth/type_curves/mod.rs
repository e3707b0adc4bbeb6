//! The curves of all genes in one cell type.

mod excess;
mod trends;

use std::ops::Range;

use faer::{Mat, RowRef};
use rayon::prelude::*;

use super::basis::Basis;
use super::gene;
use super::patch::value;
use super::prior::Prior;
use super::regression::Sums;
use super::{Bounds, Curve, Patch, Point, Positions, TypeSmooth};
use crate::counts::{Column, Columns};
use crate::math::lanes;
use crate::{Control, Matrix, Result, memory};
use excess::Totals;

/// The priors are learned from about this many genes.
const PRIOR_GENES: usize = 2000;
const GENES_PER_TASK: usize = 16;

struct Part {
    patch: Patch,
    basis: Basis,
    /// Among those of all parts.
    bins: Range<usize>,
    terms: Range<usize>,
}

pub(crate) struct TypeCurves<'a> {
    positions: &'a Positions,
    parts: Vec<Part>,
    /// Of the sampled cells.
    bin_of_cell: Vec<u32>,
    /// For each gene that was fitted: its curve, and the coefficients of all parts unless it is flat.
    genes: Vec<(Curve, Vec<f32>)>,
    /// For each bin, the counts that those curves expect over the real ones.
    ratios: Vec<f32>,
}

impl<'a> TypeCurves<'a> {
    /// For these cells of the pilot, as yet without genes.
    pub(crate) fn new(positions: &'a Positions, ranges: &[Bounds], cells: &[u32], sizes: &[f32]) -> Self {
        let mut members = vec![Vec::new(); ranges.len()];
        cells.iter().enumerate().for_each(|(at, &cell)| members[positions.part(cell)].push(at));
        let mut curves = Self {
            positions,
            parts: Vec::new(),
            bin_of_cell: vec![0; cells.len()],
            genes: Vec::new(),
            ratios: Vec::new(),
        };
        for (members, range) in members.iter().zip(ranges) {
            let points: Vec<_> = members.iter().map(|&at| positions.points[cells[at] as usize]).collect();
            let patch = Patch::new(&points, range);
            let (basis, bins) = Basis::new(&patch, &points, &Vec::from_iter(members.iter().map(|&at| sizes[at])));
            let (first_bin, first_term) = (curves.n_bins(), curves.n_terms());
            members.iter().zip(bins).for_each(|(&at, bin)| curves.bin_of_cell[at] = (first_bin + bin) as u32);
            let (bins, terms) = (first_bin..first_bin + basis.stencils.len(), first_term..first_term + patch.n_terms());
            curves.parts.push(Part { patch, basis, bins, terms });
        }
        curves
    }

    /// Fits genes anew. `exposures` gives those of a gene's cells, by its row, where they are not just `sizes`.
    pub(crate) fn fit(
        &mut self,
        columns: &Columns,
        genes: &[u32],
        hints: &Mat<f32>,
        sizes: &[f32],
        exposures: impl Fn(usize) -> Option<Vec<f32>> + Sync,
        control: &Control,
    ) -> Result<()> {
        let shared = self.without_counts(sizes);
        let bins_of = |row: usize| {
            let own = exposures(row);
            let mut bins = own.as_ref().map_or_else(|| shared.clone(), |own| self.without_counts(own));
            self.add_counts(&mut bins, columns.column(genes[row] as usize), own.as_deref().unwrap_or(sizes));
            bins
        };
        let rows = || (0..genes.len()).into_par_iter();
        let residuals = |row: usize| {
            let bins = bins_of(row);
            let of_part = |part: &Part| Some((hints.row(row), gene::residuals(&part.basis, &bins[part.bins.clone()])?));
            control.check().map(|()| self.parts.iter().map(of_part).collect())
        };
        let sampled = rows().step_by((genes.len() / PRIOR_GENES).max(1));
        let mut sampled: Vec<Vec<_>> = sampled.map(residuals).collect::<Result<_>>()?;
        let prior = |(at, part): (usize, &Part)| {
            Prior::new(&part.basis, &Vec::from_iter(sampled.iter_mut().filter_map(|parts| parts[at].take())))
        };
        let priors: Vec<_> = self.parts.iter().enumerate().map(prior).collect();
        let fit_genes = |rows: Vec<usize>| {
            let mut totals = vec![Totals::default(); self.n_bins()];
            let fit_gene = |row: usize| {
                let bins = bins_of(row);
                let (curve, spline) = self.fit_bins(&priors, hints.row(row), &bins);
                self.add_totals(&mut totals, &bins, &spline);
                control.advance(1).map(|()| (curve, spline))
            };
            Ok((rows.into_iter().map(fit_gene).collect::<Result<Vec<_>>>()?, totals))
        };
        let (fitted, totals): (Vec<_>, Vec<_>) = rows().chunks(GENES_PER_TASK).map(fit_genes).collect::<Result<_>>()?;
        self.genes = fitted.into_iter().flatten().collect();
        self.ratios = excess::ratios(&totals, self.n_bins());
        Ok(())
    }

    /// For each sampled cell, which of `n` stretches it lies in. They hold about equal numbers of cells.
    pub(crate) fn stretches(&self, n: usize) -> Vec<usize> {
        let mut n_cells = vec![0; self.n_bins()];
        self.bin_of_cell.iter().for_each(|&bin| n_cells[bin as usize] += 1);
        let (mut stretch_of_bin, mut before) = (vec![0; n_cells.len()], 0);
        for part in &self.parts {
            for bin in part.basis.ordered_bins().into_iter().map(|bin| part.bins.start + bin) {
                stretch_of_bin[bin] = (before + n_cells[bin] / 2) * n / self.bin_of_cell.len();
                before += n_cells[bin];
            }
        }
        self.bin_of_cell.iter().map(|&bin| stretch_of_bin[bin as usize]).collect()
    }

    /// Of the gene in a row.
    pub(crate) fn edf(&self, row: usize) -> f32 {
        self.genes[row].0.edf
    }

    /// The patch that a cell of the pilot lies in, and where.
    pub(crate) fn place(&self, cell: u32) -> (&Patch, Point) {
        (&self.parts[self.positions.part(cell)].patch, self.positions.points[cell as usize])
    }

    /// Each sampled cell's exposure times the curve of the gene in a row, unless that is flat.
    pub(crate) fn applied(&self, row: usize, exposures: &[f32]) -> Option<Vec<f32>> {
        let (_, spline) = self.genes.get(row).filter(|(_, spline)| !spline.is_empty())?;
        let factors = self.factors(spline);
        Some(self.bin_of_cell.iter().zip(exposures).map(|(&bin, exposure)| exposure * factors[bin as usize]).collect())
    }

    /// For a list of the fitted rows, in which `None` is a gene that the type never showed.
    pub(crate) fn select(&self, rows: &[Option<usize>]) -> Result<(Matrix, TypeSmooth)> {
        let what = format!("the curves of {} genes with {} terms", rows.len(), self.n_terms());
        memory::ensure_room(8.0 * rows.len() as f64 * self.n_terms() as f64, &what, "use fewer genes or types")?;
        let mut coefficients = Matrix::zeros(rows.len(), self.n_terms());
        for (at, row) in rows.iter().enumerate() {
            for (term, &coefficient) in row.iter().flat_map(|&row| &self.genes[row].1).enumerate() {
                coefficients.column_mut(term)[at] = coefficient;
            }
        }
        let patches = self.parts.iter().map(|part| part.patch.clone()).collect();
        let curves = rows.iter().map(|row| row.map_or(Curve::default(), |row| self.genes[row].0)).collect();
        Ok((coefficients, TypeSmooth { patches, curves }))
    }

    /// What a gene's curves multiply its mean by, in each bin.
    fn factors(&self, spline: &[f32]) -> Vec<f32> {
        let mut factors = Vec::with_capacity(self.n_bins());
        for Part { basis, terms, .. } in &self.parts {
            factors.extend(basis.stencils.iter().map(|stencil| value(stencil, &spline[terms.clone()])));
        }
        factors.iter_mut().for_each(|factor| *factor = lanes::exp(*factor));
        factors
    }

    fn n_bins(&self) -> usize {
        self.parts.last().map_or(0, |part| part.bins.end)
    }

    fn n_terms(&self) -> usize {
        self.parts.last().map_or(0, |part| part.terms.end)
    }

    fn without_counts(&self, exposures: &[f32]) -> Vec<Sums> {
        let mut bins = vec![Sums::default(); self.n_bins()];
        for (&bin, &exposure) in self.bin_of_cell.iter().zip(exposures) {
            let (bin, exposure) = (&mut bins[bin as usize], f64::from(exposure));
            bin.n_cells += 1.0;
            bin.exposure += exposure;
            bin.exposure_squares += exposure * exposure;
        }
        bins
    }

    fn add_counts(&self, bins: &mut [Sums], column: &Column, exposures: &[f32]) {
        for &[cell, count] in column {
            let (bin, count) = (&mut bins[self.bin_of_cell[cell as usize] as usize], f64::from(count));
            bin.positives += 1.0;
            bin.count += count;
            bin.count_squares += count * count;
            bin.count_by_exposure += count * f64::from(exposures[cell as usize]);
        }
    }

    fn fit_bins(&self, priors: &[Prior], hints: RowRef<'_, f32>, bins: &[Sums]) -> (Curve, Vec<f32>) {
        let (mut curve, mut spline) = (Curve::default(), Vec::new());
        for (part, prior) in self.parts.iter().zip(priors) {
            let (own, terms) = gene::fit(prior, hints, &bins[part.bins.clone()]);
            curve.add(own);
            if let Some(terms) = terms {
                spline.resize(self.n_terms(), 0.0);
                spline[part.terms.clone()].copy_from_slice(&terms);
            }
        }
        (curve, spline)
    }
}
