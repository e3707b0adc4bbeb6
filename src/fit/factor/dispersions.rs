//! Each gene's family and dispersion (1 / theta), shrunk toward those of similarly expressed genes.

use multiversion::multiversion;
use rayon::prelude::*;

use crate::fit::FitOptions;
use crate::fit::cells::TypeCells;
use crate::fit::survey::GeneTotal;
use crate::marginal::Histogram;
use crate::math::empirical_bayes::{posterior_means, posteriors, similar_genes};
use crate::math::lanes;
use crate::math::moments::median;
use crate::model::Gene;
use crate::{ChiSquare, Control, Family, MIN_THETA, Marginal, Result, Status};

/// The dispersions that a sparse gene's likelihood is evaluated at.
const GRID: [f32; 16] = [1e-4, 0.02, 0.04, 0.08, 0.14, 0.25, 0.45, 0.8, 1.4, 2.5, 4.5, 8.0, 16.0, 32.0, 64.0, 128.0];
/// Only counts beyond a cell's first tell of dispersion. With fewer than this, the likelihood is broad and skewed.
const MIN_REPEATS: u64 = 50;
/// A gene is Poisson if dispersion adds less than this share to its variance, even at a mean higher by one.
const NEGLIGIBLE: f64 = 0.02;

/// A marginal with the observed mean for each of `listed`, which includes the genes seen in the type.
///
/// Reports one unit of progress for each gene seen.
pub(super) fn fit(cells: &TypeCells<'_>, listed: &[u32], options: &FitOptions, control: &Control) -> Result<Vec<Gene>> {
    let shrinks = matches!(options.family, None | Some(Family::Nb));
    let is_sparse = |total: &GeneTotal| {
        let repeats = cells.column(total.gene).iter().map(|&[_, count]| u64::from(count) - 1);
        shrinks && repeats.sum::<u64>() < MIN_REPEATS
    };
    let (sparse, rich): (Vec<GeneTotal>, Vec<GeneTotal>) = cells.totals.iter().copied().partition(is_sparse);
    let mut rich_genes = cells.marginals(&rich, options, control)?;
    if shrinks {
        moderate(&mut rich_genes, cells);
    }
    let (sparse_genes, rarest_theta) = fit_sparse(&sparse, cells);
    control.advance(sparse.len() as u64)?;

    let unseen = Marginal { theta: if shrinks { rarest_theta } else { f64::INFINITY }, ..Marginal::ZERO };
    let mut genes: Vec<_> =
        listed.iter().map(|&index| Gene { status: Status::TooRare, ..Gene::new(index, unseen) }).collect();
    for mut gene in rich_genes.into_iter().chain(sparse_genes) {
        if shrinks {
            restore_variance(&mut gene, cells);
        }
        genes[listed.partition_point(|&index| index < gene.index)] = gene;
    }
    Ok(genes)
}

/// Shrinks ln(variance / mean), whose estimate is about normal in a gene with many repeats.
///
/// The prior is heavy-tailed, so that a gene that is high in a few cells is not spread over all of them.
fn moderate(genes: &mut [Gene], cells: &TypeCells<'_>) {
    const MAX_SPREAD: f32 = 2.56;
    let plain = (0..genes.len()).filter(|&at| genes[at].marginal.pi == 0.0).collect();
    for group in similar_genes(plain, |at| genes[at].marginal.mu as f32) {
        // On a small panel, genes are too unlike each other to share a prior.
        if group.len() < 100 {
            continue;
        }
        let typical = median(group.iter().map(|&at| genes[at].marginal.theta.recip())).unwrap_or(0.0);
        let estimate = |&at: &usize| {
            let Marginal { mu, theta, .. } = genes[at].marginal;
            let gap = (mu / theta).ln_1p() - (mu * typical).ln_1p();
            (gap as f32, 2.0 / (cells.column(genes[at].index).len() as f32 - 1.0).max(0.5))
        };
        let gaps = posterior_means(&group.iter().map(estimate).collect::<Vec<_>>(), MAX_SPREAD);
        for (&at, gap) in group.iter().zip(gaps) {
            let marginal = &mut genes[at].marginal;
            marginal.theta = theta_of((marginal.mu * typical).ln_1p() + f64::from(gap), marginal.mu);
        }
    }
}

/// A curve of d degrees of freedom lies nearer to its n cells than the true one does, by d / n of the variance, and
/// lacks as much of the true one's. A Poisson gene stays one.
fn restore_variance(gene: &mut Gene, cells: &TypeCells<'_>) {
    let fitted = cells.effects.curve_degrees(gene.index) / cells.n_sampled() as f64;
    if fitted > 0.0 && gene.marginal.theta.is_finite() {
        let Marginal { mu, theta, .. } = gene.marginal;
        gene.marginal.theta = theta_of((mu / theta).ln_1p() + 2.0 * fitted, mu);
    }
}

/// From ln(variance / mean).
fn theta_of(log_ratio: f64, mean: f64) -> f64 {
    let dispersion = log_ratio.exp_m1() / mean;
    if dispersion * (1.0 + mean) < NEGLIGIBLE { f64::INFINITY } else { dispersion.recip().max(MIN_THETA) }
}

/// Also returns the theta that is expected of the rarest genes.
fn fit_sparse(totals: &[GeneTotal], cells: &TypeCells<'_>) -> (Vec<Gene>, f64) {
    let mut rising = [[0.0; GRID.len()]; MIN_REPEATS as usize + 1];
    for count in 1..rising.len() {
        rising[count] = std::array::from_fn(|at| rising[count - 1][at] + ((count - 1) as f32 * GRID[at]).ln_1p());
    }
    let fill = |histogram: &mut Histogram, total: &GeneTotal| {
        histogram.fill(cells.column(total.gene), &cells.exposures(total.gene));
    };
    let mut prior = GRID.map(|dispersion| (1.0 + dispersion).powi(-2));
    let (mut genes, mut rarest_theta) = (Vec::new(), f64::INFINITY);
    // Each group starts from the prior of the next more expressed, because single counts say nothing by themselves.
    for group in similar_genes((0..totals.len()).collect(), |at| totals[at].sum as f32).iter().rev() {
        let group = || group.par_iter().with_min_len(256).map(|&at| &totals[at]);
        let likelihood = |histogram: &mut Histogram, total| {
            fill(histogram, total);
            log_likelihoods(histogram, &rising)
        };
        let mut weights: Vec<_> = group().map_init(Histogram::default, likelihood).collect();
        posteriors(&mut weights, &mut prior, 20);
        let gene = |histogram: &mut Histogram, (total, weights): (&GeneTotal, _)| {
            let mu = cells.mean(total);
            let log_ratio = lanes::dot(weights, &GRID.map(|dispersion| ln_1p(mu as f32 * dispersion)));
            let marginal = Marginal { mu, theta: theta_of(log_ratio.into(), mu), pi: 0.0 };
            let mut gene = Gene::new(total.gene, marginal);
            if total.positives < 3 {
                gene.status = Status::TooRare;
            } else if ChiSquare::is_possible(total.positives as f64) {
                fill(histogram, total);
                gene.chi_square = ChiSquare::new(histogram, &cells.exposures(total.gene), marginal);
            }
            gene
        };
        genes.par_extend(group().zip(&weights).map_init(Histogram::default, gene));
        rarest_theta = f64::from(lanes::dot(&prior, &GRID)).recip();
    }
    (genes, rarest_theta)
}

#[inline(always)]
fn ln_1p(x: f32) -> f32 {
    x * lanes::ln_1p_ratio(x)
}

/// With Cox and Reid's adjustment for the estimated mean. `rising` has ln Π (1 + j · dispersion) for each count.
#[multiversion(targets = "simd")]
fn log_likelihoods(histogram: &Histogram, rising: &[[f32; GRID.len()]]) -> [f32; GRID.len()] {
    let mean = histogram.mean() as f32;
    let mut sums = [0.0; GRID.len()];
    (0..GRID.len()).for_each(|at| sums[at] = 0.5 * ln_1p(mean * GRID[at]));
    for &(count, cells) in &histogram.values {
        sums.iter_mut().zip(&rising[count as usize]).for_each(|(sum, rising)| *sum += cells as f32 * rising);
    }
    for bin in &histogram.bins {
        let (expected, n_cells, sum) = (mean * bin.exposure as f32, bin.n_cells as f32, bin.sum as f32);
        for at in 0..GRID.len() {
            sums[at] -= (sum * GRID[at] + n_cells) * expected * lanes::ln_1p_ratio(expected * GRID[at]);
        }
    }
    sums
}
