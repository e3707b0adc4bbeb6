//! Where the cells of one type lie in one part, and the spline that spans them.

use serde::{Deserialize, Serialize};

use super::Knots;

/// Spatial coordinates, or a pseudotime and zero.
pub type Point = [f64; 2];

pub(super) const MAX_COORDINATE: f64 = 1e100;
pub(super) const MAX_LOG_AMPLITUDE: f32 = 1.5;
const MAX_STEPS: u32 = 1024;
/// Of the range. Held-out cells may lie this far beyond the fitted ones.
const MARGIN: f64 = 0.02;

/// A box. An axis may have no width.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    pub low: Point,
    pub high: Point,
}

impl Bounds {
    /// `None` without points.
    pub(super) fn around(points: impl Iterator<Item = Point>) -> Option<Self> {
        points.map(|point| Self { low: point, high: point }).reduce(|a, b| Self {
            low: [0, 1].map(|axis| a.low[axis].min(b.low[axis])),
            high: [0, 1].map(|axis| a.high[axis].max(b.high[axis])),
        })
    }

    pub(super) fn widths(&self) -> [f64; 2] {
        [0, 1].map(|axis| self.high[axis] - self.low[axis])
    }

    /// From zero to one along each axis. A point outside counts as the nearest one inside.
    pub(super) fn fractions(&self, point: Point) -> [f64; 2] {
        let widths = self.widths();
        [0, 1].map(|axis| ((point[axis] - self.low[axis]) / widths[axis].max(f64::MIN_POSITIVE)).clamp(0.0, 1.0))
    }

    pub(super) fn point(&self, fractions: [f64; 2]) -> Point {
        [0, 1].map(|axis| (self.low[axis] + fractions[axis] * self.widths()[axis]).min(self.high[axis]))
    }

    pub(super) fn admits(&self, point: Point) -> bool {
        let margins = self.widths().map(|width| MARGIN * width);
        (0..2).all(|axis| (self.low[axis] - margins[axis]..=self.high[axis] + margins[axis]).contains(&point[axis]))
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        (0..2).all(|axis| self.low[axis] <= other.high[axis] && other.low[axis] <= self.high[axis])
    }

    pub(super) fn is_sound(&self) -> bool {
        (0..2).all(|axis| [-MAX_COORDINATE, self.low[axis], self.high[axis], MAX_COORDINATE].is_sorted())
    }
}

/// The terms that are not zero at a point, with weights that add up to one.
pub(crate) type Stencil = [(usize, f32); 9];

pub(super) fn value(stencil: &Stencil, coefficients: &[f32]) -> f32 {
    stencil.iter().map(|&(term, weight)| weight * coefficients[term]).sum()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    /// Beyond them, curves keep the value that they have at the edge.
    pub bounds: Bounds,
    /// Of the spline along each axis, as fractions of the bounds.
    pub knots: [Knots; 2],
    /// Of the histogram from which new positions are drawn. Like segments, bins are narrow where cells are dense.
    pub bins: [u32; 2],
    /// The cells in each bin and those before it.
    pub cumulative: Vec<u32>,
    /// For each term, its coefficient in the logarithm of the cells' mean size.
    pub log_sizes: Vec<f32>,
    /// The same for the amplitude of the factors besides depth. Without any, it is one.
    #[serde(default)]
    pub log_amplitudes: Vec<f32>,
}

impl Patch {
    /// The terms along each axis. The first axis varies fastest.
    pub(super) fn shape(&self) -> [usize; 2] {
        self.knots.each_ref().map(Knots::n_terms)
    }

    pub(super) fn n_terms(&self) -> usize {
        self.shape().iter().product()
    }

    pub(crate) fn stencil(&self, point: Point) -> Stencil {
        let fractions = self.bounds.fractions(point);
        let [across, up] = [0, 1].map(|axis| self.knots[axis].weights(fractions[axis]));
        let width = self.shape()[0];
        std::array::from_fn(|at| (up[at / 3].0 * width + across[at % 3].0, up[at / 3].1 * across[at % 3].1))
    }

    /// The bin that holds a point, when there are this many along each axis. The first axis varies fastest.
    pub(super) fn bin(&self, point: Point, steps: [u32; 2]) -> usize {
        let fractions = self.bounds.fractions(point);
        let step = |axis: usize| self.knots[axis].progress(fractions[axis]) * f64::from(steps[axis]);
        let [x, y] = [0, 1].map(|axis| (step(axis) as u32).min(steps[axis] - 1));
        (y * steps[0] + x) as usize
    }

    /// The mean size factor of the cells at a point.
    pub(crate) fn size(&self, point: Point) -> f32 {
        value(&self.stencil(point), &self.log_sizes).exp()
    }

    /// How much the cells at a point differ from each other along the factors, against the whole type.
    pub(crate) fn amplitude(&self, point: Point) -> f32 {
        if self.log_amplitudes.is_empty() { 1.0 } else { value(&self.stencil(point), &self.log_amplitudes).exp() }
    }

    /// The position that two uniform numbers below one stand for.
    pub(crate) fn draw(&self, uniforms: [f64; 2]) -> Point {
        let last = self.cumulative.len() - 1;
        let rank = uniforms[0] * f64::from(self.cumulative[last]);
        let bin = self.cumulative.partition_point(|&cells| f64::from(cells) <= rank).min(last);
        let before = bin.checked_sub(1).map_or(0.0, |bin| f64::from(self.cumulative[bin]));
        let across = (rank - before) / (f64::from(self.cumulative[bin]) - before).max(1.0);
        let (x, y) = (bin as u32 % self.bins[0], bin as u32 / self.bins[0]);
        let steps = [f64::from(x) + across, f64::from(y) + uniforms[1]];
        self.bounds.point([0, 1].map(|axis| self.knots[axis].fraction(steps[axis] / f64::from(self.bins[axis]))))
    }

    pub(super) fn is_sound(&self) -> bool {
        self.bounds.is_sound()
            && self.knots.iter().all(Knots::is_sound)
            && self.bins.iter().all(|bins| (1..=MAX_STEPS).contains(bins))
            && self.cumulative.len() == (self.bins[0] * self.bins[1]) as usize
            && self.cumulative.is_sorted()
            && self.log_sizes.len() == self.n_terms()
            && self.log_sizes.iter().all(|log_size| log_size.abs() <= 20.0)
            && [0, self.n_terms()].contains(&self.log_amplitudes.len())
            && self.log_amplitudes.iter().all(|log_amplitude| log_amplitude.abs() <= MAX_LOG_AMPLITUDE)
    }
}
