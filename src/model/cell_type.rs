//! The parameters of one cell type.

use serde::{Deserialize, Serialize};

use crate::mixture::Mixture;
use crate::{ChiSquare, Copula, Marginal, Status};

/// A gene that a cell type expresses.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gene {
    /// Its position among the model's genes.
    pub index: u32,
    /// In a cell of size one, before any effect.
    pub marginal: Marginal,
    pub status: Status,
    pub chi_square: ChiSquare,
}

impl Gene {
    pub fn new(index: u32, marginal: Marginal) -> Self {
        Self { index, marginal, status: Status::Converged, chi_square: ChiSquare::default() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CellType {
    pub name: String,
    /// The real cells of this type.
    pub n_cells: u64,
    /// Their mean library size.
    pub library_size: f64,
    /// Those of them that dispersions and the copula were fitted on.
    pub n_cells_used: u64,
    /// By ascending index. Genes that are not listed are always zero.
    pub genes: Vec<Gene>,
    pub copula: Copula,
    /// With scDesign's mixture, counts are drawn from it.
    #[serde(default)]
    pub mixture: Option<Mixture>,
}

impl CellType {
    /// Where one of the model's genes is in [`genes`](Self::genes).
    pub fn position(&self, gene: usize) -> Option<usize> {
        self.genes.binary_search_by_key(&gene, |listed| listed.index as usize).ok()
    }

    /// The expected library size, before any effect.
    pub fn counts_per_cell(&self) -> f64 {
        self.genes.iter().map(|gene| gene.marginal.mean()).sum()
    }
}
