//! The positions of the real cells, and the coarse summary of them that a model keeps.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::patch::MAX_COORDINATE;
use super::{Bounds, Knots, Patch, Point};
use crate::error::ensure;
use crate::{Labels, Result};

/// A patch's bounds are whole multiples of this fraction of the range, so that they are no cell's position.
const BOUNDS_STEPS: f64 = 64.0;
/// Of the whole range over that of most cells. Beyond it, the knots could no longer tell those cells apart.
const MAX_STRETCH: f64 = 1000.0;
/// With fewer cells, every curve of a patch is flat.
const MIN_CELLS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    Pseudotime,
    Spatial,
}

impl Space {
    /// That of the effect.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pseudotime => "pseudotime",
            Self::Spatial => "spatial",
        }
    }

    /// That of the covariate whose levels are the parts.
    pub fn part_name(self) -> &'static str {
        match self {
            Self::Pseudotime => "lineage",
            Self::Spatial => "section",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Positions {
    pub space: Space,
    /// One for each cell.
    pub points: Vec<Point>,
    /// Each cell's lineage or section, if there are several.
    pub parts: Option<Labels>,
    /// Kept as [`Smooth::columns`](super::Smooth::columns).
    pub columns: Vec<String>,
}

impl Positions {
    pub(super) fn part(&self, cell: u32) -> usize {
        self.parts.as_ref().map_or(0, |parts| parts.codes[cell as usize] as usize)
    }

    /// Fails if the curves would take the whole effect of a condition, because its cells lie apart from all others.
    pub(crate) fn ensure_overlap(&self, conditions: &Labels) -> Result<()> {
        let mut points: BTreeMap<(usize, u32), Vec<Point>> = BTreeMap::new();
        for (cell, &condition) in (0..).zip(&conditions.codes) {
            points.entry((self.part(cell), condition)).or_default().push(self.points[cell as usize]);
        }
        let boxes: Vec<_> =
            points.into_iter().filter_map(|(key, points)| Some((key, Bounds::around(points.into_iter())?))).collect();
        let mut is_apart = vec![true; conditions.names.len()];
        for of_part in boxes.chunk_by(|a, b| a.0.0 == b.0.0) {
            for ((_, condition), own) in of_part {
                // Alone in a part, a condition takes what sets the part apart.
                let n_met = of_part.iter().filter(|(_, other)| own.meets(other)).count();
                is_apart[*condition as usize] &= of_part.len() > 1 && n_met == 1;
            }
        }
        for (name, is_apart) in conditions.names.iter().zip(is_apart) {
            ensure!(
                !is_apart,
                "the effect of the condition {name:?} cannot be told apart from that of the {} positions, because no \
                 other condition has cells where it does; leave one of them out",
                self.space.name()
            );
        }
        Ok(())
    }

    /// Of each part. Fails unless the positions can be fitted.
    pub(crate) fn ranges(&self, n_cells: usize) -> Result<Vec<Bounds>> {
        let name = self.space.name();
        ensure!(self.points.len() == n_cells, "there are {} {name} positions for {n_cells} cells", self.points.len());
        for (cell, point) in self.points.iter().enumerate() {
            ensure!(point.iter().all(|x| x.abs() < MAX_COORDINATE), "the {name} position of cell {cell} is not finite");
        }
        let members = match &self.parts {
            Some(parts) => parts.members(self.space.part_name())?,
            None => vec![(0..n_cells as u32).collect()],
        };
        let range = |cells: &Vec<u32>| Bounds::around(cells.iter().map(|&cell| self.points[cell as usize]));
        let ranges: Vec<_> = members.iter().filter_map(range).collect();
        let axes = match self.space {
            Space::Pseudotime => &["pseudotime"][..],
            Space::Spatial => &["x coordinate", "y coordinate"],
        };
        for (part, range) in ranges.iter().enumerate() {
            let of_part = |parts: &Labels| format!(" of the {} {:?}", self.space.part_name(), parts.names[part]);
            let of_part = self.parts.as_ref().map_or(String::new(), of_part);
            for (at, (axis, width)) in axes.iter().zip(range.widths()).enumerate() {
                ensure!(
                    width > 0.0,
                    "every cell{of_part} has the same {axis}, so there is no change along it to learn"
                );
                let mut values: Vec<f64> = members[part].iter().map(|&cell| self.points[cell as usize][at]).collect();
                let [low, high] = [values.len() / 20, values.len() - 1 - values.len() / 20]
                    .map(|rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1);
                ensure!(
                    low == high || width < MAX_STRETCH * (high - low),
                    "nine in ten cells{of_part} have a {axis} from {low:?} to {high:?}, but all reach from {:?} to {:?}; \
                     leave out the distant cells, whose values may stand for missing ones",
                    range.low[at],
                    range.high[at]
                );
            }
        }
        Ok(ranges)
    }
}

impl Patch {
    /// For the points of one type in a part that has this range. More points get a finer spline and histogram.
    pub(super) fn new(points: &[Point], range: &Bounds) -> Self {
        let bounds = Bounds::around(points.iter().copied()).map_or(*range, |tight| Bounds {
            low: range
                .point(range.fractions(tight.low).map(|x| ((x * BOUNDS_STEPS).ceil() - 1.0).max(0.0) / BOUNDS_STEPS)),
            high: range.point(range.fractions(tight.high).map(|x| ((x * BOUNDS_STEPS).floor() + 1.0) / BOUNDS_STEPS)),
        });
        let n = points.len() as f64;
        let (segments, bins) = match bounds.widths() {
            [_, 0.0] => ([(n / 4.0).min(16.0) as u32, 0], [(n / 4.0).clamp(1.0, 256.0) as u32, 1]),
            widths => (squares(widths, n.min(144.0), 24.0), squares(widths, (n / 2.0).min(4096.0), 256.0)),
        };
        let segments = if points.len() < MIN_CELLS { [0, 0] } else { segments };
        let knots =
            [0, 1].map(|axis| Knots::new(points.iter().map(|&point| bounds.fractions(point)[axis]), segments[axis]));
        let mut patch =
            Self { bounds, knots, bins, cumulative: Vec::new(), log_sizes: Vec::new(), log_amplitudes: Vec::new() };
        let mut cumulative = vec![u32::from(points.is_empty()); (bins[0] * bins[1]) as usize];
        points.iter().for_each(|&point| cumulative[patch.bin(point, bins)] += 1);
        (1..cumulative.len()).for_each(|bin| cumulative[bin] += cumulative[bin - 1]);
        patch.cumulative = cumulative;
        patch.log_sizes = vec![0.0; patch.n_terms()];
        patch
    }
}

/// The steps along each axis that cut a box into about `n` squares.
fn squares(widths: [f64; 2], n: f64, most: f64) -> [u32; 2] {
    // Axes that differ more than this have different units.
    let aspect = (widths[0] / widths[1]).clamp(0.1, 10.0);
    [aspect, aspect.recip()].map(|aspect| ((n * aspect).sqrt().round().min(most) as u32).max(1))
}
