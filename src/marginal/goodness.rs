//! Pearson's chi-square test of a fitted marginal.

use serde::{Deserialize, Serialize};

use super::{Cumulatives, Exposures, Histogram, Marginal};

const MIN_CELLS_PER_CLASS: f64 = 5.0;
const POSITIVE_CLASSES: f64 = 8.0;

/// Over classes of counts: the zeros, and up to eight of about equal size, each with five cells or more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChiSquare {
    pub statistic: f32,
    /// Zero when the classes are too few to test the fit.
    pub degrees: u8,
}

impl ChiSquare {
    /// Whether a gene with this many positive cells can fill enough classes for a test.
    pub(crate) fn is_possible(positives: f64) -> bool {
        positives >= 2.0 * MIN_CELLS_PER_CLASS
    }

    pub(crate) fn new(histogram: &Histogram, exposures: &Exposures, marginal: Marginal) -> Self {
        let (n_cells, positives) = (histogram.total(|bin| bin.n_cells), histogram.total(|bin| bin.positives));
        if !Self::is_possible(positives) {
            return Self::default();
        }
        // The last count of each class but the highest, and its cells.
        let (mut classes, mut open, mut closed) = (Vec::with_capacity(POSITIVE_CLASSES as usize + 1), 0.0, 0.0);
        for &(count, cells) in [(0, n_cells - positives)].iter().chain(&histogram.values) {
            open += cells;
            let is_full = open >= MIN_CELLS_PER_CLASS && (count == 0 || open >= positives / POSITIVE_CLASSES);
            if is_full && n_cells - closed - open >= MIN_CELLS_PER_CLASS {
                closed += open;
                classes.push((count, std::mem::take(&mut open)));
            }
        }
        let cumulatives = Cumulatives::new(marginal, &exposures.bins, classes.last().map_or(0, |class| class.0));
        // One cell in a class that should be empty is a misfit, but not an infinite one.
        let term = |observed: f64, expected: f64| (observed - expected).powi(2) / expected.max(0.5);
        let (mut statistic, mut expected_before) = (0.0, 0.0);
        for &(count, observed) in &classes {
            let expected: f64 =
                exposures.bins.iter().enumerate().map(|(at, bin)| bin.n_cells * cumulatives.at(at, count)).sum();
            statistic += term(observed, expected - std::mem::replace(&mut expected_before, expected));
        }
        statistic += term(open, n_cells - expected_before);
        let parameters = 1 + u8::from(marginal.theta.is_finite()) + u8::from(marginal.pi > 0.0);
        Self { statistic: statistic as f32, degrees: (classes.len() as u8).saturating_sub(parameters) }
    }
}
