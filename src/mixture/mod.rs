//! scDesign's model of a cell type (Li and Li, Bioinformatics 35:i41, 2019): log-normal levels with dropouts.

mod gamma_normal;
mod new_genes;

use std::f64::consts::LN_10;

use serde::{Deserialize, Serialize};

pub(crate) use gamma_normal::PSEUDOCOUNT;
pub use gamma_normal::{GammaNormal, log_expression};
pub use new_genes::NewGenes;

use crate::error::ensure;
use crate::math::normal_tail;
use crate::model::{Gene, Parameters};
use crate::{MAX_THETA, MIN_THETA, Marginal, Result};

/// No library is this large, in log10 counts.
const MAX_LOG: f64 = 19.0;

/// The Normal distribution of a gene's [`log_expression`] in the cells where it does not drop out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expression {
    pub mu: f64,
    pub sigma: f64,
}

/// Takes the place of a cell type's copula and dispersions.
///
/// A gene's [`Marginal`] still gives its expected count, and `pi` is its dropout rate, so edits of either apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mixture {
    /// A row for each of the type's genes.
    pub genes: Vec<Expression>,
    /// The largest log expression.
    pub ceiling: f64,
    /// The coefficient of variation of the cells' dropout rates.
    pub dropout_cv: f64,
    /// The standard deviation of the library sizes, over their mean.
    pub size_cv: f64,
    /// The smallest library size, over their mean.
    pub min_size: f64,
}

impl Mixture {
    /// For a new list of genes, each with its old row. A gene without one gets the spread of its marginal.
    pub(crate) fn select(&self, rows: &[Option<usize>], genes: &[Gene]) -> Self {
        let like = |marginal: Marginal| Expression {
            mu: log_expression(marginal.mu.max(1.0)).min(self.ceiling),
            sigma: marginal.theta.recip().ln_1p().sqrt() / LN_10,
        };
        let select = |(row, gene): (&Option<usize>, &Gene)| row.map_or(like(gene.marginal), |row| self.genes[row]);
        Self { genes: rows.iter().zip(genes).map(select).collect(), ..*self }
    }

    /// The expected level of a gene where it does not drop out.
    pub(crate) fn mean_level(&self, gene: Expression) -> f64 {
        (self.moment(gene, 1.0) - PSEUDOCOUNT).max(0.0)
    }

    /// Turns `genes`, of which only the index, status and `pi` count, into those of a library of this size.
    ///
    /// Each gets the zero-inflated negative binomial that has the mean and variance of its counts.
    pub(crate) fn set_marginals(&self, genes: &mut [Gene], library_size: f64) {
        for (gene, &expression) in genes.iter_mut().zip(&self.genes) {
            let mu = self.mean_level(expression);
            let variance = self.moment(expression, 2.0) - (mu + PSEUDOCOUNT).powi(2);
            let theta = (mu * mu / variance.max(1e-30)).clamp(MIN_THETA, MAX_THETA);
            gene.marginal = Marginal { mu, theta, ..gene.marginal };
        }
        let total: f64 = genes.iter().map(|gene| gene.marginal.mean()).sum();
        if total > 0.0 {
            genes.iter_mut().for_each(|gene| gene.marginal = gene.marginal.scaled(library_size / total));
        }
    }

    /// E[10^(power · y)], with y held between the log expression of zero and the ceiling.
    fn moment(&self, gene: Expression, power: f64) -> f64 {
        let [mu, sigma, low, high] =
            [gene.mu, gene.sigma.max(1e-9), log_expression(0.0), self.ceiling].map(|value| value * power * LN_10);
        let (below, above) = ((low - mu) / sigma, (high - mu) / sigma);
        // As lower tails, which stay accurate when the ceiling cuts off most of the mean.
        let between = normal_tail(sigma - above) - normal_tail(sigma - below);
        low.exp() * normal_tail(-below) + (mu + 0.5 * sigma * sigma).exp() * between + high.exp() * normal_tail(above)
    }

    pub(crate) fn validate(&self, n_genes: usize) -> Result<()> {
        let is_sound = |gene: &Expression| (0.0..=MAX_LOG).contains(&gene.mu) && (0.0..=7.0).contains(&gene.sigma);
        ensure!(
            self.genes.len() == n_genes && self.genes.iter().all(is_sound),
            "the mixture needs a mu from 0 to {MAX_LOG} and a sigma from 0 to 7 for each gene"
        );
        ensure!(
            (0.3..=MAX_LOG).contains(&self.ceiling)
                && (0.0..=1.0).contains(&self.dropout_cv)
                && (0.0..=1e5).contains(&self.size_cv)
                && (1e-19..=1.0).contains(&self.min_size),
            "the mixture's ceiling, or its spread of dropout rates or library sizes, is out of range"
        );
        Ok(())
    }
}

impl Parameters {
    pub(crate) fn has_mixture(&self) -> bool {
        self.cell_types.iter().any(|cell_type| cell_type.mixture.is_some())
    }

    /// The log expression of every gene in one cell type. `None` for genes that are always zero, or without a mixture.
    pub fn expression_of(&self, cell_type: usize) -> impl Iterator<Item = Option<Expression>> {
        let cell_type = &self.cell_types[cell_type];
        (0..self.genes.len()).map(|gene| Some(cell_type.mixture.as_ref()?.genes[cell_type.position(gene)?]))
    }
}
