//! The shapes that many genes of a patch share.
//!
//! Such a shape is spread over many smooth functions, each of which would add its noise to a gene's curve.

use faer::{Col, Mat, Side};

use super::basis::Basis;
use super::prior::{MIN_GENES, TYPICAL_VARIANCE};
use super::regression::Residuals;
use crate::math::noise_edge;

/// Beside the strongest shared shape, the prior variance that is left for the smoothest curve of a gene's own.
const UNSHARED: f64 = 0.1;

/// The same curves, with the shared shapes put first. None if the genes are too few.
pub(super) fn adapt<'a>(basis: &Basis, genes: impl Iterator<Item = &'a Residuals>) -> Option<Basis> {
    let genes: Vec<_> = genes.collect();
    if genes.len() < MIN_GENES {
        return None;
    }
    let n = basis.values.ncols() - 1;
    let mut residuals = Mat::from_fn(basis.values.nrows(), genes.len(), |bin, gene| genes[gene].by_bin[bin]);
    let mut scores = basis.values.subcols(1, n).transpose() * &residuals;
    let (mut noise, mut noise_squares) = (0.0, 0.0);
    for (gene, Residuals { information, .. }) in genes.iter().enumerate() {
        let (signal, squares) = (information * TYPICAL_VARIANCE, scores.col(gene).squared_norm_l2() / information);
        // No single gene may make a shape.
        let weight = signal / (1.0 + signal) / (1.0 + squares / (2 * n) as f64);
        (noise, noise_squares) = (noise + weight, noise_squares + weight * weight);
        let scale = (weight / information).sqrt();
        scores.col_as_slice_mut(gene).iter_mut().chain(residuals.col_as_slice_mut(gene)).for_each(|x| *x *= scale);
    }
    let edge = noise_edge(noise, noise_squares, n);
    let shapes = (&scores * scores.transpose()).self_adjoint_eigen(Side::Lower).ok()?;

    let own = (UNSHARED * (shapes.S()[n - 1] - edge)).max(edge - noise);
    let mut covariance = Mat::zeros(n, n);
    (0..n).for_each(|function| covariance[(function, function)] = own * basis.variances[0][function + 1]);
    for at in (0..n).filter(|&at| shapes.S()[at] > edge) {
        let by_bin = &residuals * (scores.transpose() * shapes.U().col(at)) / shapes.S()[at];
        let shape = smoothed(basis, &by_bin);
        covariance += (shapes.S()[at] - edge) * &shape * shape.transpose();
    }
    basis.with_prior(&covariance)
}

/// The coefficients of a blend of genes' residuals, with the smoothness that makes them most likely.
///
/// Genes vary together from cell to cell, so even a single odd cell leaves a shape that they all share.
fn smoothed(basis: &Basis, residuals: &Col<f64>) -> Col<f64> {
    let (scores, variances) = (basis.values.transpose() * residuals, &basis.variances[0]);
    let squares: f64 = residuals.iter().zip(&basis.shares).map(|(residual, share)| residual * residual / share).sum();
    let unexplained = (squares - scores.squared_norm_l2()).max(0.0);
    let deviance = |signal: f64| {
        let ratios = || (1..scores.nrows()).map(move |at| (at, 1.0 + signal * variances[at]));
        let squares = unexplained + ratios().map(|(at, ratio)| scores[at].powi(2) / ratio).sum::<f64>();
        (residuals.nrows() - 1) as f64 * squares.ln() + ratios().map(|(_, ratio)| ratio.ln()).sum::<f64>()
    };
    let signals = (0..30).map(|power| 2.0_f64.powi(power) - 1.0).map(|signal| (deviance(signal), signal));
    let signal = signals.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |best| best.1);
    Col::from_fn(scores.nrows() - 1, |at| scores[at + 1] * (1.0 - (1.0 + signal * variances[at + 1]).recip()))
}
