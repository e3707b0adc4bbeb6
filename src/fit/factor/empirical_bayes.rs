//! Priors that are learned from many similar genes: mixtures over a grid, and linear predictions.

use faer::linalg::solvers::Solve;
use faer::{Mat, MatRef, Side};
use multiversion::multiversion;

use crate::math::lanes;
use crate::math::products::product;

/// Splits genes, ordered by `key`, into runs that are long enough to learn a prior from.
pub(super) fn similar_genes(mut genes: Vec<usize>, key: impl Fn(usize) -> f32) -> Vec<Vec<usize>> {
    const MIN_GENES: usize = 300;
    const MAX_GROUPS: usize = 12;
    // The bits of positive numbers are ordered as the numbers are.
    genes.sort_by_cached_key(|&gene| key(gene).to_bits());
    let n_groups = (genes.len() / MIN_GENES).clamp(1, MAX_GROUPS);
    genes.chunks(genes.len().div_ceil(n_groups).max(1)).map(<[usize]>::to_vec).collect()
}

/// Turns each gene's log-likelihoods on a grid into its posterior, under a prior that EM refines from `prior`.
#[multiversion(targets = "simd")]
pub(crate) fn posteriors<const N: usize>(genes: &mut [[f32; N]], prior: &mut [f32; N], rounds: usize) {
    /// Keeps every grid point possible.
    const PSEUDO_GENES: f32 = 0.01;
    for gene in genes.iter_mut() {
        let best = gene.iter().fold(f32::MIN, |best, &value| lanes::at_least(value, best));
        // The floor keeps products out of the slow subnormal range.
        gene.iter_mut().for_each(|value| *value = lanes::at_least(*value - best, -30.0));
    }
    genes.as_flattened_mut().iter_mut().for_each(|value| *value = lanes::exp(*value));
    for _ in 0..rounds {
        let mut support = [0.0; N];
        for gene in genes.iter() {
            let scale = lanes::dot(gene, prior).recip();
            (0..N).for_each(|point| support[point] += scale * gene[point]);
        }
        let total = genes.len() as f32 + N as f32 * PSEUDO_GENES;
        (0..N).for_each(|point| prior[point] = (prior[point] * support[point] + PSEUDO_GENES) / total);
    }
    for gene in genes {
        let scale = lanes::dot(gene, prior).recip();
        (0..N).for_each(|point| gene[point] *= scale * prior[point]);
    }
}

/// From estimates and their variances, under a mixture of normal priors about zero, which can be sparse and heavy-tailed.
#[multiversion(targets = "simd")]
pub(super) fn posterior_means(estimates: &[(f32, f32)], max_spread: f32) -> Vec<f32> {
    const N: usize = 8;
    let priors: [f32; N] = [0.0, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0].map(|step| (max_spread * step / 64.0).powi(2));
    let mut weights = vec![[0.0; N]; estimates.len()];
    for (weights, &(estimate, noise)) in weights.iter_mut().zip(estimates) {
        for at in 0..N {
            let variance = noise + priors[at];
            weights[at] = -0.5 * (estimate * estimate / variance + lanes::ln(variance));
        }
    }
    posteriors(&mut weights, &mut [1.0; N], 12);
    let mean = |(weights, &(estimate, noise)): (&[f32; N], &(f32, f32))| {
        estimate * lanes::dot(weights, &priors.map(|variance| variance / (noise + variance)))
    };
    weights.iter().zip(estimates).map(mean).collect()
}

/// The normal equations of a weighted regression of each column of `responses` on `design`.
pub(crate) struct NormalEquations {
    gram: Mat<f64>,
    moments: Mat<f64>,
}

impl NormalEquations {
    pub(crate) fn new(design: MatRef<'_, f32>, weights: &[f32], responses: MatRef<'_, f32>) -> Self {
        let weighted = Mat::from_fn(design.nrows(), design.ncols(), |row, column| weights[row] * design[(row, column)]);
        let against = |right| {
            let sums = product(weighted.transpose(), right);
            Mat::from_fn(sums.nrows(), sums.ncols(), |row, column| f64::from(sums[(row, column)]))
        };
        Self { gram: against(design), moments: against(responses) }
    }

    /// The coefficients, with a ridge that is slight beside the typical column.
    pub(crate) fn solve(mut self) -> Mat<f32> {
        let (n, n_responses) = self.moments.shape();
        let ridge = 1e-4 * (0..n).map(|at| self.gram[(at, at)]).sum::<f64>() / n as f64;
        (0..n).for_each(|at| self.gram[(at, at)] += ridge);
        let solution = self.gram.llt(Side::Lower).map(|root| root.solve(&self.moments));
        Mat::from_fn(n, n_responses, |row, column| solution.as_ref().map_or(0.0, |found| found[(row, column)] as f32))
    }

    /// The best coefficients of the first response that are not negative, by coordinate descent.
    pub(super) fn solve_non_negative(self) -> Mat<f32> {
        let n = self.gram.nrows();
        let mut solution = vec![0.0; n];
        for at in (0..n).cycle().take(500 * n).filter(|&at| self.gram[(at, at)] > 0.0) {
            let explained: f64 = (0..n).map(|other| self.gram[(other, at)] * solution[other]).sum();
            solution[at] = (solution[at] + (self.moments[(at, 0)] - explained) / self.gram[(at, at)]).max(0.0);
        }
        Mat::from_fn(n, 1, |row, _| solution[row] as f32)
    }
}
