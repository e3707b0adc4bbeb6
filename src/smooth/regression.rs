//! A penalised negative binomial regression on the sums of a patch's bins.
//!
//! The penalty is a normal prior on the coefficients. Its scale maximises the marginal likelihood, by the update of
//! Wood and Fasiolo (Biometrics 73:1071, 2017).

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Col, Mat, MatRef, Par, Side};

use super::basis::Basis;
use crate::math::lanes;

/// Functions that would add fewer degrees of freedom than this are left out.
const MIN_DEGREES: f64 = 0.02;
/// The prior variance of the smoothest function, in natural logarithms.
const SCALES: (f64, f64) = (1e-8, 1e4);
const MAX_ROUNDS: usize = 20;

/// Sums over the cells of a bin.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums {
    pub(super) n_cells: f64,
    pub(super) exposure: f64,
    pub(super) exposure_squares: f64,
    pub(super) positives: f64,
    pub(super) count: f64,
    pub(super) count_squares: f64,
    pub(super) count_by_exposure: f64,
}

/// The mean count at an exposure of one.
pub(super) fn mean_rate(bins: &[Sums]) -> f64 {
    bins.iter().map(|bin| bin.count).sum::<f64>() / bins.iter().map(|bin| bin.exposure).sum::<f64>()
}

/// What a gene says at the flat curve, where the functions of a basis are about independent.
pub(super) struct Residuals {
    /// The slope of the log-likelihood in each bin's log rate, and its curvature.
    pub(super) by_bin: Col<f64>,
    weights: Vec<f64>,
    /// The sum of the curvatures, which is that in the coefficient of any function.
    pub(super) information: f64,
}

impl Residuals {
    /// Against the flat curve, on the smoothest functions.
    pub(super) fn score_statistic(&self, basis: &Basis) -> f64 {
        inverse_root(basis.tested.as_ref(), &self.weights, &vec![0.0; basis.n_tested()]).map_or(0.0, |inverse| {
            // The first entry is the constant's.
            (inverse * (basis.tested.transpose() * &self.by_bin)).iter().skip(1).map(|z| z * z).sum()
        })
    }
}

pub(super) struct Regression<'a> {
    basis: &'a Basis,
    bins: &'a [Sums],
    /// For each bin, the mean count at an exposure of one.
    rates: Vec<f64>,
    /// Of single cells, as 1 / theta.
    dispersion: f64,
}

impl<'a> Regression<'a> {
    pub(super) fn flat(basis: &'a Basis, bins: &'a [Sums]) -> Self {
        let mut regression = Self { basis, bins, rates: vec![0.0; bins.len()], dispersion: 0.0 };
        for _ in 0..2 {
            let (mut count, mut exposure) = (0.0, 0.0);
            for (bin, &rate) in bins.iter().zip(&regression.rates) {
                let weight = regression.variance_ratio(bin, rate).recip();
                (count, exposure) = (count + weight * bin.count, exposure + weight * bin.exposure);
            }
            regression.rates.fill(count / exposure);
            regression.update_dispersion(0.0);
        }
        regression
    }

    pub(super) fn residuals(&self) -> Residuals {
        let (by_bin, weights) = self.residuals_and_weights(false);
        Residuals { by_bin, information: weights.iter().sum(), weights }
    }

    /// The variance of a bin's sum over its mean.
    fn variance_ratio(&self, bin: &Sums, rate: f64) -> f64 {
        1.0 + self.dispersion * rate * bin.exposure_squares / bin.exposure
    }

    /// By moments, each bin weighted by what it tells.
    fn update_dispersion(&mut self, edf: f64) {
        let n_cells: f64 = self.bins.iter().map(|bin| bin.n_cells).sum();
        let unfitted = 1.0 - (edf + 1.0) / n_cells;
        let (mut excess, mut per_dispersion) = (0.0, 0.0);
        for (bin, &rate) in self.bins.iter().zip(&self.rates) {
            let (weight, mean_squares) = (self.variance_ratio(bin, rate).powi(-2), rate * rate * bin.exposure_squares);
            excess +=
                weight * (bin.count_squares - 2.0 * rate * bin.count_by_exposure + mean_squares - unfitted * bin.count);
            per_dispersion += weight * unfitted * mean_squares;
        }
        self.dispersion = (excess / per_dispersion).clamp(0.0, 1e3);
    }

    /// For each bin, the slope of the log-likelihood in the log rate, and the observed or expected curvature.
    fn residuals_and_weights(&self, observed: bool) -> (Col<f64>, Vec<f64>) {
        let mut residuals = Col::zeros(self.bins.len());
        let weight = |((bin, &rate), residual): ((&Sums, &f64), &mut f64)| {
            let (mean, shrinkage) = (rate * bin.exposure, self.variance_ratio(bin, rate).recip());
            *residual = (bin.count - mean) * shrinkage;
            mean * shrinkage + if observed { (1.0 - shrinkage) * *residual } else { 0.0 }
        };
        let weights = self.bins.iter().zip(&self.rates).zip(residuals.iter_mut()).map(weight).collect();
        (residuals, weights)
    }

    /// Takes turns at Newton's step, the scale and the dispersion. Returns the coefficients and their degrees of freedom.
    pub(super) fn converge(&mut self, centres: &[f64], variances: &[f64], mut scale: f64) -> Option<(Vec<f64>, f64)> {
        let (mut coefficients, mut edf) = (vec![0.0; self.basis.n_tested()], 0.0);
        for _ in 0..MAX_ROUNDS {
            let (residuals, weights) = self.residuals_and_weights(true);
            let signal = scale * weights.iter().sum::<f64>();
            let n = variances.partition_point(|variance| signal * variance > MIN_DEGREES).max(coefficients.len());
            coefficients.resize(n, 0.0);
            let values = self.basis.values.subcols(0, n);
            let penalties: Vec<_> = variances[..n].iter().map(|variance| (scale * variance).recip()).collect();
            let inverse = inverse_root(values, &weights, &penalties)?;
            let mut slopes = values.transpose() * &residuals;
            (1..n).for_each(|at| slopes[at] -= (coefficients[at] - centres[at]) * penalties[at]);
            let whitened = &inverse * &slopes;
            let step = inverse.transpose() * &whitened;

            // Far from the maximum, a full step overshoots the exponential.
            let changes = values * &step;
            let length = changes.iter().fold(1.0_f64, |most, change| most.max(change / 1.5).max(-change / 3.0)).recip();
            (0..n).for_each(|at| coefficients[at] += length * step[at]);
            for (rate, change) in self.rates.iter_mut().zip(changes.iter()) {
                *rate *= f64::from(lanes::exp((length * change) as f32));
            }

            edf = (1..n).map(|at| 1.0 - inverse.col(at).squared_norm_l2() * penalties[at]).sum();
            let penalty: f64 = (1..n).map(|at| (coefficients[at] - centres[at]).powi(2) / variances[at]).sum();
            let growth = (penalty / (edf * scale).max(f64::MIN_POSITIVE)).clamp(0.1, 10.0);
            let next = (scale * growth).clamp(SCALES.0, SCALES.1);
            if whitened.squared_norm_l2() < 0.1 * (1.0 + edf) && (next / scale).ln().abs() < 0.15 {
                break;
            }
            scale = next;
            self.update_dispersion(edf);
        }
        coefficients.iter().all(|x| x.is_finite()).then_some((coefficients, edf))
    }
}

/// The inverse of the Cholesky factor of the information of some functions, plus their penalties.
fn inverse_root(values: MatRef<'_, f64>, weights: &[f64], penalties: &[f64]) -> Option<Mat<f64>> {
    let n = penalties.len();
    let mut weighted = values.to_owned();
    for function in 0..n {
        weighted.col_as_slice_mut(function).iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight);
    }
    let mut information = Mat::zeros(n, n);
    (0..n).for_each(|at| information[(at, at)] = penalties[at]);
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(information.as_mut(), lower, Accum::Add, values.transpose(), full, &weighted, full, 1.0, Par::Seq);
    let mut inverse = Mat::identity(n, n);
    solve_lower_triangular_in_place(information.llt(Side::Lower).ok()?.L(), inverse.as_mut(), Par::Seq);
    Some(inverse)
}
