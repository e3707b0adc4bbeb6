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
