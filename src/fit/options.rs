//! What a fit can be told.

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Family, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// Marginals with library sizes, and a few factors that tie all genes together. Types borrow from each other.
    #[default]
    Factor,
    /// Marginals without library sizes, and the sample correlation of the commonly seen genes.
    Scdesign2,
    /// A Gamma-Normal mixture for each gene, and reads from one multinomial.
    Scdesign,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FitOptions {
    pub method: Method,
    pub seed: u64,
    /// One family for all genes, in place of the tests. Genes that are not overdispersed keep an infinite theta.
    pub family: Option<Family>,
    /// The level of the likelihood ratio test for zero inflation.
    pub test_level: f64,
    /// Without a copula the genes are independent, given the size of the cell.
    pub copula: bool,
    /// scDesign2 only: randomise the distributional transform. Otherwise it takes the midpoints.
    pub jitter: bool,
    /// scDesign2 only: genes with a smaller share of zeros join the copula.
    pub zero_cutoff: f64,
    /// scDesign2 only: other genes need this many positive cells, or stay zero.
    pub min_cells: u32,
    /// Beyond this many non-zero counts, all but sizes and means is fitted on a sample of the cells.
    pub max_nonzeros: u64,
    /// The pilot's mean reads per cell and its sequencing saturation, with which studies turn reads into UMIs.
    pub reads_per_cell: Option<f64>,
    pub saturation: Option<f64>,
}

impl Default for FitOptions {
    fn default() -> Self {
        Self {
            method: Method::default(),
            seed: 0,
            family: None,
            test_level: 0.05,
            copula: true,
            jitter: true,
            zero_cutoff: 0.8,
            min_cells: 3,
            max_nonzeros: 50_000_000,
            reads_per_cell: None,
            saturation: None,
        }
    }
}

impl FitOptions {
    pub(crate) fn validate(&self) -> Result<()> {
        ensure!(self.family != Some(Family::Zero), "family must be poisson, zip, nb or zinb, not zero");
        ensure!(
            self.test_level > 0.0 && self.test_level < 1.0,
            "test_level must lie between 0 and 1, not {}",
            self.test_level
        );
        ensure!((0.0..=1.0).contains(&self.zero_cutoff), "zero_cutoff must lie from 0 to 1, not {}", self.zero_cutoff);
        ensure!(self.min_cells > 0, "min_cells must be at least 1");
        ensure!(self.max_nonzeros > 0, "max_nonzeros must be at least 1");
        self.validate_sequencing()
    }
}
