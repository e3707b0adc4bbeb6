//! An exact total: one multinomial over the expression levels of all genes in all cells.
//!
//! The plan sums each block's levels and splits the total between the blocks. Each block then draws its share.

mod mixture;
mod reads;

use bytemuck::Zeroable;
use rayon::prelude::*;

pub(super) use mixture::MixtureLevels;

use super::block::{Cell, CellBuffers, Workspace};
use super::{CellTable, Plan};
use crate::counts::Csr;
use crate::error::ensure;
use crate::random::{Streams, multinomial};
use crate::{Control, Result, memory};

/// Every total up to here is exact in double precision.
const MAX_TOTAL: u64 = 1 << 53;

/// A block's part of the total.
#[derive(Clone, Copy, Debug)]
pub(super) struct Share {
    counts: u64,
    n_levels: usize,
}

/// Reusable from block to block.
#[derive(Default)]
pub(super) struct Buffers {
    levels: Vec<f32>,
    mixture: mixture::Buffers,
}

impl Buffers {
    /// Appends the levels of a cell, and their genes. Genes that dropped out may be left out.
    fn push_levels(&mut self, cell: Cell<'_>, genes: &mut Vec<u32>) {
        if let (Some(mixture), Some(stream)) = (&cell.genes.mixture, &cell.stream) {
            mixture.push(&cell, stream.clone(), &mut self.mixture, genes, &mut self.levels);
        } else {
            genes.extend(&cell.genes.indices);
            let start = self.levels.len();
            self.levels.resize(start + cell.log_means.len(), 0.0);
            cell.scores.fill(&mut self.levels[start..]);
            cell.genes.shapes.to_levels(cell.log_means, cell.log_scale, &mut self.levels[start..]);
        }
    }
}

/// Also prepares the mixtures of the plan's cell types.
pub(super) fn block_totals(plan: &mut Plan, total: u64, control: &Control) -> Result<Vec<Share>> {
    ensure!(total <= MAX_TOTAL, "an exact total is limited to {MAX_TOTAL} counts");
    (plan.genes.par_iter_mut().zip(&plan.model.cell_types))
        .filter(|(genes, _)| !genes.indices.is_empty())
        .for_each(|(genes, cell_type)| genes.mixture = MixtureLevels::new(cell_type));

    control.begin("Summing expression levels", plan.n_blocks() as u64);
    let sum_block = |(cells, buffers, genes): &mut (CellBuffers, Buffers, Vec<u32>), index| {
        let (mut sum, mut n_levels) = (0.0, 0);
        plan.visit_cells(index, cells, &mut CellTable::default(), |cell| {
            buffers.levels.clear();
            genes.clear();
            buffers.push_levels(cell, genes);
            sum += reads::sum(&buffers.levels);
            n_levels += genes.len();
        });
        control.advance(1).map(|()| (sum, n_levels))
    };
    let (sums, lengths): (Vec<f64>, Vec<usize>) =
        (0..plan.n_blocks()).into_par_iter().map_init(Default::default, sum_block).collect::<Result<_>>()?;
    ensure!(
        total == 0 || sums.iter().any(|&sum| sum > 0.0),
        "these cells express no gene, so they cannot hold {total} counts"
    );
    let totals = multinomial(total, &sums, &mut Streams::new(plan.seed, "block totals").stream(0));
    Ok(totals.into_iter().zip(lengths).map(|(counts, n_levels)| Share { counts, n_levels }).collect())
}

/// Fills an empty matrix with the rows of a block that holds exactly its share, and returns their order.
pub(super) fn draw(
    plan: &Plan,
    index: usize,
    share: Share,
    workspace: &mut Workspace,
    counts: &mut Csr,
    table: &mut CellTable,
) -> Result<Vec<usize>> {
    let buffers = &mut workspace.resequence;
    make_room(&mut buffers.levels, share.n_levels)?;
    make_room(&mut counts.genes, share.n_levels)?;
    make_room(&mut counts.counts, share.n_levels)?;
    let order = plan.visit_cells(index, &mut workspace.cells, table, |cell| {
        buffers.push_levels(cell, &mut counts.genes);
        counts.indptr.push(counts.genes.len());
    });
    counts.counts.resize(counts.genes.len(), 0);
    let mut stream = Streams::new(plan.seed, "reads").stream(index as u64);
    reads::fill_multinomial(&buffers.levels, share.counts, &mut stream, &mut counts.counts);
    drop_zeros(counts);
    Ok(order)
}

/// Empties a buffer that is about to take this many values. Growing it on the way costs as much as drawing them.
fn make_room<T: Zeroable>(buffer: &mut Vec<T>, len: usize) -> Result<()> {
    if buffer.capacity() < len {
        *buffer = memory::zeros(len + len / 8)?;
    }
    buffer.clear();
    Ok(())
}

fn drop_zeros(matrix: &mut Csr) {
    let (genes, counts) = (&mut matrix.genes[..], &mut matrix.counts[..]);
    let (mut start, mut kept) = (0, 0);
    for end in &mut matrix.indptr[1..] {
        for at in start..*end {
            let count = counts[at];
            (genes[kept], counts[kept]) = (genes[at], count);
            kept += usize::from(count > 0);
        }
        start = std::mem::replace(end, kept);
    }
    matrix.genes.truncate(kept);
    matrix.counts.truncate(kept);
}
