//! Counts arranged gene by gene.

use super::Rows;
use crate::{Control, Result, memory};

/// The cells that express one gene, in order, each with its count.
pub(crate) type Column = [[u32; 2]];

pub(crate) struct Columns {
    n_cells: usize,
    starts: Vec<usize>,
    entries: Vec<[u32; 2]>,
}

impl Columns {
    pub(crate) fn new(rows: Rows<'_>, control: &Control) -> Result<Self> {
        // `starts[gene + 1]` serves as the gene's cursor, and ends up as the start of the next.
        let mut starts = vec![0; rows.n_genes() + 2];
        for (genes, _) in rows.iter() {
            for &gene in genes {
                starts[gene as usize + 2] += 1;
            }
        }
        for gene in 2..starts.len() {
            starts[gene] += starts[gene - 1];
        }
        let mut entries = memory::zeros(rows.n_nonzero())?;
        for (cell, (genes, counts)) in (0..).zip(rows.iter()) {
            control.check()?;
            for (&gene, &count) in genes.iter().zip(counts) {
                let cursor = &mut starts[gene as usize + 1];
                entries[*cursor] = [cell, count];
                *cursor += 1;
            }
        }
        starts.pop();
        Ok(Self { n_cells: rows.n_cells(), starts, entries })
    }

    pub(crate) fn n_cells(&self) -> usize {
        self.n_cells
    }

    pub(crate) fn column(&self, gene: usize) -> &Column {
        &self.entries[self.starts[gene]..self.starts[gene + 1]]
    }
}
