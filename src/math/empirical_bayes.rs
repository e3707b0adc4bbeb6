//! Priors that are learned from many similar genes, as mixtures over a grid.

use multiversion::multiversion;

use super::lanes;

/// Splits genes, ordered by `key`, into runs that are long enough to learn a prior from.
pub(crate) fn similar_genes(mut genes: Vec<usize>, key: impl Fn(usize) -> f32) -> Vec<Vec<usize>> {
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
pub(crate) fn posterior_means(estimates: &[(f32, f32)], max_spread: f32) -> Vec<f32> {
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
