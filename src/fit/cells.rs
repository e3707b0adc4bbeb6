//! The real cells of one type, ready to be fitted gene by gene.

use std::borrow::Cow;

use rayon::prelude::*;

use super::FitOptions;
use super::survey::GeneTotal;
use crate::counts::{Column, Columns};
use crate::effects::TypeEffects;
use crate::marginal::{Exposures, FamilyChoice, Histogram, estimate};
use crate::model::Gene;
use crate::smooth::{Goodness, log_likelihood};
use crate::{ChiSquare, Control, Marginal, Result, Status};

const GENES_PER_TASK: usize = 128;

pub(crate) struct TypeCells<'a> {
    /// Of the sampled cells.
    columns: Columns,
    /// The positive size factor of each.
    pub(crate) sizes: Vec<f32>,
    exposures: Exposures,
    pub(super) effects: TypeEffects<'a>,
    /// Of all the type's cells.
    pub(crate) n_cells: usize,
    pub(crate) totals: &'a [GeneTotal],
}

impl<'a> TypeCells<'a> {
    pub(super) fn new(
        columns: Columns,
        sizes: Vec<f32>,
        effects: TypeEffects<'a>,
        n_cells: usize,
        totals: &'a [GeneTotal],
    ) -> Self {
        Self { columns, exposures: Exposures::new(&sizes), sizes, effects, n_cells, totals }
    }

    pub(crate) fn n_sampled(&self) -> usize {
        self.columns.n_cells()
    }

    pub(crate) fn column(&self, gene: u32) -> &Column {
        self.columns.column(gene as usize)
    }

    /// The factor on a gene's mean in each sampled cell. Effects are scaled so that they leave its total as it is.
    pub(crate) fn exposures(&self, gene: u32) -> Cow<'_, Exposures> {
        match self.effects.exposures(gene, &self.sizes) {
            Some((exposures, _)) => Cow::Owned(Exposures::new(&exposures)),
            None => Cow::Borrowed(&self.exposures),
        }
    }

    /// A gene's mean count at an exposure of one, from all the type's cells.
    pub(crate) fn mean(&self, total: &GeneTotal) -> f64 {
        total.sum as f64 / (self.exposures.total() * self.n_cells as f64 / self.n_sampled() as f64)
    }

    /// Adds how well marginals, with their effects not yet removed, describe the sampled cells.
    pub(super) fn add_goodness(&self, genes: &[Gene], goodness: &mut Goodness) {
        let of_gene = |gene: &Gene| {
            let own = self.effects.exposures(gene.index, &self.sizes);
            log_likelihood(gene.marginal, self.column(gene.index), own.as_ref().map_or(&self.sizes, |own| &own.0))
        };
        let n_parameters =
            |gene: &Gene| 1 + u8::from(gene.marginal.theta.is_finite()) + u8::from(gene.marginal.pi > 0.0);
        goodness.log_likelihood += genes.par_iter().map(of_gene).collect::<Vec<_>>().iter().sum::<f64>();
        goodness.n_parameters += genes.iter().map(|gene| f64::from(n_parameters(gene))).sum::<f64>();
        goodness.n_cells += self.n_sampled() as u64;
    }

    /// Turns fitted means, which are averages over the pilot's samples, into means before any effect.
    pub(super) fn remove_effects(&self, genes: &mut [Gene]) {
        genes.par_iter_mut().for_each(|gene| {
            if let Some((_, mean_effect)) = self.effects.exposures(gene.index, &self.sizes) {
                gene.marginal.mu /= mean_effect;
            }
        });
    }

    /// Fits the marginals of some genes, and reports one unit of progress for each.
    pub(crate) fn marginals(&self, genes: &[GeneTotal], options: &FitOptions, control: &Control) -> Result<Vec<Gene>> {
        let choice = FamilyChoice::new(options.family, options.test_level);
        let tasks = genes.par_chunks(GENES_PER_TASK).map(|genes| {
            let mut histogram = Histogram::default();
            let fitted: Vec<_> = genes.iter().map(|total| self.marginal(total, choice, &mut histogram)).collect();
            control.advance(genes.len() as u64).map(|()| fitted)
        });
        Ok(tasks.collect::<Result<Vec<_>>>()?.concat())
    }

    fn marginal(&self, total: &GeneTotal, choice: FamilyChoice, histogram: &mut Histogram) -> Gene {
        let (column, exposures) = (self.column(total.gene), self.exposures(total.gene));
        let mean = self.mean(total);
        if column.is_empty() {
            return Gene { status: Status::TooRare, ..Gene::new(total.gene, Marginal::poisson(mean)) };
        }
        histogram.fill(column, &exposures);
        let (marginal, status) = estimate(histogram, choice);
        Gene {
            index: total.gene,
            marginal: Marginal { mu: mean / (1.0 - marginal.pi), ..marginal },
            status,
            chi_square: ChiSquare::new(histogram, &exposures, marginal),
        }
    }
}
