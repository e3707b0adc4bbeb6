//! Changing marginals, and taking away zero inflation or correlation.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::model::{Gene, Parameters};
use crate::{Marginal, Model, Result, Status};

/// New marginals for some genes of one cell type.
#[derive(Clone, Debug, Deserialize)]
pub struct MarginalChange {
    pub cell_type: String,
    /// By position among the model's genes.
    pub marginals: Vec<(usize, Marginal)>,
}

impl Model {
    pub fn with_marginals(&self, changes: &[MarginalChange]) -> Result<Self> {
        self.edit(|model| {
            for MarginalChange { cell_type, marginals } in changes {
                model.ensure_genes(&marginals.iter().map(|change| change.0).collect::<Vec<_>>())?;
                model.set_marginals(model.cell_type_index(cell_type)?, marginals.iter().copied());
            }
            Ok(())
        })
    }

    /// Keeps mu and theta, as the zeros paper does, so a gene that had extra zeros gains counts.
    pub fn without_zero_inflation(&self) -> Result<Self> {
        self.edit(|model| {
            let genes = model.cell_types.iter_mut().flat_map(|cell_type| &mut cell_type.genes);
            for gene in genes.filter(|gene| gene.marginal.pi > 0.0) {
                *gene = edited(gene.index as usize, Marginal { pi: 0.0, ..gene.marginal });
            }
            Ok(())
        })
    }

    /// Genes become independent, given the cell's size and covariates.
    pub fn without_correlation(&self) -> Result<Self> {
        self.edit(|model| {
            for cell_type in &mut model.cell_types {
                cell_type.copula = cell_type.copula.select(&vec![None; cell_type.genes.len()]);
            }
            Ok(())
        })
    }
}

impl Parameters {
    /// A gene whose mean becomes zero stays listed, so that under one seed the others keep their counts.
    pub(super) fn set_marginals(&mut self, cell_type: usize, marginals: impl Iterator<Item = (usize, Marginal)>) {
        let old = self.cell_types[cell_type].genes.iter().enumerate();
        let mut listed: BTreeMap<_, _> = old.map(|(at, &gene)| (gene.index as usize, (gene, Some(at)))).collect();
        for (index, marginal) in marginals {
            listed.entry(index).or_insert((edited(index, marginal), None)).0 = edited(index, marginal);
        }
        self.relist(cell_type, listed.into_values());
    }
}

fn edited(index: usize, marginal: Marginal) -> Gene {
    Gene { status: Status::Edited, ..Gene::new(index as u32, marginal) }
}
