//! Drawing one block of cells: scores from the copula, means from the effects, and counts from both.

use super::means::TypeGenes;
use super::places::Place;
use super::quantile::Quantiles;
use super::{CellTable, Plan, resequence};
use crate::Result;
use crate::copula::{Batch, Scores};
use crate::counts::{Csr, MAX_COUNT};
use crate::error::ensure;
use crate::random::{Stream, Streams};

/// Simulated cells.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub counts: Csr,
    pub cells: CellTable,
}

impl Block {
    pub(super) fn empty(plan: &Plan) -> Self {
        let cells = CellTable { levels: vec![Vec::new(); plan.model.covariates.len()], ..CellTable::default() };
        Self { counts: Csr::empty(plan.model.genes.len()), cells }
    }
}

/// All that decides the counts of one cell.
pub(super) struct Cell<'a> {
    /// In its block.
    pub(super) row: usize,
    pub(super) cell_type: usize,
    /// With a mixture, which reads no scores: the source of its levels.
    pub(super) stream: Option<Stream>,
    pub(super) genes: &'a TypeGenes,
    pub(super) scores: Scores<'a>,
    pub(super) log_means: &'a [f32],
    /// Of its size factor times the depth factor.
    pub(super) log_scale: f32,
}

/// Buffers that a thread keeps from block to block.
#[derive(Default)]
pub(super) struct Workspace {
    pub(super) cells: CellBuffers,
    pub(super) quantiles: Quantiles,
    pub(super) resequence: resequence::Buffers,
}

#[derive(Default)]
pub(super) struct CellBuffers {
    batch: Batch,
    log_means: Vec<f32>,
    at_place: Vec<f32>,
}

impl Plan {
    /// One block, on the calling thread. It depends on the plan and `index` alone.
    pub fn block(&self, index: usize) -> Result<Block> {
        self.ensure_blocks(&(index..index.saturating_add(1)))?;
        let mut block = Block::empty(self);
        self.fill_block(index, &mut Workspace::default(), &mut block)?;
        Ok(block)
    }

    pub(super) fn fill_block(&self, index: usize, workspace: &mut Workspace, block: &mut Block) -> Result<()> {
        let Block { counts, cells } = block;
        counts.clear();
        let order = match &self.block_totals {
            Some(totals) => resequence::draw(self, index, totals[index], workspace, counts, cells)?,
            None => self.visit_cells(index, &mut workspace.cells, cells, |cell| {
                workspace.quantiles.push_row(cell.scores, cell.log_means, cell.log_scale, &cell.genes.shapes, counts);
            }),
        };
        ensure!(
            counts.counts.iter().fold(0, |bits, count| bits | count) <= MAX_COUNT,
            "a simulated count exceeds {MAX_COUNT}, the largest that can be stored; ask for fewer counts"
        );
        if !order.is_sorted() {
            let mut rows: Vec<usize> = (0..order.len()).collect();
            rows.sort_unstable_by_key(|&row| order[row]);
            let drawn = counts.clone();
            counts.clear();
            rows.into_iter().for_each(|row| counts.copy_row(drawn.rows().row(row)));
        }
        Ok(())
    }

    /// Visits the cells of a block, and fills `table` with their covariates.
    ///
    /// Cells of a type are visited together, so the order of the visits is returned.
    pub(super) fn visit_cells(
        &self,
        index: usize,
        buffers: &mut CellBuffers,
        table: &mut CellTable,
        mut visit: impl FnMut(Cell<'_>),
    ) -> Vec<usize> {
        let cells = self.cells_of(index..index + 1);
        let groups = self.layout.groups_of(cells.clone());
        let group_of = |cell: usize| &self.layout.groups[groups[cell]];
        let mut order: Vec<usize> = (0..groups.len()).collect();
        if !groups.is_sorted() {
            order.sort_by_key(|&cell| (group_of(cell).cell_type, groups[cell]));
        }
        let column = |covariate: usize| (0..groups.len()).map(|cell| group_of(cell).levels[covariate]).collect();
        let places: Vec<_> =
            cells.clone().enumerate().map_while(|(cell, number)| self.place(number, group_of(cell))).collect();
        // A cell's size is the mean one at its place, times a draw from its type's distribution.
        let usual_size = |cell: usize| places.get(cell).map_or(1.0, |place| place.size);
        let given_size = |cell: usize| self.layout.size_factors.get(cells.start as usize + cell).copied();
        *table = CellTable {
            cell_type: (0..groups.len()).map(|cell| group_of(cell).cell_type as u32).collect(),
            levels: (0..self.model.covariates.len()).map(column).collect(),
            size_factor: vec![1.0; groups.len()],
            position: places.iter().map(|place| place.point).collect(),
        };

        let CellBuffers { batch, log_means, at_place } = buffers;
        let streams = Streams::new(self.seed, "cell");
        let mut last_group = None;
        for of_type in order.chunk_by(|&a, &b| group_of(a).cell_type == group_of(b).cell_type) {
            let cell_type = group_of(of_type[0]).cell_type;
            let (genes, copula) = (&self.genes[cell_type], &self.model.cell_types[cell_type].copula);
            for members in of_type.chunks(Batch::n_cells(copula)) {
                let given = |&cell: &usize| {
                    (streams.stream(cells.start + cell as u64), given_size(cell).map(|size| size / usual_size(cell)))
                };
                batch.begin(copula, &genes.weights, members.iter().map(given));
                for (in_batch, &cell) in members.iter().enumerate() {
                    if last_group.replace(groups[cell]) != Some(groups[cell]) {
                        genes.fill_log_means(&self.model, group_of(cell), log_means);
                    }
                    let number = cells.start + cell as u64;
                    let (size, stream) = genes.mixture.as_ref().map(|mixture| mixture.begin(streams, number)).unzip();
                    let size = given_size(cell).unwrap_or(size.unwrap_or(batch.sizes[in_batch]) * usual_size(cell));
                    table.size_factor[cell] = size;
                    visit(Cell {
                        stream,
                        row: cell,
                        cell_type,
                        genes,
                        scores: batch.scores(
                            copula,
                            &genes.weights,
                            in_batch,
                            places.get(cell).map_or(1.0, Place::amplitude),
                        ),
                        log_means: places.get(cell).map_or(log_means, |place| place.log_means(log_means, at_place)),
                        log_scale: (f64::from(size) * self.depth_factor).ln() as f32,
                    });
                }
            }
        }
        order
    }
}
