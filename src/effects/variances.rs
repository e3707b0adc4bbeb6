//! How much each gene varies with an effect, judged with the help of the other genes.

use statrs::function::gamma::checked_gamma_ur;

use super::pseudobulk::Evidence;
use crate::math::moments::median;

const GENES_PER_BIN: usize = 150;
/// The weight of the trend, in degrees of freedom.
const PRIOR_DEGREES: f64 = 3.0;
/// Genes with fewer than about ten counts a level are too noisy to set the trend.
const MAX_NOISE: f64 = 0.1;

/// What a pilot that cannot tell is taken to have: a standard deviation of 0.14 in log2 units.
const MIN_VARIANCE: f64 = 0.01;

/// Each gene's variance, shrunk toward that of genes with similar totals as far as its evidence is weak.
pub(super) fn moderated(evidence: &[Evidence], totals: &[f64], degrees: usize) -> Vec<f64> {
    let degrees = degrees as f64;
    // Wilson and Hilferty's median of a mean square, as a share of its expectation.
    let median_share = (1.0 - 2.0 / (9.0 * degrees)).powi(3);
    let mut by_total: Vec<usize> = (0..evidence.len()).collect();
    by_total.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
    let mut variances = vec![0.0; evidence.len()];
    let mut trend = None;
    for bin in by_total.chunks(GENES_PER_BIN) {
        let informative = || bin.iter().map(|&gene| evidence[gene]).filter(|gene| gene.noise.is_finite());
        let noise = median(informative().map(|gene| gene.noise));
        if trend.is_none() || noise.is_some_and(|noise| noise < MAX_NOISE) {
            trend = median(informative().map(|gene| gene.mean_square / median_share - gene.noise));
        }
        // A variance that the pilot is too small to see is not zero: the trend is at least its standard error.
        let unseen = noise.map_or(MIN_VARIANCE, |noise| MIN_VARIANCE.min(0.15 * noise / degrees.sqrt()));
        let trend = trend.unwrap_or(0.0).max(unseen);
        for &gene in bin {
            let Evidence { mean_square, noise } = evidence[gene];
            // A gene whose variance stands clear of its noise is trusted, however small the trend is.
            let signal = trend.max(mean_square - noise * (1.0 + 4.0 * (2.0 / degrees).sqrt()));
            let weight = degrees * (signal / (signal + noise)).powi(2);
            let departure =
                if weight > 0.0 { weight / (weight + PRIOR_DEGREES) * (mean_square - noise - trend) } else { 0.0 };
            variances[gene] = (trend + departure).max(0.25 * trend);
        }
    }
    variances
}

/// For an effect that a few genes answer strongly and most not at all: zero, unless the gene stands out from noise.
pub(super) fn sparse(evidence: &[Evidence], degrees: usize) -> Vec<f64> {
    // Lenient, because the genes that barely pass are shrunk much.
    const FALSE_DISCOVERY_RATE: f64 = 0.3;
    let half = 0.5 * degrees as f64;
    let p_value = |gene: &Evidence| checked_gamma_ur(half, half * gene.mean_square / gene.noise).unwrap_or(1.0);
    let p_values: Vec<f64> = evidence.iter().map(p_value).collect();
    let mut sorted = p_values.clone();
    sorted.sort_unstable_by(f64::total_cmp);
    let passes = |(rank, p): &(usize, f64)| *p <= FALSE_DISCOVERY_RATE * (rank + 1) as f64 / p_values.len() as f64;
    let cutoff = sorted.into_iter().enumerate().rfind(passes).map_or(-1.0, |(_, p)| p);
    let variance =
        |(gene, &p): (&Evidence, &f64)| if p <= cutoff { (gene.mean_square - gene.noise).max(0.0) } else { 0.0 };
    evidence.iter().zip(&p_values).map(variance).collect()
}
