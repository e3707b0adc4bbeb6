//! What ties the genes of a cell type together: each gene's normal score is loadings · factors + noise.

mod amplitude;
mod draw;
mod population;

use serde::{Deserialize, Serialize};

pub(crate) use draw::{Batch, Scores, Weights};
pub use population::{Component, Population};

use crate::error::ensure;
use crate::{Matrix, Result};

/// The correlation of scores is loadings · loadingsᵀ + diag(residual²), which is valid by construction.
///
/// The default has no members, so every gene is independent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copula {
    /// Ascending positions in the cell type's list of genes. Other genes are independent.
    pub members: Vec<u32>,
    /// Members x factors.
    pub loadings: Matrix,
    /// The standard deviation of each member's own noise.
    pub residual: Vec<f32>,
    /// Members x 2: a shift and a scale for each score, which keep the marginals true under the `population`.
    /// Without columns, scores stay as they are.
    pub calibration: Matrix,
    /// Without one, factors are standard normal and every cell has size one.
    pub population: Option<Population>,
}

impl Copula {
    pub fn rank(&self) -> usize {
        self.loadings.columns()
    }

    fn shift_and_scale(&self, member: usize) -> [f32; 2] {
        if self.calibration.columns() > 0 { [0, 1].map(|at| self.calibration.get(member, at)) } else { [0.0, 1.0] }
    }

    /// The loadings of genes, given by their positions in the type's list. A gene without any gets zeros.
    pub(crate) fn loadings_of(&self, positions: &[Option<usize>]) -> Matrix {
        let rows: Vec<_> = positions.iter().map(|&position| self.member(position?)).collect();
        Matrix::from_fn(rows.len(), self.rank(), |row, factor| {
            rows[row].map_or(0.0, |row| self.loadings.get(row, factor))
        })
    }

    /// The copula of another list of genes, each given by its position in the present list, or new and independent.
    ///
    /// Sizes stay as they are, so an empty list removes all correlation but that through the size.
    pub fn select(&self, positions: &[Option<usize>]) -> Self {
        let kept = (0..).zip(positions).filter_map(|(at, &position)| Some((at, self.member(position?)?)));
        let (members, rows): (Vec<u32>, Vec<usize>) = kept.unzip();
        let select = |matrix: &Matrix| {
            let is_empty = rows.is_empty() || matrix.columns() == 0;
            if is_empty {
                Matrix::default()
            } else {
                matrix.select_rows(&Vec::from_iter(rows.iter().copied().map(Some)))
            }
        };
        Self {
            members,
            loadings: select(&self.loadings),
            residual: rows.iter().map(|&row| self.residual[row]).collect(),
            calibration: select(&self.calibration),
            population: self.population.clone(),
        }
    }

    pub(crate) fn member(&self, position: usize) -> Option<usize> {
        self.members.binary_search(&(position as u32)).ok()
    }

    pub(crate) fn validate(&self, n_genes: usize) -> Result<()> {
        ensure!(
            self.members.is_sorted_by(|a, b| a < b)
                && self.members.last().is_none_or(|&last| (last as usize) < n_genes),
            "the copula's members must be ascending positions among the type's genes"
        );
        ensure!(
            self.loadings.is_sound(self.members.len(), 1.001)
                && self.residual.len() == self.members.len()
                && (!self.members.is_empty() || self.rank() == 0),
            "the copula needs loadings between -1 and 1 and a residual for each member"
        );
        let is_calibrated = self.calibration.columns() == 2 && self.calibration.is_sound(self.members.len(), 5.0);
        ensure!(
            is_calibrated || self.calibration.columns() == 0,
            "the copula's calibration needs a shift and a scale within ±5 for each member"
        );
        if let Some(population) = &self.population {
            population.validate()?;
            ensure!(
                self.members.is_empty() || population.n_factors() == self.rank(),
                "the copula's loadings and its population must have the same factors"
            );
        }
        let mut variances: Vec<f32> = self.residual.iter().map(|residual| residual * residual).collect();
        for factor in 0..self.rank() {
            variances.iter_mut().zip(self.loadings.column(factor)).for_each(|(sum, loading)| *sum += loading * loading);
        }
        ensure!(
            variances.iter().all(|variance| (variance - 1.0).abs() < 0.01),
            "the squares of each gene's loadings and residual must add up to one"
        );
        Ok(())
    }
}
