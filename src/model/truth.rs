//! The ground truth of a model, over all its genes, in log2 units.

use std::f32::consts::LN_2;

use super::{CONDITION, Parameters};
use crate::error::ensure;
use crate::{Matrix, Result};

/// Genes x cell types: the log2 fold change against the reference. Null genes have exactly zero.
#[derive(Clone, Debug, PartialEq)]
pub struct FoldChanges {
    /// The condition that is compared with the first, or none for a contrast between two cell types.
    pub condition: Option<String>,
    pub values: Matrix,
}

impl Parameters {
    /// One table for each condition after the first, and one for a contrast between cell types if there is one.
    pub fn fold_changes(&self) -> Vec<FoldChanges> {
        let mut tables = Vec::new();
        if let Some(condition) = self.covariate(CONDITION) {
            let effects: Vec<_> = self.effects.iter().filter(|effect| effect.covariates == [condition]).collect();
            for (level, name) in self.covariates[condition].levels.iter().enumerate().skip(1) {
                let change = |cell_type: usize, at: usize| {
                    let of_type = effects.iter().map(|effect| &effect.coefficients[cell_type]);
                    of_type
                        .map(|coefficients| coefficients.get(at, level) - coefficients.get(at, 0))
                        .fold(0.0, |sum, x| sum + x)
                };
                tables.push(FoldChanges { condition: Some(name.clone()), values: self.by_type(change) });
            }
        }
        if let Some([Ok(reference), Ok(other)]) =
            self.contrast.as_ref().map(|pair| pair.each_ref().map(|name| self.cell_type_index(name)))
        {
            let references: Vec<f64> = self.genes_of(reference).map(|gene| gene.marginal.mean()).collect();
            let change = |cell_type: usize, at: usize| {
                let gene = self.cell_types[cell_type].genes[at];
                if cell_type == other {
                    (gene.marginal.mean() / references[gene.index as usize]).ln() as f32
                } else {
                    0.0
                }
            };
            tables.push(FoldChanges { condition: None, values: self.by_type(change) });
        }
        tables
    }

    /// Genes x terms: the coefficients of an effect in a cell type.
    pub fn log2_effect(&self, effect: &str, cell_type: &str) -> Result<Matrix> {
        ensure!(self.effect(effect)?.smooth.is_none(), "the effect {effect:?} has no levels; read its curves");
        let cell_type = self.cell_type_index(cell_type)?;
        let positions: Vec<_> = (0..self.genes.len()).map(|gene| self.cell_types[cell_type].position(gene)).collect();
        let mut values = self.effect(effect)?.coefficients[cell_type].select_rows(&positions);
        values.values_mut().iter_mut().for_each(|value| *value /= LN_2);
        Ok(values)
    }

    /// Genes x cell types: the standard deviation from which an effect draws new levels, if it has one.
    pub fn log2_spread(&self, effect: &str) -> Result<Option<Matrix>> {
        Ok(self.effect(effect)?.spread.as_ref().map(|spread| self.by_type(|cell_type, at| spread.sd[cell_type][at])))
    }

    /// Genes x cell types, from a natural logarithm for each gene that a type expresses, by its position there.
    fn by_type(&self, value: impl Fn(usize, usize) -> f32) -> Matrix {
        let mut table = Matrix::zeros(self.genes.len(), self.cell_types.len());
        for (index, cell_type) in self.cell_types.iter().enumerate() {
            for (at, gene) in cell_type.genes.iter().enumerate().filter(|(_, gene)| gene.marginal.mu > 0.0) {
                table.column_mut(index)[gene.index as usize] = value(index, at) / LN_2;
            }
        }
        table
    }
}
