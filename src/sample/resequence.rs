//! An exact total: one multinomial over the expression levels of all genes in all cells.
//!
//! The plan sums each block's levels and splits the total between the blocks. Each block then draws its share.

use rand::RngExt;
use rayon::prelude::*;

use super::block::{Cell, CellBuffers, Workspace};
use super::means::TypeGenes;
use super::{CellTable, Plan, Shapes};
use crate::counts::Csr;
use crate::error::ensure;
use crate::math::lanes;
use crate::random::{Stream, Streams, WideStream, multinomial};
use crate::{Control, Marginal, Result};

/// Every total up to here is exact in double precision.
const MAX_TOTAL: u64 = 1 << 53;

fn push_levels(cell: &Cell<'_>, levels: &mut Vec<f32>) {
    cell.genes.shapes.push_levels(cell.scores, cell.log_means, cell.log_scale, levels);
}

pub(super) fn block_totals(plan: &Plan, total: u64, control: &Control) -> Result<Vec<u64>> {
    ensure!(total <= MAX_TOTAL, "an exact total is limited to {MAX_TOTAL} counts");
    control.begin("Summing expression levels", plan.n_blocks() as u64);
    let sum_block = |(buffers, levels): &mut (CellBuffers, Vec<f32>), index| {
        let mut sum = 0.0;
        plan.visit_cells(index, buffers, &mut CellTable::default(), |cell| {
            levels.clear();
            push_levels(&cell, levels);
            sum += lanes::sum_of(levels, |level| level);
        });
        control.advance(1).map(|()| sum)
    };
    let sums: Vec<f64> =
        (0..plan.n_blocks()).into_par_iter().map_init(Default::default, sum_block).collect::<Result<_>>()?;
    ensure!(
        total == 0 || sums.iter().any(|&sum| sum > 0.0),
        "these cells express no gene, so they cannot hold {total} counts"
    );
    Ok(multinomial(total, &sums, &mut Streams::new(plan.seed, "block totals").stream(0)))
}

/// Appends the rows of a block that holds exactly `total` counts, and returns their order.
pub(super) fn draw(
    plan: &Plan,
    index: usize,
    total: u64,
    workspace: &mut Workspace,
    counts: &mut Csr,
    table: &mut CellTable,
) -> Vec<usize> {
    let mut levels = Vec::new();
    let order = plan.visit_cells(index, &mut workspace.cells, table, |cell| push_levels(&cell, &mut levels));
    let drawn = exact_counts(&levels, total, workspace, &mut Streams::new(plan.seed, "reads").stream(index as u64));
    let mut drawn = drawn.iter().copied();
    for &cell in &order {
        let genes: &TypeGenes = &plan.genes[table.cell_type[cell] as usize];
        counts.push_row(genes.indices.iter().copied().zip(drawn.by_ref()));
    }
    order
}

/// A multinomial draw at the speed of the quantile kernel.
///
/// Independent Poisson counts are multinomial given their sum. They aim a little short of the total, and the
/// few counts that are missing are then placed one by one.
fn exact_counts(levels: &[f32], total: u64, workspace: &mut Workspace, stream: &mut Stream) -> Vec<u32> {
    const CHUNK: usize = 8192;
    let sum = lanes::sum_of(levels, |level| level);
    let poisson = Shapes::new(std::iter::repeat_n(Marginal::poisson(1.0), CHUNK));
    let (mut scores, mut log_means) = (Vec::new(), Vec::new());
    let mut counts = vec![0; levels.len()];
    let mut margin = 3.0 * (total as f64).sqrt();
    let missing = loop {
        if margin >= total as f64 {
            break total;
        }
        let log_scale = ((total as f64 - margin) / sum).ln() as f32;
        let mut noise = WideStream::new(stream);
        for (levels, counts) in levels.chunks(CHUNK).zip(counts.chunks_mut(CHUNK)) {
            scores.resize(levels.len(), 0.0);
            noise.fill_normal(&mut scores);
            log_means.clear();
            log_means.extend(levels.iter().map(|&level| if level > 1e-30 { lanes::ln(level) } else { f32::MIN }));
            let (positions, drawn) = workspace.quantiles.counts(&scores, &log_means, log_scale, &poisson);
            positions.iter().zip(drawn).for_each(|(&position, &count)| counts[position as usize] = count);
        }
        match total.checked_sub(counts.iter().map(|&count| u64::from(count)).sum()) {
            Some(missing) => break missing,
            None => counts.fill(0),
        }
        margin *= 2.0;
    };

    let mut targets: Vec<f64> = (0..missing).map(|_| sum * stream.random::<f64>()).collect();
    targets.sort_unstable_by(|a, b| b.total_cmp(a));
    let last_positive = levels.iter().rposition(|&level| level > 0.0);
    let mut reached = 0.0;
    for (position, (&level, count)) in levels.iter().zip(&mut counts).enumerate() {
        // The last level also takes what rounding leaves beyond it.
        reached = if Some(position) == last_positive { f64::INFINITY } else { reached + f64::from(level) };
        while targets.pop_if(|target| *target < reached).is_some() {
            *count = count.saturating_add(1);
        }
    }
    counts
}
