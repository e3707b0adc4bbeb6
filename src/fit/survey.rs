//! The first pass over the counts: library sizes and gene totals, from every cell.

use super::Pilot;
use crate::counts::{RowBlocks, Rows};
use crate::error::ensure;
use crate::{Control, Result, memory};

/// A gene's totals over all the cells of a type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GeneTotal {
    pub(crate) gene: u32,
    pub(crate) sum: u64,
    pub(crate) positives: u64,
}

pub(crate) struct Survey {
    /// For each cell.
    pub(crate) library_sizes: Vec<u64>,
    pub(crate) genes_detected: Vec<u32>,
    /// For each type, the genes seen in it.
    pub(crate) totals: Vec<Vec<GeneTotal>>,
}

impl Survey {
    pub(super) fn new(counts: &dyn RowBlocks, pilot: &Pilot, control: &Control) -> Result<Self> {
        let (n_genes, n_types) = (pilot.genes.len(), pilot.cell_types.names.len());
        memory::ensure_room(
            16.0 * n_types as f64 * n_genes as f64,
            &format!("the totals of {n_genes} genes in {n_types} cell types"),
            "use fewer genes or types",
        )?;
        let mut totals: Vec<[u64; 2]> = memory::zeros(n_types * n_genes)?;
        let (mut library_sizes, mut genes_detected) = (Vec::new(), Vec::new());
        control.begin("Reading counts", pilot.n_cells() as u64);
        read_checked(counts, pilot, control, |first, rows| {
            for ((genes, counts), &cell_type) in rows.iter().zip(&pilot.cell_types.codes[first..]) {
                let totals = &mut totals[cell_type as usize * n_genes..][..n_genes];
                let mut library_size = 0;
                for (&gene, &count) in genes.iter().zip(counts) {
                    let [sum, positives] = totals[gene as usize];
                    totals[gene as usize] = [sum + u64::from(count), positives + 1];
                    library_size += u64::from(count);
                }
                library_sizes.push(library_size);
                genes_detected.push(genes.len() as u32);
            }
        })?;
        ensure!(library_sizes.iter().any(|&size| size > 0), "every count is zero, so there is nothing to fit");
        let seen = |totals: &[[u64; 2]]| {
            let genes = (0..).zip(totals).map(|(gene, &[sum, positives])| GeneTotal { gene, sum, positives });
            genes.filter(|total| total.positives > 0).collect()
        };
        Ok(Self { library_sizes, genes_detected, totals: totals.chunks(n_genes).map(seen).collect() })
    }

    pub(super) fn library_sizes_of(&self, cells: &[u32]) -> Vec<u64> {
        cells.iter().map(|&cell| self.library_sizes[cell as usize]).collect()
    }

    pub(super) fn mean_library_size(&self, cells: &[u32]) -> f64 {
        cells.iter().map(|&cell| self.library_sizes[cell as usize] as f64).sum::<f64>() / cells.len() as f64
    }
}

/// Visits each block with the index of its first cell, and holds the source to the pilot's shape.
pub(super) fn read_checked(
    counts: &dyn RowBlocks,
    pilot: &Pilot,
    control: &Control,
    mut visit: impl FnMut(usize, Rows<'_>) + Send,
) -> Result<()> {
    let (n_cells, n_genes) = (pilot.n_cells(), pilot.genes.len());
    let mut first = 0;
    counts.read(&mut |rows| {
        ensure!(rows.n_genes() == n_genes, "the counts have {} genes but there are {n_genes} names", rows.n_genes());
        ensure!(first + rows.n_cells() <= n_cells, "the counts have more cells than the {n_cells} labels");
        visit(first, rows);
        first += rows.n_cells();
        control.advance(rows.n_cells() as u64)
    })?;
    ensure!(first == n_cells, "the counts have {first} cells but there are {n_cells} labels");
    Ok(())
}
