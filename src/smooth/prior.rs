//! What the curves of a patch are like, learned from many genes: their expected shape, size and roughness.
//!
//! Thousands of genes follow a trajectory too weakly to prove it alone. Were they left flat, the trend that they
//! make together would be lost.

use faer::{Mat, RowRef};
use multiversion::multiversion;
use rayon::prelude::*;

use super::basis::{Basis, ROUGHNESSES};
use super::regression::Residuals;
use super::shapes;
use crate::math::empirical_bayes::posteriors;
use crate::math::lanes;
use crate::math::least_squares::NormalEquations;

/// The prior variances of the smoothest function around its prediction, in natural logarithms.
const SCALES: [f32; 12] = [0.0, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0];
const N_KINDS: usize = SCALES.len() * ROUGHNESSES.len();
/// This kind ignores the prediction. The other roughness has one of scale zero that follows it.
const FLAT: usize = 0;
/// A gene may be unlike all those that the prior was learned from.
const MIN_SHARE: f32 = 1e-4;
/// With fewer genes, a prediction would fit their noise.
pub(super) const MIN_GENES: usize = 200;
/// Of a coefficient around its prediction, for weighing the genes.
pub(super) const TYPICAL_VARIANCE: f64 = 0.02;

/// A value for each kind of curve: a roughness and a scale, which varies fastest.
type ByKind = [f32; N_KINDS];

struct Evidence {
    /// For each function, the slope of the log-likelihood.
    scores: Vec<f64>,
    information: f64,
}

impl Evidence {
    fn new(basis: &Basis, residuals: &Residuals) -> Self {
        let scores = (basis.values.transpose() * &residuals.by_bin).iter().copied().collect();
        Self { scores, information: residuals.information }
    }
}

/// Of each kind in log marginal likelihood, over the flat curve.
#[multiversion(targets = "simd")]
fn gains(basis: &Basis, evidence: &Evidence, predicted: &[f64]) -> ByKind {
    let Evidence { scores, information } = evidence;
    let mut gains = [0.0; N_KINDS];
    for function in 1..scores.len() {
        let z_squared = |centre: f64| ((scores[function] - information * centre).powi(2) / information) as f32;
        let (at_flat, at_predicted) = (z_squared(0.0), z_squared(predicted[function]));
        let ratios = signals(basis, function, *information).map(|signal| 1.0 + signal);
        for kind in 0..N_KINDS {
            gains[kind] += 0.5 * (at_flat - at_predicted / ratios[kind] - lanes::ln(ratios[kind]));
        }
    }
    gains[FLAT] = 0.0;
    gains
}

/// The prior variance of a function's coefficient, over the variance of its estimate.
#[inline(always)]
fn signals(basis: &Basis, function: usize, information: f64) -> ByKind {
    let per_scale = basis.variances.each_ref().map(|variances| (information * variances[function]) as f32);
    std::array::from_fn(|kind| SCALES[kind % SCALES.len()] * per_scale[kind / SCALES.len()])
}

pub(super) struct Prior {
    /// With the shapes that the genes share first.
    pub(super) basis: Basis,
    /// Hints x the first functions: how they predict the coefficients.
    slopes: Mat<f32>,
    /// Of the genes that have each kind of curve.
    shares: ByKind,
}

pub(super) struct Posterior {
    /// Their expectations after one step from the flat curve, which is enough only if the curve is gentle.
    pub(super) coefficients: Vec<f64>,
    pub(super) edf: f64,
    /// The coefficients that the hints alone would give.
    pub(super) predicted: Vec<f64>,
    /// Of the most probable kind.
    pub(super) roughness: usize,
    pub(super) scale: f64,
    pub(super) gain: f32,
}

impl Prior {
    /// From some genes with their hints. Without any, all kinds are equally likely.
    pub(super) fn new(basis: &Basis, genes: &[(RowRef<'_, f32>, Residuals)]) -> Self {
        let basis = shapes::adapt(basis, genes.iter().map(|gene| &gene.1)).unwrap_or_else(|| basis.clone());
        let genes: Vec<_> = genes.par_iter().map(|(hints, gene)| (*hints, Evidence::new(&basis, gene))).collect();
        let mut prior = Self { basis, slopes: Mat::new(), shares: [1.0; N_KINDS] };
        let basis = &prior.basis;
        if genes.len() >= MIN_GENES {
            let design = Mat::from_fn(genes.len(), genes[0].0.ncols(), |gene, hint| genes[gene].0[hint]);
            let estimates = Mat::from_fn(genes.len(), basis.n_tested(), |gene, function| {
                if function > 0 { (genes[gene].1.scores[function] / genes[gene].1.information) as f32 } else { 0.0 }
            });
            let weights: Vec<_> =
                genes.iter().map(|gene| (gene.1.information.recip() + TYPICAL_VARIANCE).recip() as f32).collect();
            prior.slopes = NormalEquations::new(design.as_ref(), &weights, estimates.as_ref()).solve();
        }
        let mut gains: Vec<_> =
            genes.iter().map(|(hints, evidence)| gains(basis, evidence, &prior.predict(*hints))).collect();
        posteriors(&mut gains, &mut prior.shares, 100);
        prior.shares = prior.shares.map(|share| share.max(MIN_SHARE));
        prior
    }

    fn predict(&self, hints: RowRef<'_, f32>) -> Vec<f64> {
        let mut predicted = vec![0.0; self.basis.values.ncols()];
        for (predicted, slopes) in predicted.iter_mut().zip(self.slopes.col_iter()) {
            *predicted = slopes.iter().zip(hints.iter()).map(|(slope, hint)| f64::from(slope * hint)).sum();
        }
        predicted
    }

    pub(super) fn posterior(&self, hints: RowRef<'_, f32>, residuals: &Residuals) -> Posterior {
        let (basis, evidence) = (&self.basis, &Evidence::new(&self.basis, residuals));
        let (Evidence { scores, information }, predicted) = (evidence, self.predict(hints));
        let gains = gains(basis, evidence, &predicted);
        let most = gains.iter().copied().fold(0.0, f32::max);
        let weights: ByKind = std::array::from_fn(|kind| self.shares[kind] * lanes::exp(gains[kind] - most));
        let total: f32 = weights.iter().sum();
        let follows = f64::from(1.0 - weights[FLAT] / total);
        let (mut coefficients, mut edf) = (vec![0.0; scores.len()], 0.0);
        for at in 1..scores.len() {
            let reliabilities = signals(basis, at, *information).map(|signal| signal / (1.0 + signal));
            let reliability = f64::from(lanes::dot(&weights, &reliabilities) / total);
            coefficients[at] = follows * predicted[at] + reliability * (scores[at] / information - predicted[at]);
            edf += reliability;
        }
        let kind = (0..N_KINDS).max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or(FLAT);
        let scale = SCALES[(kind % SCALES.len()).max(1)].into();
        Posterior { coefficients, edf, predicted, roughness: kind / SCALES.len(), scale, gain: gains[kind] }
    }
}
