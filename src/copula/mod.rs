//! What ties the genes of a cell type together: each gene's normal score is loadings · factors + noise.

mod draw;

use serde::{Deserialize, Serialize};

pub(crate) use draw::Scores;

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
}

impl Copula {
    pub fn rank(&self) -> usize {
        self.loadings.columns()
    }

    /// The loadings of genes, given by their positions in the type's list. A gene without any gets zeros.
    pub(crate) fn loadings_of(&self, positions: &[Option<usize>]) -> Matrix {
        let rows: Vec<_> = positions.iter().map(|&position| self.member(position?)).collect();
        self.loadings.select_rows(&rows)
    }

    /// The copula of another list of genes, given by their old positions. New genes are independent.
    pub(crate) fn select(&self, positions: &[Option<usize>]) -> Self {
        let kept = (0..).zip(positions).filter_map(|(new, &old)| Some((new, self.member(old?)?)));
        let (members, rows): (Vec<u32>, Vec<usize>) = kept.unzip();
        if members.is_empty() {
            return Self::default();
        }
        let residual = rows.iter().map(|&row| self.residual[row]).collect();
        Self { members, loadings: self.loadings.select_rows(&rows.into_iter().map(Some).collect::<Vec<_>>()), residual }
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
