//! From counts to scores: the mean of the normal score that each count allows.

use multiversion::multiversion;

use super::ladder::{Ladder, SIZES, by_size};
use crate::fit::cells::TypeCells;
use crate::math::lanes;
use crate::model::Gene;

/// How far probabilities stay from 0 and 1, so that one outlier cannot make a factor.
const CLIP: f32 = 1e-5;

/// Buffers that are reused from gene to gene.
#[derive(Default)]
pub(super) struct Transform {
    lower: Vec<f32>,
    upper: Vec<f32>,
}

impl Transform {
    /// Writes each sampled cell's score, less their mean, and returns their variance.
    pub(super) fn fill(&mut self, cells: &TypeCells<'_>, gene: &Gene, scores: &mut [f32]) -> f32 {
        let (column, exposures) = (cells.column(gene.index), cells.exposures(gene.index));
        let (cumulatives, n_bins) = (exposures.cumulatives(gene.marginal, column), exposures.bins.len());
        // First the zeros of each bin, and then each positive count, up to a whole number of lanes.
        for ends in [&mut self.lower, &mut self.upper] {
            ends.clear();
            ends.resize((n_bins + column.len()).next_multiple_of(8), 0.0);
        }
        self.upper.iter_mut().zip(cumulatives.zeros()).for_each(|(upper, &zero)| *upper = zero as f32);
        for ((lower, upper), &[cell, count]) in self.lower.iter_mut().zip(&mut self.upper).skip(n_bins).zip(column) {
            let ends = cumulatives.around(exposures.bin_of_cell[cell as usize].into(), count);
            (*lower, *upper) = (ends.0 as f32, ends.1 as f32);
        }
        mean_scores(&mut self.lower, &self.upper);
        let (zeros, positives) = self.lower.split_at(n_bins);
        scores.iter_mut().zip(&exposures.bin_of_cell).for_each(|(score, &bin)| *score = zeros[usize::from(bin)]);
        column.iter().zip(positives).for_each(|(&[cell, _], &score)| scores[cell as usize] = score);
        centre(scores)
    }
}

/// Replaces each lower probability with the mean of a standard normal between it and the upper one.
#[multiversion(targets = "simd")]
fn mean_scores(lower: &mut [f32], upper: &[f32]) {
    for (lower, &upper) in lower.iter_mut().zip(upper) {
        let [from, to] = [*lower, upper].map(|chance| lanes::at_most(lanes::at_least(chance, CLIP), 1.0 - CLIP));
        let (low, high) = (lanes::normal_score(from, 1.0 - from), lanes::normal_score(to, 1.0 - to));
        let mean = (lanes::normal_density(low) - lanes::normal_density(high)) / (to - from);
        *lower = if high - low > 0.1 { mean } else { 0.5 * (low + high) };
    }
}

#[multiversion(targets = "simd")]
fn centre(scores: &mut [f32]) -> f32 {
    let mean = lanes::mean(scores);
    scores.iter_mut().for_each(|score| *score -= mean);
    (lanes::sum_of(scores, |score| score * score) / scores.len() as f64) as f32
}

/// The variance of each gene's scores under its marginal, which is also their slope in the true normal score.
#[multiversion(targets = "simd")]
pub(super) fn information(genes: &[Gene], sizes: &[f32]) -> Vec<f32> {
    let mut sizes = sizes.to_vec();
    sizes.sort_unstable_by(f32::total_cmp);
    let typical = by_size(|at| sizes[(2 * at + 1) * sizes.len() / (2 * SIZES)]);
    let mut ladder = Ladder::default();
    let mut information = Vec::with_capacity(genes.len());
    for gene in genes {
        ladder.fill(gene.marginal, &typical);
        information.push(lanes::dot(&ladder.information, &[1.0 / SIZES as f32; SIZES]));
    }
    information
}
