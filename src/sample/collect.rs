//! Drawing many blocks in parallel into one matrix.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::block::Workspace;
use super::{Block, CellTable, Plan};
use crate::counts::Csr;
use crate::{Control, Result, memory};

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
            let Block { counts: Csr { n_genes, indptr, .. }, cells } = Block::empty(self);
            // Pages that are never written cost nothing, so the room is generous.
            let mut room = (1.25 * expected) as usize + 4096;
            let mut entries = [memory::zeros(room)?, memory::zeros(room)?];
            let mut queue = Queue { placed: blocks.start, undrawn: blocks, waiting: BTreeMap::new(), indptr, cells };
            control.begin("Simulating", n_cells);
            loop {
                let used = queue.n_nonzero();
                let shared = Mutex::new((&mut queue, entries.each_mut().map(|entries| &mut entries[used..])));
                rayon::broadcast(|_| self.work(&shared, control)).into_iter().collect::<Result<()>>()?;
                if queue.waiting.is_empty() && queue.undrawn.is_empty() {
                    break;
                }
                let more = room / 8 + queue.waiting.values().map(|block| block.counts.genes.len()).sum::<usize>();
                memory::ensure_room(8.0 * more as f64, "more cells", "stream them to a file with simulate_to")?;
                room += more;
                entries.iter_mut().for_each(|entries| entries.resize(room, 0));
            }
            let [genes, counts] = entries.map(|mut entries| {
                entries.truncate(queue.n_nonzero());
                entries.shrink_to_fit();
                entries
            });
            Ok(Block { counts: Csr { n_genes, indptr: queue.indptr, genes, counts }, cells: queue.cells })
        })
    }

    /// Draws blocks, and copies into place those whose turn has come, until none is left or the room is used up.
    ///
    /// No thread waits for another, and most blocks are copied while they are still in the cache.
    fn work(&self, shared: &Mutex<(&mut Queue, [&mut [u32]; 2])>, control: &Control) -> Result<()> {
        let (mut workspace, mut spare) = (Workspace::default(), Vec::new());
        loop {
            let mut guard = shared.lock().unwrap_or_else(PoisonError::into_inner);
            let (queue, room) = &mut *guard;
            if let Some(next) = queue.waiting.first_entry().filter(|next| *next.key() == queue.placed) {
                let len = next.get().counts.genes.len();
                let [Some(genes), Some(counts)] = room.each_mut().map(|room| room.split_off_mut(..len)) else {
                    return Ok(());
                };
                let block = next.remove();
                queue.place(&block);
                drop(guard);
                genes.copy_from_slice(&block.counts.genes);
                counts.copy_from_slice(&block.counts.counts);
                spare.truncate(1);
                spare.push(block);
                continue;
            }
            let Some(index) = queue.undrawn.next() else { return Ok(()) };
            drop(guard);
            let mut block = spare.pop().unwrap_or_else(|| Block::empty(self));
            let drawn = self.fill_block(index, &mut workspace, &mut block);
            let drawn = drawn.and_then(|()| control.advance(block.cells.cell_type.len() as u64));
            let queue = &mut shared.lock().unwrap_or_else(PoisonError::into_inner).0;
            // After a failure the other threads find nothing left to draw.
            drawn.inspect_err(|_| queue.undrawn.end = 0)?;
            queue.waiting.insert(index, block);
        }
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

/// What the threads share.
struct Queue {
    undrawn: Range<usize>,
    /// Drawn, while an earlier block is not.
    waiting: BTreeMap<usize, Block>,
    /// The blocks before this one have their place, and their rows follow.
    placed: usize,
    indptr: Vec<usize>,
    cells: CellTable,
}

impl Queue {
    fn n_nonzero(&self) -> usize {
        self.indptr[self.indptr.len() - 1]
    }

    fn place(&mut self, block: &Block) {
        let start = self.n_nonzero();
        self.indptr.extend(block.counts.indptr[1..].iter().map(|end| start + end));
        self.cells.append(&block.cells);
        self.placed += 1;
    }
}
