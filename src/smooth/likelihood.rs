//! The full log-likelihood of a gene, by which fits on different positions are compared.

use multiversion::multiversion;

use crate::Marginal;
use crate::counts::Column;
use crate::math::lanes;
use crate::math::rising::log_rising;

pub(crate) fn log_likelihood(marginal: Marginal, column: &Column, exposures: &[f32]) -> f64 {
    let Marginal { mu, theta, pi } = marginal;
    let of_count = |count: u32| log_rising(theta, 0, count) - libm::lgamma(f64::from(count) + 1.0);
    let mut of_small_counts = [None; 64];
    // All cells are first taken as zeros, which is quick; the others then trade that term for their own.
    let positive = |&[cell, count]: &[u32; 2]| {
        let mean = mu as f32 * exposures[cell as usize];
        let exponent = zero_exponent(mean, theta.recip() as f32);
        let own = match of_small_counts.get_mut(count as usize) {
            Some(known) => *known.get_or_insert_with(|| of_count(count)),
            None => of_count(count),
        };
        let inflation =
            if pi > 0.0 { (-pi).ln_1p() - f64::from(exponent + log_zero(exponent, pi as f32)) } else { 0.0 };
        own + f64::from(count) * (f64::from(lanes::ln(mean)) - f64::from(exponent) / theta) + inflation
    };
    as_zeros(marginal, exposures) + column.iter().map(positive).sum::<f64>()
}

#[multiversion(targets = "simd")]
fn as_zeros(marginal: Marginal, exposures: &[f32]) -> f64 {
    let (mu, dispersion, pi) = (marginal.mu as f32, marginal.theta.recip() as f32, marginal.pi as f32);
    if pi > 0.0 {
        lanes::sum_of(exposures, |exposure| log_zero(zero_exponent(mu * exposure, dispersion), pi))
    } else {
        -lanes::sum_of(exposures, |exposure| zero_exponent(mu * exposure, dispersion))
    }
}

/// -ln P(0) without extra zeros.
#[inline(always)]
fn zero_exponent(mean: f32, dispersion: f32) -> f32 {
    mean * lanes::ln_1p_ratio(mean * dispersion)
}

#[inline(always)]
fn log_zero(exponent: f32, pi: f32) -> f32 {
    lanes::ln(pi + (1.0 - pi) * lanes::exp(-exponent))
}
