//! What is known about the real cells besides their counts.

use std::collections::HashMap;

use crate::Result;
use crate::error::ensure;
use crate::smooth::Positions;

/// More types than this is a column of barcodes or of measurements.
const MAX_CELL_TYPES: usize = 10_000;

/// One label for each cell.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    pub names: Vec<String>,
    /// Each cell's position in `names`.
    pub codes: Vec<u32>,
}

impl Labels {
    /// From each cell's label. The names keep the order in which they first appear.
    pub fn new(labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let (mut names, mut known) = (Vec::new(), HashMap::new());
        let code_of = |label: String| {
            *known.entry(label).or_insert_with_key(|name| {
                names.push(name.clone());
                names.len() as u32 - 1
            })
        };
        let codes = labels.into_iter().map(Into::into).map(code_of).collect();
        Self { names, codes }
    }

    /// The cells that have each label.
    pub(crate) fn members(&self, kind: &str) -> Result<Vec<Vec<u32>>> {
        let mut members = vec![Vec::new(); self.names.len()];
        for (cell, &code) in (0..).zip(&self.codes) {
            ensure!((code as usize) < members.len(), "the {kind} code of cell {cell} has no name");
            members[code as usize].push(cell);
        }
        for (name, cells) in self.names.iter().zip(&members) {
            ensure!(!cells.is_empty(), "the {kind} {name:?} has no cells");
        }
        Ok(members)
    }
}

/// The names of the genes and the labels of the cells, in the order of the counts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pilot {
    pub genes: Vec<String>,
    pub cell_types: Labels,
    /// The model learns an effect of each of these that is given. The first condition is the reference.
    pub conditions: Option<Labels>,
    pub batches: Option<Labels>,
    pub donors: Option<Labels>,
    /// Along pseudotime or in a tissue. The model learns each gene's mean as a smooth function of them.
    pub positions: Option<Positions>,
}

impl Pilot {
    pub fn new(genes: impl IntoIterator<Item = impl Into<String>>, cell_types: Labels) -> Self {
        Self {
            genes: genes.into_iter().map(Into::into).collect(),
            cell_types,
            conditions: None,
            batches: None,
            donors: None,
            positions: None,
        }
    }

    pub(super) fn n_cells(&self) -> usize {
        self.cell_types.codes.len()
    }

    pub(super) fn validate(&self) -> Result<()> {
        let (n_cells, n_genes, n_types) = (self.n_cells(), self.genes.len(), self.cell_types.names.len());
        ensure!(n_cells > 0 && n_genes > 0, "the count matrix is empty: {n_cells} cells x {n_genes} genes");
        ensure!(n_cells.max(n_genes) <= i32::MAX as usize, "cells and genes are limited to {} each", i32::MAX);
        ensure!(
            n_types <= MAX_CELL_TYPES,
            "there are {n_types} cell types, and the limit is {MAX_CELL_TYPES}; are these labels barcodes?"
        );
        Ok(())
    }
}
