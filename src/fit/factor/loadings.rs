//! Loadings, shrunk toward their prediction. Unshrunk noise would be a pattern that only simulated cells have.

use faer::Mat;
use rayon::prelude::*;

use super::MAX_RANK;
use super::covariates::Covariates;
use super::scores::TypeRegression;
use crate::Matrix;
use crate::math::empirical_bayes::{posterior_means, similar_genes};
use crate::math::least_squares::NormalEquations;
use crate::math::products::product;
use crate::model::Gene;

/// Of the widest prior for a loading's distance from its prediction.
const MAX_SPREAD: f32 = 0.64;
/// The variance of that distance, for weighing genes in the prediction.
const TYPICAL_VARIANCE: f32 = 0.003;

/// Genes x factors.
pub(super) fn fit(regression: &TypeRegression, genes: &[Gene], covariates: &Covariates) -> Matrix {
    let TypeRegression { factors, information, scored, variances, sums, .. } = regression;
    if scored.is_empty() {
        let rank = covariates.shared.ncols().min(MAX_RANK / 2);
        return Matrix::from_fn(genes.len(), rank, |gene, factor| covariates.shared[(gene, factor)]);
    }
    let (n_cells, rank) = (factors.nrows() as f32, factors.ncols());
    // Counts reveal only part of a score, which weakens its covariances by the information.
    let slope = |row: usize| information[scored[row]].max(1e-3);
    let observed = Mat::from_fn(scored.len(), rank, |row, factor| sums[(row, factor)] / (n_cells * slope(row)));
    let noise = |row: usize| {
        let variance = variances[row].max(1e-4);
        let explained = sums.get(row, ..rank).squared_norm_l2() / n_cells.powi(2) - variance * rank as f32 / n_cells;
        (variance - explained.max(0.0)).max(0.1 * variance) / (n_cells * slope(row).powi(2))
    };
    let noises: Vec<f32> = (0..scored.len()).map(noise).collect();

    let design = covariates.design.as_ref();
    let scored_design = Mat::from_fn(scored.len(), design.ncols(), |row, column| design[(scored[row], column)]);
    let weights: Vec<f32> = noises.iter().map(|noise| (noise + TYPICAL_VARIANCE).recip()).collect();
    let coefficients = NormalEquations::new(scored_design.as_ref(), &weights, observed.as_ref()).solve();
    let predicted = product(design, coefficients.as_ref());

    let mut loadings = Matrix::from_fn(genes.len(), rank, |gene, factor| predicted[(gene, factor)]);
    let groups = similar_genes((0..scored.len()).collect(), |row| genes[scored[row]].marginal.mean() as f32);
    loadings.values_mut().par_chunks_mut(genes.len()).enumerate().for_each(|(factor, loadings)| {
        for group in &groups {
            let gap = |&row: &usize| (observed[(row, factor)] - loadings[scored[row]], noises[row]);
            let gaps = posterior_means(&group.iter().map(gap).collect::<Vec<_>>(), MAX_SPREAD);
            group.iter().zip(gaps).for_each(|(&row, gap)| loadings[scored[row]] += gap);
        }
    });
    loadings
}
