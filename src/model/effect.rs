//! Effects on the mean, the covariates that they depend on, and the samples that cells come from.

use serde::{Deserialize, Serialize};

use crate::Matrix;

/// A label of cells other than their type, such as condition, batch or donor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Covariate {
    pub name: String,
    pub levels: Vec<String>,
}

/// Cells that share a level of every covariate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    /// One for each of the model's covariates.
    pub levels: Vec<u32>,
    /// Its share of all cells.
    pub share: f64,
    /// The share of each cell type in it.
    pub composition: Vec<f64>,
}

/// Multiplies each gene's mean by exp(coefficient of the cell's term).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Effect {
    pub name: String,
    /// Positions among the model's covariates. Each combination of their levels is a term; the last varies fastest.
    pub covariates: Vec<usize>,
    /// For each cell type, its genes x terms.
    pub coefficients: Vec<Matrix>,
}

impl Effect {
    /// The term of a cell that has these levels of the model's covariates.
    pub fn term(&self, covariates: &[Covariate], levels: &[u32]) -> usize {
        self.covariates.iter().fold(0, |term, &at| term * covariates[at].levels.len() + levels[at] as usize)
    }

    /// `None` if a covariate does not exist.
    pub(super) fn n_terms(&self, covariates: &[Covariate]) -> Option<usize> {
        self.covariates.iter().try_fold(1_usize, |terms, &at| terms.checked_mul(covariates.get(at)?.levels.len()))
    }
}
