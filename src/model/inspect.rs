//! Reading a model's parameters in the order of its genes.

use serde::Serialize;

use super::{Covariate, Gene, Parameters, Sample};
use crate::{FitOptions, Marginal, Matrix, Result, Status, memory};

/// The parts of a model that are small enough to print.
#[derive(Clone, Debug, Serialize)]
pub struct Summary<'a> {
    pub options: &'a FitOptions,
    pub cell_types: Vec<TypeSummary<'a>>,
    pub library_size: f64,
    pub covariates: &'a [Covariate],
    pub samples: &'a [Sample],
    /// Each effect's name and covariates.
    pub effects: Vec<(&'a str, &'a [usize])>,
    pub edit_seeds: &'a [(String, u64)],
}

#[derive(Clone, Debug, Serialize)]
pub struct TypeSummary<'a> {
    pub name: &'a str,
    pub share: f64,
    pub n_cells: u64,
    pub n_cells_used: u64,
    /// The mean of the real cells.
    pub library_size: f64,
    /// The expectation in simulated cells.
    pub counts_per_cell: f64,
    pub n_genes: usize,
    pub n_copula_genes: usize,
    pub rank: usize,
}

impl Parameters {
    pub fn summary(&self) -> Summary<'_> {
        let cell_types = self.cell_types.iter().zip(self.type_shares()).map(|(cell_type, share)| TypeSummary {
            name: &cell_type.name,
            share,
            n_cells: cell_type.n_cells,
            n_cells_used: cell_type.n_cells_used,
            library_size: cell_type.library_size,
            counts_per_cell: cell_type.counts_per_cell(),
            n_genes: cell_type.genes.len(),
            n_copula_genes: cell_type.copula.members.len(),
            rank: cell_type.copula.rank(),
        });
        Summary {
            options: &self.options,
            cell_types: cell_types.collect(),
            library_size: self.library_size,
            covariates: &self.covariates,
            samples: &self.samples,
            edit_seeds: &self.edit_seeds,
            effects: self.effects.iter().map(|effect| (effect.name.as_str(), &effect.covariates[..])).collect(),
        }
    }

    /// The entry of every gene in one cell type, the genes that are always zero included.
    pub fn genes_of(&self, cell_type: usize) -> impl Iterator<Item = Gene> {
        let mut listed = self.cell_types[cell_type].genes.iter().copied().peekable();
        (0..self.genes.len() as u32).map(move |index| {
            let zero = Gene { status: Status::TooRare, ..Gene::new(index, Marginal::ZERO) };
            listed.next_if(|gene| gene.index == index).unwrap_or(zero)
        })
    }

    /// Genes x factors: how each gene's normal score depends on a cell type's factors.
    pub fn loadings(&self, cell_type: &str, genes: &[usize]) -> Result<Matrix> {
        let cell_type = &self.cell_types[self.cell_type_index(cell_type)?];
        self.ensure_genes(genes)?;
        Ok(cell_type.copula.loadings_of(&genes.iter().map(|&gene| cell_type.position(gene)).collect::<Vec<_>>()))
    }

    /// The copula correlation between genes in a cell type. Independent genes have zero.
    pub fn correlation(&self, cell_type: &str, genes: &[usize]) -> Result<Matrix> {
        let n = genes.len();
        memory::ensure_room(12.0 * (n as f64).powi(2), &format!("the correlations of {n} genes"), "name fewer genes")?;
        let mut correlation = self.loadings(cell_type, genes)?.row_products();
        for (column, gene) in genes.iter().enumerate() {
            for (value, other) in correlation.column_mut(column).iter_mut().zip(genes) {
                *value = if gene == other { 1.0 } else { value.clamp(-1.0, 1.0) };
            }
        }
        Ok(correlation)
    }
}
