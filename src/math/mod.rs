//! Numerical building blocks.

pub(crate) mod empirical_bayes;
pub(crate) mod gamma_quantile;
pub(crate) mod lanes;
pub(crate) mod least_squares;
mod matrix;
pub(crate) mod moments;
pub(crate) mod panels;
pub(crate) mod products;
pub(crate) mod rising;
pub(crate) mod root;
pub(crate) mod simd;
pub(crate) mod triangle;

pub use matrix::Matrix;

/// P(Z > z) of a standard normal, accurate far into the tail.
pub(crate) fn normal_tail(z: f64) -> f64 {
    0.5 * libm::erfc(z * std::f64::consts::FRAC_1_SQRT_2)
}

/// Marchenko and Pastur's edge: the largest sum of squares along any of `n` dimensions that noise alone reaches.
///
/// The noise is that of many genes, given by the sum of their variances and the sum of the squares of those.
pub(crate) fn noise_edge(total: f64, squares: f64, n: usize) -> f64 {
    (total.sqrt() + (n as f64 * squares / total).sqrt()).powi(2)
}
