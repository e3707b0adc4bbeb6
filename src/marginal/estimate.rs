//! Maximum likelihood for the four families, and scDesign2's tests between them.

use serde::{Deserialize, Serialize};

use super::likelihood::Likelihood;
use super::{Family, Histogram, MAX_THETA, MIN_THETA, Marginal};
use crate::math::root::falling_root;

/// Of -ln(1 - pi). At the lower end there is no inflation; at the upper, one cell in 1e8 can be positive.
const INFLATION_RANGE: (f64, f64) = (1e-9, 18.0);
/// Newton's last step is this short, which leaves an error of about its square.
const TOLERANCE: f64 = 1e-4;

/// Where a gene's parameters come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Converged,
    /// The likelihood still rose at the limit of theta.
    Boundary,
    /// The search ran out of steps. The parameters are its last, finite ones.
    Stalled,
    /// Seen in too few of the type's cells to be fitted on them.
    TooRare,
    /// Set by an edit.
    Edited,
}

/// Which families may be chosen.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FamilyChoice {
    dispersed: bool,
    /// The gain in log-likelihood that zero inflation must beat.
    inflation_cost: f64,
}

impl FamilyChoice {
    /// Zero inflation is tested at `test_level` unless a family is forced.
    pub(crate) fn new(forced: Option<Family>, test_level: f64) -> Self {
        let inflation_cost = match forced {
            None => statrs::function::erf::erfc_inv(test_level).powi(2),
            Some(Family::Zip | Family::Zinb) => 0.0,
            Some(_) => f64::INFINITY,
        };
        Self { dispersed: matches!(forced, None | Some(Family::Nb | Family::Zinb)), inflation_cost }
    }
}

/// Fits a gene that has at least one positive count. A gene that is not overdispersed gets a Poisson family.
pub(crate) fn estimate(histogram: &Histogram, choice: FamilyChoice) -> (Marginal, Status) {
    let likelihood = Likelihood::new(histogram);
    let (theta, status) = if choice.dispersed && is_overdispersed(histogram) {
        plain_theta(histogram, &likelihood)
    } else {
        (f64::INFINITY, Status::Converged)
    };
    if choice.inflation_cost.is_finite() && wants_inflation(histogram, &likelihood, theta) {
        let (inflated_theta, inflation, status) = inflated(histogram, &likelihood, theta);
        if likelihood.value(inflated_theta, inflation) - likelihood.value(theta, 0.0) > choice.inflation_cost {
            return (likelihood.marginal(inflated_theta, inflation), status);
        }
    }
    (likelihood.marginal(theta, 0.0), status)
}

/// With equal exposures: whether the sample variance exceeds the mean.
fn is_overdispersed(histogram: &Histogram) -> bool {
    let (mean, n_cells) = (histogram.mean(), histogram.total(|bin| bin.n_cells));
    let pearson = histogram.total(|bin| bin.deviations(mean) / (mean * bin.exposure));
    // The margin keeps rounding from deciding for a gene with a single count, whose variance is its mean.
    n_cells > 1.0 && pearson > (n_cells - 1.0) * (1.0 + 1e-10)
}

fn wants_inflation(histogram: &Histogram, likelihood: &Likelihood<'_>, theta: f64) -> bool {
    histogram.bins.iter().any(|bin| bin.positives < bin.n_cells) && likelihood.slopes(theta, INFLATION_RANGE.0).b > 0.0
}

fn plain_theta(histogram: &Histogram, likelihood: &Likelihood<'_>) -> (f64, Status) {
    let mean = histogram.mean();
    // This is also the slope of the likelihood in 1 / theta at the Poisson limit.
    let excess = histogram.total(|bin| bin.deviations(mean) - bin.sum);
    if excess <= 0.0 {
        return (MAX_THETA, Status::Boundary);
    }
    let by_moments = histogram.total(|bin| bin.n_cells * (mean * bin.exposure).powi(2)) / excess;
    best_theta(likelihood, by_moments, |theta| {
        let slopes = likelihood.slopes(theta, 0.0);
        (slopes.t, slopes.tt)
    })
}

/// Maximises over theta the likelihood that is already maximised over the inflation.
fn inflated(histogram: &Histogram, likelihood: &Likelihood<'_>, plain_theta: f64) -> (f64, f64, Status) {
    let all_zeros_extra = (histogram.total(|bin| bin.n_cells) / histogram.total(|bin| bin.positives)).ln();
    let mut inflation = 0.5 * all_zeros_extra;
    let mut profile = |theta: f64| {
        let mut slopes = Default::default();
        let mut evaluated = inflation;
        let slope_in_inflation = |at: f64| {
            (slopes, evaluated) = (likelihood.slopes(theta, at), at);
            (slopes.b, slopes.bb)
        };
        inflation = falling_root(slope_in_inflation, inflation, INFLATION_RANGE, 1e-7).0;
        let interior = inflation > INFLATION_RANGE.0 && slopes.bb < 0.0;
        let curvature = if interior { slopes.tt - slopes.bt * slopes.bt / slopes.bb } else { slopes.tt };
        (inflation, slopes.t + slopes.bt * (inflation - evaluated), curvature)
    };
    let (theta, status) = if plain_theta.is_finite() {
        best_theta(likelihood, 2.0 * plain_theta, |theta| {
            let (_, slope, curvature) = profile(theta);
            (slope, curvature)
        })
    } else {
        (plain_theta, Status::Converged)
    };
    (theta, profile(theta).0, status)
}

/// `slopes` gives the first two derivatives in ln theta, without those of the gamma functions.
fn best_theta(likelihood: &Likelihood<'_>, start: f64, mut slopes: impl FnMut(f64) -> (f64, f64)) -> (f64, Status) {
    let range = (MIN_THETA.ln(), MAX_THETA.ln());
    let with_gamma_functions = |log_theta: f64| {
        let theta = log_theta.exp();
        let (rising, rest) = (likelihood.rising_slopes(theta), slopes(theta));
        let (slope, curvature) = (rising.0 + rest.0, rising.1 + rest.1);
        // Toward the Poisson limit the slope fades as 1 / theta and Newton would creep: jump instead.
        if slope > 0.0 && slope < 1e-5 && theta > 1e3 { (slope, 0.0) } else { (slope, curvature) }
    };
    let (log_theta, converged) = falling_root(with_gamma_functions, start.ln(), range, TOLERANCE);
    let status = match converged {
        false => Status::Stalled,
        true if log_theta <= range.0 || log_theta >= range.1 => Status::Boundary,
        true => Status::Converged,
    };
    (log_theta.exp().clamp(MIN_THETA, MAX_THETA), status)
}
