//! Means, variances, zeros and Pearson's correlation.

use crate::counts::Rows;
use crate::error::ensure;
use crate::{Matrix, Result};

/// A value for each gene, or for each cell.
#[derive(Clone, Debug, PartialEq)]
pub struct Moments {
    pub gene_mean: Vec<f64>,
    /// With n - 1 as the divisor.
    pub gene_variance: Vec<f64>,
    pub gene_zeros: Vec<f64>,
    pub cell_zeros: Vec<f64>,
    pub library_size: Vec<f64>,
}

impl Moments {
    pub fn new(rows: Rows<'_>) -> Result<Self> {
        ensure!(rows.n_cells() > 1, "a variance needs at least two cells");
        // Integer sums are exact, so a constant gene has a variance of exactly zero.
        let mut sums = vec![[0_u128; 3]; rows.n_genes()];
        for (&gene, &count) in rows.iter().flat_map(|(genes, counts)| genes.iter().zip(counts)) {
            let [cells, total, squares] = &mut sums[gene as usize];
            *cells += 1;
            *total += u128::from(count);
            *squares += u128::from(u64::from(count).pow(2));
        }
        let n = rows.n_cells() as u128;
        let ratio = |numerator: u128, denominator: u128| numerator as f64 / denominator as f64;
        Ok(Self {
            gene_mean: sums.iter().map(|&[_, total, _]| ratio(total, n)).collect(),
            gene_variance: sums
                .iter()
                .map(|&[_, total, squares]| ratio(n * squares - total * total, n * (n - 1)))
                .collect(),
            gene_zeros: sums.iter().map(|&[cells, ..]| ratio(n - cells, n)).collect(),
            cell_zeros: rows.iter().map(|(genes, _)| 1.0 - genes.len() as f64 / rows.n_genes() as f64).collect(),
            library_size: rows.iter().map(|(_, counts)| counts.iter().copied().map(f64::from).sum()).collect(),
        })
    }
}

/// Genes x genes: Pearson's correlation of the counts. A constant gene has zero throughout.
pub fn pearson(rows: Rows<'_>) -> Result<Matrix> {
    super::ensure_room_for_pairs(rows)?;
    let Moments { gene_mean, gene_variance, .. } = Moments::new(rows)?;
    let scale_of =
        |&variance: &f64| if variance > 0.0 { (variance * (rows.n_cells() - 1) as f64).powf(-0.5) } else { 0.0 };
    let scales: Vec<f64> = gene_variance.iter().map(scale_of).collect();
    let standardised = |gene: usize, count: u32| ((f64::from(count) - gene_mean[gene]) * scales[gene]) as f32;
    let mut scores = Matrix::from_fn(rows.n_genes(), rows.n_cells(), |gene, _| standardised(gene, 0));
    for (cell, (genes, counts)) in rows.iter().enumerate() {
        for (&gene, &count) in genes.iter().zip(counts) {
            scores.column_mut(cell)[gene as usize] = standardised(gene as usize, count);
        }
    }
    Ok(scores.row_products())
}
