//! The curves of all genes in one cell type.

use std::ops::Range;

use faer::{Mat, RowRef};
use rayon::prelude::*;

use super::basis::Basis;
use super::gene;
use super::patch::{MAX_LOG_AMPLITUDE, value};
use super::prior::Prior;
use super::regression::Sums;
use super::{Bounds, Curve, Patch, Point, Positions, TypeSmooth};
use crate::counts::{Column, Columns};
use crate::math::lanes;
use crate::{Control, Matrix, Result, memory};

/// The priors are learned from about this many genes.
const PRIOR_GENES: usize = 2000;
/// Sizes and amplitudes are fitted as if they were a gene with this mean count.
const MEAN_COUNT: f32 = 1e4;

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
}

impl<'a> TypeCurves<'a> {
    /// For these cells of the pilot, as yet without genes.
    pub(crate) fn new(positions: &'a Positions, ranges: &[Bounds], cells: &[u32], sizes: &[f32]) -> Self {
        let mut members = vec![Vec::new(); ranges.len()];
        cells.iter().enumerate().for_each(|(at, &cell)| members[positions.part(cell)].push(at));
        let mut curves = Self { positions, parts: Vec::new(), bin_of_cell: vec![0; cells.len()], genes: Vec::new() };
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
        let fit_gene = |row: usize| control.advance(1).map(|()| self.fit_bins(&priors, hints.row(row), &bins_of(row)));
        self.genes = rows().map(fit_gene).collect::<Result<_>>()?;
        Ok(())
    }

    /// Learns how the sizes of the cells follow their positions.
    pub(crate) fn fit_sizes(&mut self, sizes: &[f32]) {
        let splines = self.log_trend(sizes);
        self.parts.iter_mut().zip(splines).for_each(|(part, spline)| part.patch.log_sizes = spline);
    }

    /// Learns the amplitude of the factors, from each cell's sum of their squares.
    pub(crate) fn fit_amplitudes(&mut self, squares: &[f32]) {
        let splines = self.log_trend(squares);
        let root = |log_square: &f32| (0.5 * log_square).clamp(-MAX_LOG_AMPLITUDE, MAX_LOG_AMPLITUDE);
        for (part, spline) in self.parts.iter_mut().zip(splines) {
            part.patch.log_amplitudes = spline.iter().map(root).collect();
        }
    }

    /// For each part, a spline of the logarithm of the local mean of the cells' values, over their overall mean.
    fn log_trend(&self, values: &[f32]) -> Vec<Vec<f32>> {
        let (ones, mean) = (vec![1.0; values.len()], lanes::sum_of(values, |value| value) as f32 / values.len() as f32);
        let column: Vec<_> =
            (0..).zip(values).map(|(cell, value)| [cell, (MEAN_COUNT * value / mean) as u32]).collect();
        let mut bins = self.without_counts(&ones);
        self.add_counts(&mut bins, &column, &ones);
        let (_, spline) = self.fit_bins(
            &Vec::from_iter(self.parts.iter().map(|part| Prior::new(&part.basis, &[]))),
            RowRef::from_slice(&[]),
            &bins,
        );
        let of_part = |Part { bins: own, terms, .. }: &Part| {
            // One made-up cell of the usual value keeps a part with a few cells from getting theirs.
            let (sum, n_cells) = (bins[own.clone()].iter())
                .fold((1.0, 1.0), |(sum, n), bin| (sum + bin.count / f64::from(MEAN_COUNT), n + bin.n_cells));
            let level = (sum / n_cells).ln().clamp(-9.0, 9.0) as f32;
            terms.clone().map(|term| level + spline.get(term).unwrap_or(&0.0)).collect()
        };
        self.parts.iter().map(of_part).collect()
    }

    /// For each sampled cell, which of `n` stretches it lies in. They hold about equal shares of the sizes.
    pub(crate) fn stretches(&self, sizes: &[f32], n: usize) -> Vec<usize> {
        let (bins, total) = (self.without_counts(sizes), lanes::sum_of(sizes, |size| size));
        let (mut stretch_of_bin, mut before) = (vec![0; bins.len()], 0.0);
        for bin in
            self.parts.iter().flat_map(|part| part.basis.ordered_bins().into_iter().map(|bin| part.bins.start + bin))
        {
            stretch_of_bin[bin] = (((before + 0.5 * bins[bin].exposure) / total * n as f64) as usize).min(n - 1);
            before += bins[bin].exposure;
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
        let mut factors = Vec::with_capacity(self.n_bins());
        for Part { basis, terms, .. } in &self.parts {
            factors.extend(basis.stencils.iter().map(|stencil| value(stencil, &spline[terms.clone()])));
        }
        factors.iter_mut().for_each(|factor| *factor = lanes::exp(*factor));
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
