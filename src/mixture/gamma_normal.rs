//! One gene's log expression as a mixture: a Gamma distribution for dropouts, and a Normal for the rest.

use std::f64::consts::{LN_10, TAU};

use statrs::function::gamma::digamma;

use crate::Status;
use crate::math::normal_tail;
use crate::math::root::falling_root;

/// Added to a normalised count before its logarithm is taken, so that a zero lies where a Gamma has density.
pub(crate) const PSEUDOCOUNT: f64 = 1.01;
const MAX_SHAPE: f64 = 20.0;
const MAX_ROUNDS: usize = 100;
/// A Normal narrower than this has closed in on one value, where the likelihood has no bound.
const MIN_SIGMA: f64 = 1e-6;

/// log10(`count` + 1.01), of a count that was scaled to a common library size.
pub fn log_expression(count: f64) -> f64 {
    (count + PSEUDOCOUNT).log10()
}

/// `dropout_rate` · Gamma(`shape`, `rate`) + (1 - `dropout_rate`) · Normal(`mu`, `sigma`), of [`log_expression`].
///
/// ```
/// use scmimic::mixture::{GammaNormal, log_expression};
///
/// let (gene, _) = GammaNormal::fit(&[80.0, 95.0, 130.0, 210.0].map(log_expression), 12);
/// assert!((gene.dropout_rate - 0.75).abs() < 0.01);
/// assert!(gene.posterior(log_expression(0.0)) > 0.99 && gene.posterior(log_expression(100.0)) < 0.01);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GammaNormal {
    pub dropout_rate: f64,
    pub shape: f64,
    pub rate: f64,
    pub mu: f64,
    pub sigma: f64,
}

impl GammaNormal {
    /// EM on the log expression of the cells that have a count, and the number of cells that have none.
    ///
    /// It stops early, once the squared change of the log10 likelihood is at most a half. That is part of the
    /// published estimator: run to convergence, it gives other values. If the Normal collapses on one value, the
    /// result is the start (the share of zeros and the moments of the rest) with [`Status::Boundary`].
    pub fn fit(positives: &[f64], n_zeros: usize) -> (Self, Status) {
        let n_cells = (positives.len() + n_zeros) as f64;
        let start = Self { dropout_rate: n_zeros as f64 / n_cells.max(1.0), ..Self::normal(positives, 0) };
        let values: Vec<Value> =
            values(positives, n_zeros).map(|(y, cells)| Value { y, ln_y: y.ln(), cells }).collect();
        let mut current = Self { dropout_rate: if n_zeros == 0 { 0.01 } else { start.dropout_rate }, ..start };
        let mut last_likelihood = 0.0;
        for round in 0..=MAX_ROUNDS {
            if !current.is_spread() {
                return (start, if positives.len() < 2 { Status::TooRare } else { Status::Boundary });
            }
            let (log_likelihood, next) = current.step(&values);
            if round > 0 {
                if ((log_likelihood - last_likelihood) / LN_10).powi(2) <= 0.5 {
                    return (current, Status::Converged);
                }
                last_likelihood = log_likelihood;
            }
            current = if round < MAX_ROUNDS { next } else { current };
        }
        (current, Status::Stalled)
    }

    /// This mixture if it beats one Normal in a likelihood ratio test at `level`, and otherwise that Normal.
    pub fn or_normal(self, positives: &[f64], n_zeros: usize, level: f64) -> Self {
        let normal = Self::normal(positives, n_zeros);
        let (mixed, plain) = (Densities::new(&self), Densities::new(&normal));
        let gain = |(y, cells): (f64, f64)| cells * (mixed.at(y, y.ln()).0 - plain.at(y, y.ln()).0);
        let statistic = 2.0 * values(positives, n_zeros).map(gain).sum::<f64>();
        if 2.0 * normal_tail(statistic.max(0.0).sqrt()) <= level { self } else { normal }
    }

    /// The chance that a cell with this log expression is a dropout.
    pub fn posterior(&self, y: f64) -> f64 {
        self.posteriors()(y)
    }

    /// [`posterior`](Self::posterior), with what all values share worked out once.
    pub fn posteriors(&self) -> impl Fn(f64) -> f64 + use<> {
        let densities = Densities::new(self);
        move |y| densities.at(y, y.ln()).1
    }

    /// The sample moments, and no dropouts.
    fn normal(positives: &[f64], n_zeros: usize) -> Self {
        let n_cells = (positives.len() + n_zeros) as f64;
        let mu = values(positives, n_zeros).map(|(y, cells)| cells * y).sum::<f64>() / n_cells.max(1.0);
        let squares: f64 = values(positives, n_zeros).map(|(y, cells)| cells * (y - mu).powi(2)).sum();
        Self { dropout_rate: 0.0, shape: 0.5, rate: 1.0, mu, sigma: (squares / (n_cells - 1.0).max(1.0)).sqrt() }
    }

    /// False for NaN too.
    fn is_spread(&self) -> bool {
        self.sigma >= MIN_SIGMA && self.dropout_rate < 1.0
    }

    /// The log likelihood of these parameters, and the next ones.
    fn step(&self, values: &[Value]) -> (f64, Self) {
        let densities = Densities::new(self);
        let [mut log_likelihood, mut dropped, mut sum, mut log_sum, mut kept, mut shift, mut squares] = [0.0; 7];
        for &Value { y, ln_y, cells } in values {
            let (log_density, posterior) = densities.at(y, ln_y);
            let (in_gamma, in_normal) = (cells * posterior, cells * (1.0 - posterior));
            log_likelihood += cells * log_density;
            dropped += in_gamma;
            sum += in_gamma * y;
            log_sum += in_gamma * ln_y;
            kept += in_normal;
            shift += in_normal * (y - self.mu);
            squares += in_normal * (y - self.mu).powi(2);
        }
        let mut next = Self {
            dropout_rate: dropped / (dropped + kept),
            mu: self.mu + shift / kept,
            sigma: (squares / kept - (shift / kept).powi(2)).sqrt(),
            ..*self
        };
        if dropped > 1e-200 {
            next.shape = gamma_shape((sum / dropped).ln() - log_sum / dropped);
            next.rate = next.shape * dropped / sum;
        }
        (log_likelihood, next)
    }
}

struct Value {
    y: f64,
    ln_y: f64,
    cells: f64,
}

/// Each value with its number of cells. The zeros come as one, so the work follows the non-zero counts.
fn values(positives: &[f64], n_zeros: usize) -> impl Iterator<Item = (f64, f64)> {
    positives.iter().map(|&y| (y, 1.0)).chain((n_zeros > 0).then(|| (log_expression(0.0), n_zeros as f64)))
}

/// The weighted densities of the two components.
struct Densities {
    mixture: GammaNormal,
    precision: f64,
    gamma_constant: f64,
    normal_constant: f64,
}

impl Densities {
    fn new(mixture: &GammaNormal) -> Self {
        let GammaNormal { dropout_rate, shape, rate, sigma, .. } = *mixture;
        let precision = sigma.max(MIN_SIGMA).powi(-2);
        Self {
            mixture: *mixture,
            precision,
            gamma_constant: dropout_rate.ln() + shape * rate.ln() - libm::lgamma(shape),
            normal_constant: (-dropout_rate).ln_1p() + 0.5 * (precision / TAU).ln(),
        }
    }

    /// The log density of the mixture, and the Gamma's share of it.
    fn at(&self, y: f64, ln_y: f64) -> (f64, f64) {
        let GammaNormal { shape, rate, mu, .. } = self.mixture;
        let gamma = self.gamma_constant + (shape - 1.0) * ln_y - rate * y;
        let normal = self.normal_constant - 0.5 * self.precision * (y - mu).powi(2);
        // Usually the Gamma has closed in on the zeros, and has nothing left at a count.
        if normal - gamma > 700.0 {
            return (normal, 0.0);
        }
        let odds = (-(gamma - normal).abs()).exp();
        (gamma.max(normal) + (1.0 + odds).ln(), if gamma > normal { 1.0 } else { odds } / (1.0 + odds))
    }
}

/// The maximum likelihood shape, from the log of the mean less the mean of the logs.
fn gamma_shape(gap: f64) -> f64 {
    let gap_at = |shape: f64| shape.ln() - digamma(shape);
    if gap <= gap_at(MAX_SHAPE) {
        return MAX_SHAPE;
    }
    // On logarithmic axes the gap is all but a straight line.
    let excess = |log_shape: f64| ((gap_at(log_shape.exp()) / gap).ln(), -1.1);
    falling_root(excess, (0.6 / gap).ln(), (-20.0, MAX_SHAPE.ln()), 1e-7).0.exp()
}

#[cfg(test)]
mod tests {
    use rand_distr::{Distribution, Normal};

    use super::*;
    use crate::random::Streams;

    #[test]
    fn recovers_known_parameters() {
        let draws = Normal::new(2.0, 0.4).unwrap().sample_iter(Streams::new(1, "test").stream(0));
        let positives: Vec<f64> = draws.take(7_000).collect();
        let (gene, status) = GammaNormal::fit(&positives, 3_000);
        assert_eq!((status, gene.or_normal(&positives, 3_000, 1e-6)), (Status::Converged, gene));
        assert!((gene.dropout_rate - 0.3).abs() < 0.001 && (gene.mu - 2.0).abs() < 0.02);
        assert!((gene.sigma - 0.4).abs() < 0.015);
        assert_eq!(GammaNormal::fit(&positives, 0).0.or_normal(&positives, 0, 1e-6).dropout_rate, 0.0);
    }

    #[test]
    fn degenerate_genes_keep_finite_parameters() {
        for (positives, n_zeros, expected) in [
            (&[][..], 0, Status::TooRare),
            (&[], 9, Status::TooRare),
            (&[1.5], 9, Status::TooRare),
            (&[1.5, 1.5, 1.5], 0, Status::Boundary),
            (&[1.5, 1.5, 1.5], 9, Status::Boundary),
        ] {
            let (gene, status) = GammaNormal::fit(positives, n_zeros);
            assert_eq!(status, expected);
            assert!([gene.dropout_rate, gene.mu, gene.sigma, gene.posterior(1.5)].iter().all(|x| x.is_finite()));
        }
    }
}
