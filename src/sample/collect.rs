//! Drawing many blocks in parallel into one matrix.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::block::Workspace;
use super::{Block, Plan};
use crate::{Control, Result, memory};

/// Blocks are drawn in waves and then copied into place. Longer waves idle less and hold more.
const BLOCKS_PER_THREAD: usize = 6;
const MAX_WAVE: usize = 48;
/// The size of the output is estimated from this many cells.
const PROBED_CELLS: u64 = 64;

impl Plan {
    /// All cells. Fails at once if they will not fit in memory.
    pub fn collect(&self, control: &Control) -> Result<Block> {
        self.collect_blocks(0..self.n_blocks(), control)
    }

    /// The cells of consecutive blocks.
    pub fn collect_blocks(&self, blocks: Range<usize>, control: &Control) -> Result<Block> {
        self.ensure_blocks(&blocks)?;
        let cells = self.cells_of(blocks.clone());
        let n_cells = cells.end - cells.start;
        control.install(|| {
            let expected = self.ensure_room(cells)?;
            let mut all = Block::empty(self);
            // Pages that are never written cost nothing, so the room is generous.
            let room = (1.25 * expected) as usize + 4096;
            (all.counts.genes, all.counts.counts) = (memory::zeros(room)?, memory::zeros(room)?);

            let n_threads = rayon::current_num_threads();
            let workspaces: Vec<Mutex<Workspace>> = (0..n_threads).map(|_| Mutex::default()).collect();
            let wave_len = (BLOCKS_PER_THREAD * n_threads).min(MAX_WAVE.max(n_threads)).min(blocks.len());
            let mut wave = vec![Block::empty(self); wave_len];
            control.begin("Simulating", n_cells);
            for first in blocks.clone().step_by(wave_len) {
                wave.truncate(blocks.end - first);
                wave.par_iter_mut().with_max_len(1).enumerate().try_for_each(|(offset, block)| {
                    let workspace = &workspaces[rayon::current_thread_index().unwrap_or(0)];
                    self.fill_block(
                        first + offset,
                        &mut workspace.lock().unwrap_or_else(PoisonError::into_inner),
                        block,
                    )?;
                    control.advance(block.cells.cell_type.len() as u64)
                })?;
                append(&mut all, &wave)?;
            }
            let n_nonzero = all.counts.rows().n_nonzero();
            for entries in [&mut all.counts.genes, &mut all.counts.counts] {
                entries.truncate(n_nonzero);
                entries.shrink_to_fit();
            }
            Ok(all)
        })
    }

    /// Fails unless these cells fit in memory, and returns their expected number of non-zeros.
    pub(super) fn ensure_room(&self, cells: Range<u64>) -> Result<f64> {
        let n_cells = cells.end - cells.start;
        let expected = self.nonzeros_per_cell(cells) * n_cells as f64;
        // Past 2^31 entries SciPy widens the indices; names and labels take about 100 bytes a cell there.
        let bytes = expected * if expected < 2e9 { 8.0 } else { 16.0 } + 100.0 * n_cells as f64;
        memory::ensure_room(bytes, &format!("{n_cells} cells"), "stream them to a file with simulate_to")?;
        Ok(expected)
    }

    /// An estimate, from evenly spaced cells at size one.
    fn nonzeros_per_cell(&self, cells: Range<u64>) -> f64 {
        let n_probed = PROBED_CELLS.min(cells.end - cells.start);
        let mut probed: Vec<(usize, f32)> = (0..n_probed)
            .map(|probe| cells.start + (2 * probe + 1) * (cells.end - cells.start) / (2 * n_probed))
            .map(|cell| {
                (
                    self.layout.groups_of(cell..cell + 1)[0],
                    self.layout.size_factors.get(cell as usize).map_or(1.0, |&size| size),
                )
            })
            .collect();
        probed.sort_by_key(|cell| cell.0);
        let mut log_means = Vec::new();
        let of_alike_cells = |alike: &[(usize, f32)]| {
            let group = &self.layout.groups[alike[0].0];
            let genes = &self.genes[group.cell_type];
            genes.fill_log_means(&self.model, group, &mut log_means);
            let log_scale = (f64::from(alike[0].1) * self.depth_factor).ln() as f32;
            alike.len() as f64 * genes.shapes.expected_positives(&log_means, log_scale)
        };
        probed.chunk_by(|a, b| a == b).map(of_alike_cells).sum::<f64>() / n_probed as f64
    }
}

/// The entries of `all` are longer than its rows need; the blocks are copied behind its last row.
fn append(all: &mut Block, wave: &[Block]) -> Result<()> {
    let start = all.counts.rows().n_nonzero();
    let mut end = start;
    for block in wave {
        all.counts.indptr.extend(block.counts.indptr[1..].iter().map(|row_end| end + row_end));
        all.cells.append(&block.cells);
        end += block.counts.genes.len();
    }
    for entries in [&mut all.counts.genes, &mut all.counts.counts] {
        if entries.len() < end {
            memory::ensure_room(4.0 * (end - start) as f64, "more cells", "stream them to a file with simulate_to")?;
            entries.resize(end, 0);
        }
    }
    let (mut genes, mut counts) = (&mut all.counts.genes[start..], &mut all.counts.counts[start..]);
    let mut copies = Vec::new();
    for (rest, part) in [(&mut genes, 0), (&mut counts, 1)] {
        for block in wave {
            let source = [&block.counts.genes, &block.counts.counts][part];
            copies.extend(rest.split_off_mut(..source.len()).map(|target| (target, source)));
        }
    }
    copies.into_par_iter().for_each(|(target, source)| target.copy_from_slice(source));
    Ok(())
}
