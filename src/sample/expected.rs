//! The means that the simulated counts are drawn around.

use std::ops::Range;

use rayon::prelude::*;

use super::block::CellBuffers;
use super::means::mean_of;
use super::{CellTable, Plan};
use crate::{Control, Matrix, Result, memory};

impl Plan {
    /// Genes x the cells of these blocks: base mean times size, effects and depth. Genes are the model's positions.
    pub fn expected_counts(&self, blocks: Range<usize>, genes: &[usize], control: &Control) -> Result<Matrix> {
        self.model.ensure_genes(genes)?;
        self.ensure_blocks(&blocks)?;
        let cells = self.cells_of(blocks.clone());
        let n_cells = (cells.end - cells.start) as usize;
        let what = format!("the expected counts of {} genes in {n_cells} cells", genes.len());
        memory::ensure_room(4.0 * genes.len() as f64 * n_cells as f64, &what, "name fewer genes, or use simulate_to")?;
        let positions: Vec<Vec<_>> = self
            .model
            .cell_types
            .iter()
            .map(|of_type| genes.iter().map(|&gene| of_type.position(gene)).collect())
            .collect();
        let mut expected = Matrix::zeros(genes.len(), n_cells);
        let fill = |buffers: &mut CellBuffers, (values, index): (&mut [f32], usize)| {
            self.visit_cells(index, buffers, &mut CellTable::default(), |cell| {
                for (value, position) in values[cell.row * genes.len()..].iter_mut().zip(&positions[cell.cell_type]) {
                    *value = position.map_or(0.0, |at| mean_of(cell.log_means[at] + cell.log_scale));
                }
            });
            control.advance(1)
        };
        control.begin("Computing expected counts", blocks.len() as u64);
        let per_block = (self.cells_per_block() as usize * genes.len()).max(1);
        control.install(|| {
            expected.values_mut().par_chunks_mut(per_block).zip(blocks).try_for_each_init(CellBuffers::default, fill)
        })?;
        Ok(expected)
    }
}
