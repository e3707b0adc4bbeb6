//! An exact total: one multinomial over the expression levels of all genes in all cells.
//!
//! The plan sums each block's levels and splits the total between the blocks. Each block then draws its share.

mod mixture;
mod reads;

use rayon::prelude::*;

pub(super) use mixture::MixtureLevels;

use super::block::{Cell, CellBuffers, Workspace};
use super::{CellTable, Plan};
use crate::counts::Csr;
use crate::error::ensure;
use crate::random::{Streams, multinomial};
use crate::{Control, Result};

/// Every total up to here is exact in double precision.
const MAX_TOTAL: u64 = 1 << 53;

/// Genes and their expression levels, cell after cell. Genes that dropped out may be left out.
#[derive(Default)]
struct Levels {
    genes: Vec<u32>,
    values: Vec<f32>,
}

impl Levels {
    fn clear(&mut self) {
        self.genes.clear();
        self.values.clear();
    }

    /// Room for this many more.
    fn extend(&mut self, len: usize) -> (&mut [u32], &mut [f32]) {
        let start = self.genes.len();
        self.genes.resize(start + len, 0);
        self.values.resize(start + len, 0.0);
        (&mut self.genes[start..], &mut self.values[start..])
    }
}

/// Reusable from block to block.
#[derive(Default)]
pub(super) struct Buffers {
    levels: Levels,
    counts: Vec<u32>,
    mixture: mixture::Buffers,
}

impl Buffers {
    fn push_levels(&mut self, cell: &Cell<'_>) {
        if let (Some(mixture), Some(stream)) = (&cell.genes.mixture, &cell.stream) {
            mixture.push(cell, stream.clone(), &mut self.mixture, &mut self.levels);
        } else {
            self.levels.genes.extend(&cell.genes.indices);
            cell.genes.shapes.push_levels(cell.scores, cell.log_means, cell.log_scale, &mut self.levels.values);
        }
    }
}

pub(super) fn block_totals(plan: &Plan, total: u64, control: &Control) -> Result<Vec<u64>> {
    ensure!(total <= MAX_TOTAL, "an exact total is limited to {MAX_TOTAL} counts");
    control.begin("Summing expression levels", plan.n_blocks() as u64);
    let sum_block = |(cells, buffers): &mut (CellBuffers, Buffers), index| {
        let mut sum = 0.0;
        plan.visit_cells(index, cells, &mut CellTable::default(), |cell| {
            buffers.levels.clear();
            buffers.push_levels(&cell);
            sum += reads::sum(&buffers.levels.values);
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
    let buffers = &mut workspace.resequence;
    let mut bounds = vec![0];
    buffers.levels.clear();
    let order = plan.visit_cells(index, &mut workspace.cells, table, |cell| {
        buffers.push_levels(&cell);
        bounds.push(buffers.levels.genes.len());
    });
    let Buffers { levels, counts: drawn, .. } = buffers;
    drawn.resize(levels.values.len(), 0);
    reads::fill_multinomial(&levels.values, total, &mut Streams::new(plan.seed, "reads").stream(index as u64), drawn);
    for row in bounds.windows(2).map(|row| row[0]..row[1]) {
        counts.push_row(levels.genes[row.clone()].iter().copied().zip(drawn[row].iter().copied()));
    }
    order
}
