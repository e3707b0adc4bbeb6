//! One gene's count distribution: Poisson, negative binomial, or either with extra zeros.

mod cumulative;
mod distribution;
mod estimate;
mod exposure;
mod goodness;
mod histogram;
mod likelihood;

use serde::{Deserialize, Serialize};

pub(crate) use cumulative::Cumulatives;
pub use estimate::Status;
pub(crate) use estimate::{FamilyChoice, estimate};
pub(crate) use exposure::Exposures;
pub use goodness::ChiSquare;
pub(crate) use histogram::Histogram;

/// The smallest `theta`. Three positive cells in a million still fit above it.
pub const MIN_THETA: f64 = 1e-6;
/// The largest finite `theta`.
pub const MAX_THETA: f64 = 1e9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Poisson,
    Zip,
    Nb,
    Zinb,
    /// Always zero.
    Zero,
}

/// Zero with probability `pi`, and otherwise negative binomial with mean `mu` and variance mu + mu² / theta.
///
/// ```
/// let marginal = scmimic::Marginal { mu: 4.0, theta: 1.0, pi: 0.5 };
/// assert_eq!(marginal.mean(), 2.0);
/// assert!((marginal.cdf(0) - 0.6).abs() < 1e-12);
/// assert_eq!(marginal.quantile(0.65), 1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Marginal {
    pub mu: f64,
    /// Infinite for the Poisson families.
    pub theta: f64,
    pub pi: f64,
}

impl Marginal {
    pub const ZERO: Self = Self::poisson(0.0);

    pub const fn poisson(mu: f64) -> Self {
        Self { mu, theta: f64::INFINITY, pi: 0.0 }
    }

    pub fn family(&self) -> Family {
        match (self.theta.is_finite(), self.pi > 0.0) {
            _ if self.mu == 0.0 => Family::Zero,
            (false, false) => Family::Poisson,
            (false, true) => Family::Zip,
            (true, false) => Family::Nb,
            (true, true) => Family::Zinb,
        }
    }

    pub fn mean(&self) -> f64 {
        (1.0 - self.pi) * self.mu
    }

    /// The c in variance = mean + c · mean², from dispersion and extra zeros together.
    pub(crate) fn excess_variation(&self) -> f64 {
        (self.theta.recip() + self.pi) / (1.0 - self.pi)
    }

    /// The same gene in a cell that is `factor` times as deep.
    pub fn scaled(self, factor: f64) -> Self {
        Self { mu: self.mu * factor, ..self }
    }

    /// Whether the parameters are in the ranges that the sampler supports.
    pub fn is_valid(&self) -> bool {
        (0.0..=1e15).contains(&self.mu)
            && (self.theta == f64::INFINITY || (MIN_THETA..=MAX_THETA).contains(&self.theta))
            && (0.0..1.0).contains(&self.pi)
    }
}
