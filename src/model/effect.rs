//! Effects on the mean, the covariates that they depend on, and the samples that cells come from.

use serde::{Deserialize, Serialize};

use super::keep;
use crate::Matrix;
use crate::smooth::Smooth;

/// The covariates that fits and edits know. The effect of each has the same name.
pub const CONDITION: &str = "condition";
pub const BATCH: &str = "batch";
pub const DONOR: &str = "donor";
/// The effect of a donor within a condition, when donors are paired.
pub const RESPONSE: &str = "response";
/// The effect of condition that [`Model::with_de`](crate::Model::with_de) plants.
pub const PLANTED: &str = "de";

/// A label of cells other than their type, such as condition, batch or donor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Covariate {
    pub name: String,
    pub levels: Vec<String>,
    /// Of the Dirichlet distribution from which new levels draw their type shares. Without it, all have the same.
    pub concentration: Option<f64>,
}

impl Covariate {
    pub fn new(name: &str, levels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { name: name.into(), levels: levels.into_iter().map(Into::into).collect(), concentration: None }
    }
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

/// Multiplies each gene's mean by exp(the coefficients of the cell's terms, weighted).
///
/// A cell has one term, that of its levels. In a smooth effect its levels choose a spline instead, and its
/// position weighs the terms of that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Effect {
    pub name: String,
    /// Positions among the model's covariates. Each combination of their levels is a term; the last varies fastest.
    pub covariates: Vec<usize>,
    /// For each cell type, its genes x terms.
    pub coefficients: Vec<Matrix>,
    pub spread: Option<Spread>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub smooth: Option<Smooth>,
}

/// How the coefficients of an effect vary from level to level, so that new levels can be drawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spread {
    /// For each cell type, the standard deviation of each of its genes.
    pub sd: Vec<Vec<f32>>,
    /// The correlation of a gene's coefficients between cell types.
    pub shared: f32,
}

impl Spread {
    pub(crate) fn scaled(mut self, factor: f64) -> Self {
        self.sd.iter_mut().flatten().for_each(|sd| *sd *= factor as f32);
        self
    }

    /// That of the sum of two independent effects.
    pub(crate) fn plus(mut self, other: &Self) -> Self {
        let variance = |spread: &Self| spread.sd.iter().flatten().map(|sd| sd * sd).sum::<f32>();
        let weight = variance(other) / (variance(&self) + variance(other)).max(f32::MIN_POSITIVE);
        self.shared += weight * (other.shared - self.shared);
        self.sd.iter_mut().flatten().zip(other.sd.iter().flatten()).for_each(|(sd, other)| *sd = sd.hypot(*other));
        self
    }
}

impl Effect {
    pub fn new(name: &str, covariates: Vec<usize>, coefficients: Vec<Matrix>) -> Self {
        Self { name: name.into(), covariates, coefficients, spread: None, smooth: None }
    }

    /// Keeps these cell types, in this order.
    pub(crate) fn select_types(&mut self, kept: &[usize]) {
        keep(&mut self.coefficients, kept);
        self.spread.iter_mut().for_each(|spread| keep(&mut spread.sd, kept));
        self.smooth.iter_mut().for_each(|smooth| keep(&mut smooth.cell_types, kept));
    }

    /// Keeps these genes of a cell type, by their positions in it. `None` is a new gene, which is not affected.
    pub(crate) fn select_genes(&mut self, cell_type: usize, rows: &[Option<usize>]) {
        fn pick<T: Copy + Default>(all: &mut Vec<T>, rows: &[Option<usize>]) {
            *all = rows.iter().map(|row| row.map_or(T::default(), |row| all[row])).collect();
        }
        self.coefficients[cell_type] = self.coefficients[cell_type].select_rows(rows);
        self.spread.iter_mut().for_each(|spread| pick(&mut spread.sd[cell_type], rows));
        self.smooth.iter_mut().for_each(|smooth| pick(&mut smooth.cell_types[cell_type].curves, rows));
    }

    /// The term of a cell that has these levels of the model's covariates, or its part in a smooth effect.
    pub fn term(&self, covariates: &[Covariate], levels: &[u32]) -> usize {
        self.covariates.iter().fold(0, |term, &at| term * covariates[at].levels.len() + levels[at] as usize)
    }

    /// `None` if a covariate does not exist.
    pub(crate) fn n_terms(&self, covariates: &[Covariate]) -> Option<usize> {
        self.covariates.iter().try_fold(1_usize, |terms, &at| terms.checked_mul(covariates.get(at)?.levels.len()))
    }
}
