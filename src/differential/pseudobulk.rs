//! A moderated t test on each sample's summed counts, after limma-trend (Law et al., Genome Biology 15:R29, 2014).
//!
//! A sample is the cells of one donor in one group.

use std::collections::BTreeMap;

use statrs::function::gamma::digamma;

use super::{Cells, tails};
use crate::math::moments::mean_and_deviations;
use crate::math::root::falling_root;
use crate::{Result, memory};

/// A gene is tested if it has this many counts,
const MIN_COUNTS: f64 = 10.0;
/// and this many are expected in a sample of the shallower group. Below that, depth biases the mean logarithm.
const MIN_EXPECTED: f64 = 2.0;
/// Fewer genes tell too little about each other's variances, or about the samples' depths.
const MIN_GENES: usize = 50;
const MAX_PRIOR_DEGREES: f64 = 1e3;

/// A gene's comparison before its variance is moderated.
struct Estimate {
    gene: usize,
    level: f64,
    difference: f64,
    variance: f64,
}

pub(super) fn p_values(cells: &Cells<'_>, donors: &[u32]) -> Result<Vec<f64>> {
    let mut p_values = vec![f64::NAN; cells.counts.n_genes()];
    let samples = summed(cells, donors)?;
    let factors = size_factors(&samples.values().collect::<Vec<_>>());
    let keys: Vec<(u32, usize)> = samples.keys().copied().collect();
    let pairs: Vec<usize> = (1..keys.len()).filter(|&at| keys[at - 1].0 == keys[at].0).collect();
    let members = [0, 1].map(|group| (0..keys.len()).filter(|&at| keys[at].1 == group).collect::<Vec<_>>());
    // Donors in one group alone say nothing in a paired test, so it needs pairs to be the rule.
    let is_paired = 4 * pairs.len() >= keys.len();
    let [n_pairs, n_first, n_second] = [pairs.len(), members[0].len(), members[1].len()].map(|n| n as f64);
    let (degrees, weight) = match is_paired {
        true => (n_pairs - 1.0, 1.0 / n_pairs),
        false => (n_first + n_second - 2.0, 1.0 / n_first + 1.0 / n_second),
    };
    if degrees < 1.0 || !weight.is_finite() {
        return Ok(p_values);
    }

    let depths = members.each_ref().map(|members| mean_and_deviations(members.iter().map(|&at| factors[at])).0);
    let min_counts = MIN_COUNTS.max(MIN_EXPECTED * keys.len() as f64 / depths[0].min(depths[1]));
    let (mut estimates, mut logs) = (Vec::new(), Vec::new());
    for gene in 0..p_values.len() {
        if samples.values().map(|sums| sums[gene]).sum::<f64>() < min_counts {
            continue;
        }
        logs.clear();
        logs.extend(samples.values().zip(&factors).map(|(sums, factor)| ((sums[gene] + 0.5) / factor).ln()));
        let (difference, deviations) = if is_paired {
            mean_and_deviations(pairs.iter().map(|&at| logs[at] - logs[at - 1]))
        } else {
            let [a, b] = members.each_ref().map(|members| mean_and_deviations(members.iter().map(|&at| logs[at])));
            (b.0 - a.0, a.1 + b.1)
        };
        estimates.push(Estimate { gene, level: logs.iter().sum(), difference, variance: deviations / degrees });
    }
    let degrees = degrees + moderate(&mut estimates, degrees);
    for Estimate { gene, difference, variance, .. } in estimates {
        p_values[gene] = tails::student(difference * difference / (variance * weight), degrees);
    }
    Ok(p_values)
}

/// By donor and group, for the samples that have any count.
fn summed(cells: &Cells<'_>, donors: &[u32]) -> Result<BTreeMap<(u32, usize), Vec<f64>>> {
    let n_genes = cells.counts.n_genes();
    let key = |cell: usize| (donors[cell], cells.group(cell));
    let counted = (0..donors.len()).filter(|&cell| cells.sizes[cell] > 0.0);
    let mut samples: BTreeMap<_, _> = counted.clone().map(|cell| (key(cell), Vec::new())).collect();
    let bytes = 8.0 * n_genes as f64 * samples.len() as f64;
    memory::ensure_room(bytes, &format!("{} pseudobulk samples", samples.len()), "check the donor labels")?;
    for cell in counted {
        let ((genes, counts), sums) = (cells.row(cell, &(0..n_genes))?, samples.entry(key(cell)).or_default());
        sums.resize(n_genes, 0.0);
        genes.iter().zip(counts).for_each(|(&gene, &count)| sums[gene as usize] += f64::from(count));
    }
    Ok(samples)
}

/// Library sizes over their mean, as in the other tests. Planted effects leave these as they are, but not a median ratio.
fn size_factors(samples: &[&Vec<f64>]) -> Vec<f64> {
    let totals: Vec<f64> = samples.iter().map(|sums| sums.iter().sum()).collect();
    let mean = mean_and_deviations(totals.iter().copied()).0;
    totals.iter().map(|total| total / mean).collect()
}

/// Draws each variance toward those of similarly expressed genes, and returns the degrees of freedom gained.
///
/// The prior is fitted to the moments of the log variances (Smyth, Stat Appl Genet Mol Biol 3:3, 2004).
fn moderate(estimates: &mut Vec<Estimate>, degrees: f64) -> f64 {
    estimates.retain(|gene| gene.variance > 1e-20);
    let n = estimates.len();
    if n < MIN_GENES {
        return 0.0;
    }
    estimates.sort_by(|a, b| a.level.total_cmp(&b.level));
    let log_bias = |degrees: f64| digamma(0.5 * degrees) - (0.5 * degrees).ln();
    let log_variance = |degrees: f64| (digamma(0.50005 * degrees) - digamma(0.49995 * degrees)) / (1e-4 * degrees);
    let logs: Vec<f64> = estimates.iter().map(|gene| gene.variance.ln()).collect();
    let mut running = vec![0.0];
    logs.iter().for_each(|log| running.push(running[running.len() - 1] + log));
    let reach = (n / 40).max(MIN_GENES);
    let trend = |at: usize| {
        let (start, end) = (at.saturating_sub(reach), n.min(at + reach + 1));
        (running[end] - running[start]) / (end - start) as f64
    };
    let scatter = (0..n).map(|at| (logs[at] - trend(at)).powi(2)).sum::<f64>() / (n - 1) as f64;
    let excess = (scatter - log_variance(degrees)).max(f64::MIN_POSITIVE);
    // The slope lies between -1 and -2.
    let mismatch = |log_degrees: f64| ((log_variance(log_degrees.exp()) / excess).ln(), -1.5);
    let prior_degrees = falling_root(mismatch, 0.0, (-5.0, MAX_PRIOR_DEGREES.ln()), 1e-6).0.exp();
    let correction = log_bias(prior_degrees) - log_bias(degrees);
    for (at, gene) in estimates.iter_mut().enumerate() {
        let prior = (trend(at) + correction).exp();
        gene.variance = (prior_degrees * prior + degrees * gene.variance) / (prior_degrees + degrees);
    }
    prior_degrees
}
