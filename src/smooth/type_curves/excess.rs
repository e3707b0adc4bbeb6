//! Keeps the curves of all genes from adding up to more counts than the cells have.

use super::TypeCurves;
use crate::smooth::gene::MAX_FALL;
use crate::smooth::regression::{Sums, mean_rate};

/// The counts of some genes in a bin.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    observed: f64,
    expected: f64,
}

/// For each bin, the expected counts over the observed ones, from the totals of several groups of genes.
pub(super) fn ratios(totals: &[Vec<Totals>], n_bins: usize) -> Vec<f32> {
    let ratio = |bin: usize| {
        let sum = |part: fn(&Totals) -> f64| 1.0 + totals.iter().map(|totals| part(&totals[bin])).sum::<f64>();
        (sum(|totals| totals.expected) / sum(|totals| totals.observed)) as f32
    };
    (0..n_bins).map(ratio).collect()
}

impl TypeCurves<'_> {
    pub(super) fn add_totals(&self, totals: &mut [Totals], bins: &[Sums], spline: &[f32]) {
        let factors = if spline.is_empty() { vec![1.0; bins.len()] } else { self.factors(spline) };
        for part in &self.parts {
            let rate = mean_rate(&bins[part.bins.clone()]);
            for bin in part.bins.clone() {
                totals[bin].observed += bins[bin].count;
                totals[bin].expected += rate * bins[bin].exposure * f64::from(factors[bin]);
            }
        }
    }

    /// Where a few cells are unlike the rest, the errors of thousands of curves do not cancel.
    pub(crate) fn remove_excess(&mut self) {
        let excess =
            self.log_trend(&Vec::from_iter(self.bin_of_cell.iter().map(|&bin| self.ratios[bin as usize])), 1.0);
        for (_, spline) in self.genes.iter_mut().filter(|(_, spline)| !spline.is_empty()) {
            for (part, excess) in self.parts.iter().zip(&excess) {
                let terms = &mut spline[part.terms.clone()];
                if terms.iter().any(|&term| term != 0.0) {
                    terms
                        .iter_mut()
                        .zip(excess)
                        .for_each(|(term, excess)| *term = (*term - excess.max(0.0)).max(-MAX_FALL));
                }
            }
        }
    }
}
