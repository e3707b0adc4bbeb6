//! The segments of a spline along one axis, which are short where cells are dense.
//!
//! Inferred pseudotimes often crowd half of the cells, and much of the change, into a few percent of their range.

use serde::{Deserialize, Serialize};

const MAX_KNOTS: usize = 1024;
/// Cells are counted on a grid of this many steps, so that no knot is a cell's position.
const GRID: usize = 512;
/// The weight of even spacing against equal numbers of cells. No segment is over four times as long as an even one.
const EVENNESS: f64 = 0.25;

/// Ascending from zero to one. Without any, the spline is constant along the axis.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Knots(Vec<f64>);

impl Knots {
    /// From the positions of the cells.
    pub(super) fn new(fractions: impl ExactSizeIterator<Item = f64>, n_segments: u32) -> Self {
        if n_segments == 0 {
            return Self(Vec::new());
        }
        let (per_cell, mut progress) = ((1.0 - EVENNESS) / fractions.len() as f64, [EVENNESS / GRID as f64; GRID + 1]);
        fractions.for_each(|fraction| progress[((fraction * GRID as f64) as usize + 1).min(GRID)] += per_cell);
        progress[0] = 0.0;
        (1..GRID).for_each(|step| progress[step] += progress[step - 1]);
        progress[GRID] = 1.0;
        // The same interpolation, with the roles of fraction and progress swapped.
        let inverse = Self(progress.to_vec());
        Self((0..=n_segments).map(|knot| inverse.progress(f64::from(knot) / f64::from(n_segments))).collect())
    }

    pub(super) fn n_segments(&self) -> usize {
        self.0.len().saturating_sub(1)
    }

    pub(super) fn n_terms(&self) -> usize {
        self.0.len() + 1
    }

    /// The segment that holds a fraction, and how far into it that lies.
    fn locate(&self, fraction: f64) -> Option<(usize, f64)> {
        let segment = self.0.get(1..self.n_segments())?.partition_point(|&knot| knot <= fraction);
        Some((segment, (fraction - self.0[segment]) / self.width(segment)))
    }

    fn width(&self, segment: usize) -> f64 {
        self.0[segment + 1] - self.0[segment]
    }

    /// The share of the segments that lie below a fraction.
    pub(super) fn progress(&self, fraction: f64) -> f64 {
        self.locate(fraction).map_or(fraction, |(segment, within)| (segment as f64 + within) / self.n_segments() as f64)
    }

    /// The inverse of [`Self::progress`].
    pub(super) fn fraction(&self, progress: f64) -> f64 {
        let Some(last) = self.n_segments().checked_sub(1) else { return progress };
        let scaled = progress * self.n_segments() as f64;
        let segment = (scaled as usize).min(last);
        self.0[segment] + (scaled - segment as f64) * self.width(segment)
    }

    /// The quadratic B-splines that are not zero at a fraction, with their values.
    pub(super) fn weights(&self, fraction: f64) -> [(usize, f32); 3] {
        let Some((segment, t)) = self.locate(fraction) else { return [(0, 1.0), (0, 0.0), (0, 0.0)] };
        let beside = |other: usize| self.width(segment) / (self.width(segment) + self.width(other));
        let first = ((1.0 - t) * (1.0 - t) * beside(segment.saturating_sub(1))) as f32;
        let last = (t * t * beside((segment + 1).min(self.n_segments() - 1))) as f32;
        [(segment, first), (segment + 1, 1.0 - first - last), (segment + 2, last)]
    }

    pub(super) fn is_sound(&self) -> bool {
        self.0.is_empty()
            || self.0.len() <= MAX_KNOTS
                && (self.0[0], self.0[self.n_segments()]) == (0.0, 1.0)
                && self.0.is_sorted_by(|a, b| a < b)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splines_on_uneven_knots_reproduce_a_line() {
        let knots = Knots::new((0..1000).map(|cell| (f64::from(cell) / 1000.0).powi(6)), 8);
        assert!(knots.is_sound() && knots.width(7) > 50.0 * knots.width(0));
        // A line's coefficients are its values in the middle of each segment, and of one more at either end.
        let mut middles: Vec<f64> = knots.0.windows(2).map(|ends| 0.5 * (ends[0] + ends[1])).collect();
        middles.insert(0, -0.5 * knots.width(0));
        middles.push(1.0 + 0.5 * knots.width(7));
        for fraction in (0..=100).map(|step| (f64::from(step) / 100.0).powi(3)) {
            let value: f64 = knots.weights(fraction).iter().map(|&(term, w)| f64::from(w) * middles[term]).sum();
            assert!((value - fraction).abs() < 1e-6);
            assert!((knots.fraction(knots.progress(fraction)) - fraction).abs() < 1e-12);
        }
    }
}
