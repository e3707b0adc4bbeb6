//! Size factors: those of the real cells, and the smooth distribution that new ones are drawn from.

use crate::Matrix;
use crate::copula::{Component, Population};
use crate::math::lanes;
use crate::model::Gene;

/// The quantiles that stand for a type's cells.
const MAX_POINTS: usize = 1000;
/// The weight, in cells, that pulls a type's spread toward that of all types.
const PRIOR_CELLS: f64 = 3.0;

/// Each library size over their mean. An empty cell counts as half a count, so that its size is positive.
pub(in crate::fit) fn relative_sizes(library_sizes: &[u64]) -> Vec<f32> {
    let totals: Vec<f64> = library_sizes.iter().map(|&total| (total as f64).max(0.5)).collect();
    let mean = totals.iter().sum::<f64>() / totals.len() as f64;
    totals.iter().map(|total| (total / mean) as f32).collect()
}

/// A kernel density of a type's log sizes, with mean zero.
pub(super) struct LogSizes {
    /// Ascending.
    points: Vec<f32>,
    bandwidth: f32,
    variance: f64,
}

impl LogSizes {
    pub(super) fn of_types(library_sizes: &[&Vec<u64>]) -> Vec<Self> {
        let centred = |totals: &&Vec<u64>| {
            let mut logs: Vec<f32> = relative_sizes(totals).into_iter().map(f32::ln).collect();
            logs.sort_unstable_by(f32::total_cmp);
            let mean = lanes::mean(&logs);
            logs.into_iter().map(|log| log - mean).collect()
        };
        let types: Vec<Vec<f32>> = library_sizes.iter().map(centred).collect();
        let squares = |logs: &Vec<f32>| lanes::sum_of(logs, |log| log * log);
        let degrees = types.iter().map(|logs| logs.len() - 1).sum::<usize>().max(1);
        let pooled = types.iter().map(squares).sum::<f64>() / degrees as f64;
        let smooth = |logs: &Vec<f32>| {
            let (n, n_points) = (logs.len() as f64, logs.len().min(MAX_POINTS));
            let variance = (squares(logs) + PRIOR_CELLS * pooled) / (n - 1.0 + PRIOR_CELLS);
            // Silverman's rule. The points then move inward by as much as the kernel spreads them.
            let quartile_gap = f64::from(logs[3 * logs.len() / 4] - logs[logs.len() / 4]);
            let kernel = 0.81 * variance.min((quartile_gap / 1.34).powi(2)) * n.powf(-0.4);
            let kept = (variance - kernel).min(squares(logs) / n);
            let scale = (kept * n / squares(logs).max(1e-12)).sqrt() as f32;
            let points = (0..n_points).map(|at| scale * logs[(2 * at + 1) * logs.len() / (2 * n_points)]).collect();
            Self { points, bandwidth: (variance - kept).sqrt() as f32, variance }
        };
        types.iter().map(smooth).collect()
    }

    /// Ties sizes to the first factor, rank for rank.
    pub(super) fn population(&self, components: Vec<Component>, genes: &[Gene], loadings: &Matrix) -> Population {
        // A library size is a size times noise, which simulation adds anew. On a panel that is much of the spread.
        let signal = (1.0 - library_noise(genes, loadings) / self.variance.max(1e-12)).max(0.0).sqrt() as f32;
        let curve = self.curve();
        let log_size = |factor: f32| {
            let score = mixture_score(components.iter().map(|of| (of.share, of.first_normal(factor))));
            let after = curve.partition_point(|&(at, _)| at < score).clamp(1, curve.len() - 1);
            let ((from, low), (to, high)) = (curve[after - 1], curve[after]);
            signal * (low + (high - low) * ((score - from) / (to - from).max(1e-6)).clamp(0.0, 1.0))
        };
        Population::new(components.clone(), log_size)
    }

    /// Log sizes over the whole range, each after its normal score.
    fn curve(&self) -> Vec<(f32, f32)> {
        const GAPS: usize = 200;
        let bandwidth = self.bandwidth.max(1e-6);
        let (low, high) = (self.points[0] - 3.0 * bandwidth, self.points[self.points.len() - 1] + 3.0 * bandwidth);
        let share = (self.points.len() as f32).recip();
        let knot = |step: usize| {
            let log_size = low + (high - low) * step as f32 / GAPS as f32;
            (mixture_score(self.points.iter().map(|point| (share, (log_size - point) / bandwidth))), log_size)
        };
        (0..=GAPS).map(knot).collect()
    }
}

/// The normal score of a value in a mixture of normals, from each one's share and the value's score in it.
fn mixture_score(parts: impl Iterator<Item = (f32, f32)>) -> f32 {
    let (below, above) = parts.fold((0.0, 0.0), |(below, above), (share, score)| {
        let outer = if score.abs() < 8.0 { share * lanes::outer_tail(score) } else { 0.0 };
        if score < 0.0 { (below + outer, above + share - outer) } else { (below + share - outer, above + outer) }
    });
    lanes::normal_score(below, above)
}

/// The variance of the log library size among cells of size one, if counts were lognormal.
fn library_noise(genes: &[Gene], loadings: &Matrix) -> f64 {
    let (mut total, mut own, mut shared) = (0.0, 0.0, vec![0.0; loadings.columns()]);
    for (row, gene) in genes.iter().enumerate() {
        let mean = gene.marginal.mean();
        let variation = mean.recip() + gene.marginal.excess_variation();
        let slope = mean * f64::from(lanes::ln(1.0 + variation as f32)).sqrt();
        total += mean;
        own += mean * mean * variation;
        for (factor, shared) in shared.iter_mut().enumerate() {
            let part = slope * f64::from(loadings.get(row, factor));
            *shared += part;
            own -= part * part;
        }
    }
    // Depth moves genes both ways and adds no noise.
    ((own.max(0.0) + shared[1..].iter().map(|sum| sum * sum).sum::<f64>()) / (total * total)).ln_1p()
}
