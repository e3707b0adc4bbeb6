//! scDesign2's model of a cell type: three groups of genes, and the correlation of randomised normal scores.

use multiversion::multiversion;
use rayon::prelude::*;

use super::cells::TypeCells;
use super::survey::GeneTotal;
use super::{FitOptions, Fitted};
use crate::math::lanes;
use crate::math::triangle::transposed_triangle;
use crate::model::Gene;
use crate::random::{Streams, WideStream};
use crate::{Control, Copula, Matrix, Result, memory};

/// How far the transformed counts stay from 0 and 1, as in the R package.
const CLIP: f32 = 1e-5;

/// Reports two units of progress for each gene seen in the type.
pub(super) fn fit(cells: &TypeCells<'_>, options: &FitOptions, streams: Streams, control: &Control) -> Result<Fitted> {
    let n_cells = cells.n_cells as u64;
    let is_common = |total: &GeneTotal| ((n_cells - total.positives) as f64 / n_cells as f64) < options.zero_cutoff;
    let is_fitted = |total: &GeneTotal| is_common(total) || total.positives >= options.min_cells.into();
    let totals: Vec<_> = cells.totals.iter().copied().filter(is_fitted).collect();
    let genes = cells.marginals(&totals, options, control)?;
    let members: Vec<u32> = (0..).zip(&totals).filter(|(_, total)| is_common(total)).map(|(at, _)| at).collect();
    let copula = if options.copula && cells.n_sampled() > 1 && !members.is_empty() {
        copula(cells, &genes, members, options.jitter.then_some(streams), control)?
    } else {
        Copula::default()
    };
    control.advance((2 * cells.totals.len() - totals.len()) as u64)?;
    Ok(Fitted { genes, copula, mixture: None })
}

fn copula(
    cells: &TypeCells<'_>,
    genes: &[Gene],
    members: Vec<u32>,
    jitter: Option<Streams>,
    control: &Control,
) -> Result<Copula> {
    let n_cells = cells.n_sampled();
    memory::ensure_room(
        8.0 * n_cells as f64 * members.len() as f64,
        &format!("the copula of {} genes in {n_cells} cells", members.len()),
        "lower zero_cutoff or max_nonzeros",
    )?;
    let mut scores = Matrix::zeros(n_cells, members.len());
    let residual = (scores.values_mut().par_chunks_mut(n_cells).zip(&members))
        .map(|(scores, &member)| {
            let gene = &genes[member as usize];
            match jitter {
                Some(streams) => WideStream::new(&mut streams.stream(gene.index.into())).fill_uniform(scores),
                None => scores.fill(0.5),
            }
            distributional_transform(cells, gene, scores);
            // A gene whose scores do not vary correlates with nothing.
            let varies = to_standard_scores(scores);
            control.check().map(|()| if varies { 0.0 } else { 1.0 })
        })
        .collect::<Result<_>>()?;
    // The triangle has the scores' correlation, but its rows are no longer cells.
    Ok(Copula { members, loadings: transposed_triangle(scores, control)?, residual, ..Copula::default() })
}

/// Maps each cell's uniform draw into the step that the distribution function takes at its count.
fn distributional_transform(cells: &TypeCells<'_>, gene: &Gene, draws: &mut [f32]) {
    let (column, exposures) = (cells.column(gene.index), cells.exposures(gene.index));
    let cumulatives = exposures.cumulatives(gene.marginal, column);
    let transform = |&[cell, count]: &[u32; 2]| {
        let (lower, upper) = cumulatives.around(exposures.bin_of_cell[cell as usize].into(), count);
        (lower + f64::from(draws[cell as usize]) * (upper - lower)) as f32
    };
    let positives: Vec<f32> = column.iter().map(transform).collect();
    let zeros: Vec<f32> = cumulatives.zeros().iter().map(|&zero| zero as f32).collect();
    draws.iter_mut().zip(&exposures.bin_of_cell).for_each(|(draw, &bin)| *draw *= zeros[usize::from(bin)]);
    column.iter().zip(positives).for_each(|(&[cell, _], uniform)| draws[cell as usize] = uniform);
}

/// Turns uniforms into normal scores of mean zero and length one, or into zeros if they are all equal.
#[multiversion(targets = "simd")]
fn to_standard_scores(values: &mut [f32]) -> bool {
    for value in values.iter_mut() {
        *value = lanes::normal_score(lanes::at_least(*value, CLIP), lanes::at_least(1.0 - *value, CLIP));
    }
    let mean = lanes::mean(values);
    let squares = lanes::sum_of(values, |score| (score - mean) * (score - mean));
    let varies = squares > 1e-10 * values.len() as f64;
    let scale = if varies { squares.sqrt().recip() as f32 } else { 0.0 };
    values.iter_mut().for_each(|score| *score = (*score - mean) * scale);
    varies
}
