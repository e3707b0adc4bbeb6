//! One gene's curve in one patch: a negative binomial regression on the sums of its bins.
//!
//! The penalty is a normal prior on the coefficients. Its scale maximises the marginal likelihood, by the update of
//! Wood and Fasiolo (Biometrics 73:1071, 2017).

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Col, Mat, Par, Side};

use super::basis::Basis;
use super::patch::value;
use super::positions::MIN_CELLS;
use super::{Curve, CurveStatus};
use crate::math::lanes;

/// In log marginal likelihood: what a curve must gain to pay for its scale, as in Akaike's criterion.
const MIN_GAIN: f32 = 1.0;
/// Functions that would add fewer degrees of freedom than this are left out.
const MIN_DEGREES: f64 = 0.02;
/// The prior variance of the smoothest function, in natural logarithms.
const SCALES: (f64, f64) = (1e-8, 1e4);
const MAX_ROUNDS: usize = 20;
/// In natural logarithms: how far a curve may go below its mean, and above the highest bin that has cells.
const MAX_FALL: f32 = 9.0;
const MAX_OVERSHOOT: f32 = 1.0;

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

/// Also returns the spline's coefficients, unless it is flat. They leave the gene's expected total as it is.
pub(super) fn fit(basis: &Basis, bins: &[Sums]) -> (Curve, Option<Vec<f32>>) {
    if basis.n_tested < 2 || bins.iter().map(|bin| bin.positives).sum::<f64>() < MIN_CELLS as f64 {
        return (Curve::default(), None);
    }
    let mut regression = Regression::flat(basis, bins);
    let (residuals, weights) = regression.residuals_and_weights(false);
    let scores = basis.values.transpose() * &residuals;
    let information = weights.iter().sum();
    let statistic = regression.inverse_root(&weights, basis.n_tested, f64::INFINITY).map_or(0.0, |inverse| {
        // The first entry is the constant's.
        (inverse * scores.subrows(0, basis.n_tested)).iter().skip(1).map(|z| z * z).sum()
    });
    let degrees = basis.n_tested as u32 - 1;
    let flat = Curve { status: CurveStatus::Flat, statistic: statistic as f32, degrees, edf: 0.0 };
    match first_scale(basis, &scores, information).and_then(|scale| regression.converge(scale)) {
        Some((coefficients, edf)) => {
            (Curve { status: CurveStatus::Varies, edf: edf as f32, ..flat }, Some(spline(basis, bins, &coefficients)))
        }
        None => (flat, None),
    }
}

/// The best scale if the scores at the flat curve were independent, or `None` if no scale gains enough.
fn first_scale(basis: &Basis, scores: &Col<f64>, information: f64) -> Option<f64> {
    let functions: Vec<[f32; 2]> = (scores.iter().zip(&basis.variances).skip(1))
        .map(|(score, variance)| [(score * score / information) as f32, *variance as f32])
        .collect();
    let gain = |signal: f32| {
        let term = |&[z_squared, variance]: &[f32; 2]| {
            let ratio = 1.0 + signal * variance;
            0.5 * (z_squared - z_squared / ratio - lanes::ln(ratio))
        };
        (functions.iter().map(term).sum::<f32>(), signal)
    };
    let (gain, signal) = (0..12).map(|step| gain(3_f32.powi(step))).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (gain > MIN_GAIN).then(|| (f64::from(signal) / information).clamp(SCALES.0, SCALES.1))
}

struct Regression<'a> {
    basis: &'a Basis,
    bins: &'a [Sums],
    /// For each bin, the mean count at an exposure of one.
    rates: Vec<f64>,
    /// Of single cells, as 1 / theta.
    dispersion: f64,
}

impl<'a> Regression<'a> {
    fn flat(basis: &'a Basis, bins: &'a [Sums]) -> Self {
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

    /// The inverse of the Cholesky factor of the penalised information of the first `n` functions.
    fn inverse_root(&self, weights: &[f64], n: usize, scale: f64) -> Option<Mat<f64>> {
        let values = self.basis.values.subcols(0, n);
        let mut weighted = values.to_owned();
        for function in 0..n {
            weighted.col_as_slice_mut(function).iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight);
        }
        let mut information = Mat::zeros(n, n);
        (0..n).for_each(|at| information[(at, at)] = (scale * self.basis.variances[at]).recip());
        let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        matmul(information.as_mut(), lower, Accum::Add, values.transpose(), full, &weighted, full, 1.0, Par::Seq);
        let mut inverse = Mat::identity(n, n);
        solve_lower_triangular_in_place(information.llt(Side::Lower).ok()?.L(), inverse.as_mut(), Par::Seq);
        Some(inverse)
    }

    /// Takes turns at Newton's step, the scale and the dispersion. Returns the coefficients and their degrees of freedom.
    fn converge(&mut self, mut scale: f64) -> Option<(Col<f64>, f64)> {
        let (variances, mut coefficients, mut edf) = (&self.basis.variances, Col::<f64>::zeros(2), 0.0);
        for _ in 0..MAX_ROUNDS {
            let (residuals, weights) = self.residuals_and_weights(true);
            let signal = scale * weights.iter().sum::<f64>();
            let n = variances.partition_point(|variance| signal * variance > MIN_DEGREES).max(coefficients.nrows());
            coefficients.resize_with(n, |_| 0.0);
            let values = self.basis.values.subcols(0, n);
            let inverse = self.inverse_root(&weights, n, scale)?;
            let mut slopes = values.transpose() * &residuals;
            (1..n).for_each(|at| slopes[at] -= coefficients[at] / (scale * variances[at]));
            let whitened = &inverse * &slopes;
            let step = inverse.transpose() * &whitened;

            // Far from the maximum, a full step overshoots the exponential.
            let changes = values * &step;
            let length = changes.iter().fold(1.0_f64, |most, change| most.max(change / 1.5).max(-change / 3.0)).recip();
            (0..n).for_each(|at| coefficients[at] += length * step[at]);
            for (rate, change) in self.rates.iter_mut().zip(changes.iter()) {
                *rate *= f64::from(lanes::exp((length * change) as f32));
            }

            edf = (1..n).map(|at| 1.0 - inverse.col(at).squared_norm_l2() / (scale * variances[at])).sum();
            let roughness: f64 = (1..n).map(|at| coefficients[at].powi(2) / variances[at]).sum();
            let growth = (roughness / (edf * scale).max(f64::MIN_POSITIVE)).clamp(0.1, 10.0);
            let next = (scale * growth).clamp(SCALES.0, SCALES.1);
            if whitened.squared_norm_l2() < 0.1 * (1.0 + edf) && (next / scale).ln().abs() < 0.15 {
                break;
            }
            scale = next;
            self.update_dispersion(edf);
        }
        coefficients.is_all_finite().then_some((coefficients, edf))
    }
}

/// A spline lies between its coefficients, so bounding them bounds the mean where there were no cells.
fn spline(basis: &Basis, bins: &[Sums], coefficients: &Col<f64>) -> Vec<f32> {
    let terms = basis.splines.subcols(0, coefficients.nrows()) * coefficients;
    let mut spline: Vec<f32> = terms.iter().map(|&term| term as f32).collect();
    let highest = basis.stencils.iter().map(|stencil| value(stencil, &spline)).fold(f32::MIN, f32::max);
    spline.iter_mut().for_each(|term| *term = (*term - highest).clamp(-2.0 * MAX_FALL, MAX_OVERSHOOT));
    let expected = |(stencil, bin): (_, &Sums)| bin.exposure * f64::from(lanes::exp(value(stencil, &spline)));
    let mean =
        basis.stencils.iter().zip(bins).map(expected).sum::<f64>() / bins.iter().map(|bin| bin.exposure).sum::<f64>();
    let log_mean = mean.ln() as f32;
    spline.iter().map(|term| (term - log_mean).clamp(-MAX_FALL, MAX_FALL)).collect()
}
