//! scDesign's model of a cell type: a Gamma-Normal mixture for each gene, and how the cells differ.

use rayon::prelude::*;

use super::cells::TypeCells;
use super::survey::GeneTotal;
use super::{Fitted, Pilot};
use crate::error::ensure;
use crate::math::moments::mean_and_sd;
use crate::mixture::{Expression, GammaNormal, Mixture, log_expression};
use crate::model::Gene;
use crate::{Control, Marginal, Result, Status};

/// Shared between the genes of a type.
const TEST_LEVEL: f64 = 0.05;
/// A value with a higher Gamma posterior counts toward its cell's dropout rate.
const SURE_DROPOUT: f64 = 0.99;
const GENES_PER_TASK: usize = 128;

/// Some genes of a type, and what they say about its cells.
struct Part {
    genes: Vec<(Gene, Expression)>,
    ceiling: f64,
    /// For each sampled cell.
    dropouts: Vec<i32>,
}

pub(super) fn ensure_fits(pilot: &Pilot) -> Result<()> {
    ensure!(
        pilot.conditions.is_none(),
        "scDesign gives each state dropout rates of its own, so it takes no condition; make the conditions cell types"
    );
    ensure!(
        pilot.positions.is_none(),
        "the method \"scdesign\" cannot learn positions; use \"factor\" or \"scdesign2\""
    );
    Ok(())
}

/// From the library sizes of all the type's cells and of those in `cells`, without the depth of their batches.
///
/// Reports two units of progress for each gene seen.
pub(super) fn fit(cells: &TypeCells<'_>, all: &[u64], sampled: &[u64], control: &Control) -> Result<Fitted> {
    let mut sizes: Vec<f64> = all.iter().filter(|&&size| size > 0).map(|&size| size as f64).collect();
    if sizes.is_empty() {
        sizes.push(1.0);
    }
    sizes.sort_unstable_by(f64::total_cmp);
    let median = 0.5 * (sizes[(sizes.len() - 1) / 2] + sizes[sizes.len() / 2]);
    let scales: Vec<f64> = sampled.iter().map(|&size| median / size.max(1) as f64).collect();

    let fitted = (cells.totals.par_chunks(GENES_PER_TASK))
        .map(|totals| fit_genes(cells, totals, &scales, control))
        .try_reduce(|| Part::new(sampled.len()), |first, second| Ok(first.join(second)))?;

    let (mean_dropouts, dropout_sd) = mean_and_sd(fitted.dropouts.iter().map(|&dropouts| dropouts.into()));
    let (mean_size, size_sd) = mean_and_sd(sizes.iter().copied());
    let (mut genes, rows): (Vec<_>, _) = fitted.genes.into_iter().unzip();
    let mixture = Mixture {
        genes: rows,
        ceiling: fitted.ceiling,
        dropout_cv: if mean_dropouts > 0.0 { (dropout_sd / mean_dropouts).min(1.0) } else { 0.0 },
        size_cv: size_sd / mean_size,
        min_size: (sizes[0] / mean_size).min(1.0),
    };
    mixture.set_marginals(&mut genes, all.iter().sum::<u64>() as f64 / all.len() as f64);
    Ok(Fitted { genes, mixture: Some(mixture), ..Fitted::default() })
}

fn fit_genes(cells: &TypeCells<'_>, totals: &[GeneTotal], scales: &[f64], control: &Control) -> Result<Part> {
    let mut fitted = Part::new(scales.len());
    // Genes whose zeros are dropouts count for every cell, and their positive cells are then corrected.
    let mut in_every_cell = 0;
    for total in totals {
        control.advance(2)?;
        let (column, exposures) = (cells.column(total.gene), cells.exposures(total.gene));
        let effect = |cell: u32| exposures.bins[usize::from(exposures.bin_of_cell[cell as usize])].exposure;
        let to_log =
            |&[cell, count]: &[u32; 2]| log_expression(f64::from(count) * scales[cell as usize] / effect(cell));
        let (positives, n_zeros): (Vec<f64>, _) = (column.iter().map(to_log).collect(), scales.len() - column.len());
        let (gene, status) = match GammaNormal::fit(&positives, n_zeros) {
            (_, Status::TooRare) => continue,
            (start, Status::Boundary) => (start, Status::Boundary),
            (gene, status) => (gene.or_normal(&positives, n_zeros, TEST_LEVEL / cells.totals.len() as f64), status),
        };
        let posterior = gene.posteriors();
        let is_dropout = |y: f64| i32::from(posterior(y) > SURE_DROPOUT);
        let at_zero = is_dropout(log_expression(0.0));
        in_every_cell += at_zero;
        for (&[cell, _], &y) in column.iter().zip(&positives) {
            fitted.dropouts[cell as usize] += is_dropout(y) - at_zero;
            fitted.ceiling = fitted.ceiling.max(y);
        }
        let marginal = Marginal { pi: gene.dropout_rate, ..Marginal::ZERO };
        let expression = Expression { mu: gene.mu, sigma: gene.sigma };
        fitted.genes.push((Gene { status, ..Gene::new(total.gene, marginal) }, expression));
    }
    fitted.dropouts.iter_mut().for_each(|dropouts| *dropouts += in_every_cell);
    Ok(fitted)
}

impl Part {
    fn new(n_cells: usize) -> Self {
        Self { genes: Vec::new(), ceiling: log_expression(1.0), dropouts: vec![0; n_cells] }
    }

    fn join(mut self, later: Self) -> Self {
        self.genes.extend(later.genes);
        self.dropouts.iter_mut().zip(later.dropouts).for_each(|(sum, more)| *sum += more);
        Self { ceiling: self.ceiling.max(later.ceiling), ..self }
    }
}
