//! Tests of differential expression between two groups of cells, on sparse counts.
//!
//! ```
//! use scmimic::Control;
//! use scmimic::counts::Csr;
//! use scmimic::differential::{Groups, Test, p_values};
//!
//! let counts = Csr::from_dense(2, [[9, 20], [14, 21], [11, 19], [0, 25], [1, 28], [0, 23]])?;
//! let groups = Groups { is_second: &[false, false, false, true, true, true], donors: &[] };
//! assert!(p_values(counts.rows(), groups, Test::Nb, &Control::default())?[0] < 0.001);
//! # Ok::<(), scmimic::Error>(())
//! ```

mod moments;
mod negative_binomial;
mod pseudobulk;
mod tails;
mod wilcoxon;

use std::ops::Range;

use rayon::prelude::*;
use serde::Deserialize;

use crate::counts::Rows;
use crate::error::ensure;
use crate::{Control, Result};

/// A gene that is seen in fewer cells is not tested.
const MIN_CELLS: f64 = 3.0;

/// All are two-sided. Counts are taken relative to their cell's total.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Test {
    /// The rank-sum test, in its normal approximation with corrections for ties, continuity and skewness.
    Wilcoxon,
    /// Welch's t test on log(CPM + 1) of the non-zero counts, as in scDesign.
    TNonzero,
    /// Likelihood ratios of detection and of the non-zero log(CPM + 1), added up as in MAST.
    Hurdle,
    /// The likelihood ratio of negative binomial models, with one dispersion for both groups.
    Nb,
    /// The z test of two proportions, on whether a count is above zero.
    Proportion,
    /// A moderated t test on the summed counts of each donor, paired if donors are in both groups.
    Pseudobulk,
}

#[derive(Clone, Copy, Debug)]
pub struct Groups<'a> {
    /// For each cell.
    pub is_second: &'a [bool],
    /// A number for each cell's donor. Only [`Test::Pseudobulk`] needs them.
    pub donors: &'a [u32],
}

/// A p-value for each gene, or NaN where there is too little to test.
pub fn p_values(counts: Rows<'_>, groups: Groups<'_>, test: Test, control: &Control) -> Result<Vec<f64>> {
    ensure!(groups.is_second.len() == counts.n_cells(), "each of the {} cells needs a group", counts.n_cells());
    ensure!(
        test != Test::Pseudobulk || groups.donors.len() == counts.n_cells(),
        "the pseudobulk test needs a donor for each cell"
    );
    let n_second = groups.is_second.iter().filter(|&&is_second| is_second).count();
    let n_cells = [counts.n_cells() - n_second, n_second].map(|n| n as f64);
    if n_cells.contains(&0.0) {
        return Ok(vec![f64::NAN; counts.n_genes()]);
    }
    let sizes = counts.iter().map(|(_, counts)| counts.iter().map(|&count| u64::from(count)).sum::<u64>() as f64);
    let cells = Cells { counts, is_second: groups.is_second, sizes: sizes.collect(), n_cells, control };
    control.install(|| match test {
        Test::Wilcoxon => cells.by_genes(|genes| wilcoxon::p_values(&cells, genes)),
        Test::TNonzero => cells.by_genes(|genes| moments::t_nonzero(&cells, genes)),
        Test::Hurdle => cells.by_genes(|genes| moments::hurdle(&cells, genes)),
        Test::Proportion => cells.by_genes(|genes| moments::proportion(&cells, genes)),
        Test::Nb => negative_binomial::p_values(&cells),
        Test::Pseudobulk => pseudobulk::p_values(&cells, groups.donors),
    })
}

struct Cells<'a> {
    counts: Rows<'a>,
    is_second: &'a [bool],
    /// Each cell's total count.
    sizes: Vec<f64>,
    /// In each group.
    n_cells: [f64; 2],
    control: &'a Control,
}

impl Cells<'_> {
    /// Gives each thread a range of genes. A gene meets its cells in one order, however the genes are split.
    fn by_genes(&self, test: impl Fn(Range<usize>) -> Result<Vec<f64>> + Sync) -> Result<Vec<f64>> {
        let (n_genes, n_parts) = (self.counts.n_genes(), rayon::current_num_threads());
        let part = |part: usize| test(part * n_genes / n_parts..(part + 1) * n_genes / n_parts);
        Ok((0..n_parts).into_par_iter().map(part).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Those of a cell's genes that lie in the range, and their counts.
    fn row(&self, cell: usize, range: &Range<usize>) -> Result<(&[u32], &[u32])> {
        self.control.check()?;
        let (genes, counts) = self.counts.row(cell);
        let [start, end] = [range.start, range.end].map(|bound| genes.partition_point(|&gene| (gene as usize) < bound));
        Ok((&genes[start..end], &counts[start..end]))
    }

    fn group(&self, cell: usize) -> usize {
        usize::from(self.is_second[cell])
    }
}
