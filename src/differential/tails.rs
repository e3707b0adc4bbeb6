//! Two-sided p-values.

use statrs::function::beta::checked_beta_reg;

use crate::math::normal_tail;

/// Beyond this, the continued fraction of the beta function is slow to converge and no longer needed.
const MANY_DEGREES: f64 = 2_000.0;

/// Of chi-square with one degree of freedom, which is a squared normal score.
pub(super) fn chi_square(statistic: f64) -> f64 {
    2.0 * normal_tail(statistic.abs().sqrt())
}

/// Of a standard score in the tail that a positive skewness makes long, by the deviance of a Poisson count with that
/// skewness. The short tail is taken as normal, which errs on the safe side.
pub(super) fn skewed(score: f64, skewness: f64) -> f64 {
    let excess = score * skewness;
    let shrinkage =
        if excess > 1e-6 { 2.0 * ((1.0 + excess) * excess.ln_1p() - excess) / (excess * excess) } else { 1.0 };
    chi_square(score * score * shrinkage)
}

pub(super) fn student(t_squared: f64, degrees: f64) -> f64 {
    if degrees > MANY_DEGREES {
        return chi_square(t_as_chi_square(t_squared, degrees));
    }
    checked_beta_reg(0.5 * degrees, 0.5, degrees / (degrees + t_squared)).unwrap_or(f64::NAN)
}

/// The Gaussian likelihood ratio with Bartlett's correction, which has nearly the same p-value as t.
pub(super) fn t_as_chi_square(t_squared: f64, degrees: f64) -> f64 {
    (degrees - 0.5) * (t_squared / degrees).ln_1p()
}
