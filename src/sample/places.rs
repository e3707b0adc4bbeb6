//! Where cells lie, and what that does to their sizes and means.

use multiversion::multiversion;
use rand::RngExt;

use super::means::expected_counts;
use super::{Group, Plan};
use crate::Matrix;
use crate::random::Streams;
use crate::smooth::{Patch, Point};

/// The positions at which a group's expected library size is taken.
const PROBES: usize = 256;
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// The curves of one group of cells.
#[derive(Clone, Copy)]
struct Curves<'a> {
    patch: &'a Patch,
    coefficients: &'a Matrix,
    first_term: usize,
}

/// A cell's position among the curves of its group.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    curves: Curves<'a>,
    pub(super) point: Point,
    /// The mean size factor there.
    pub(super) size: f32,
}

impl<'a> Curves<'a> {
    fn at(self, point: Point) -> Place<'a> {
        Place { curves: self, point, size: self.patch.size(point) }
    }
}

impl Place<'_> {
    pub(super) fn amplitude(&self) -> f32 {
        self.curves.patch.amplitude(self.point)
    }

    /// Adds the curves to the log means of the group.
    pub(super) fn log_means<'a>(&self, of_group: &[f32], buffer: &'a mut Vec<f32>) -> &'a [f32] {
        let Curves { patch, coefficients, first_term } = self.curves;
        buffer.clear();
        buffer.extend(of_group);
        for row in patch.stencil(self.point).as_chunks::<3>().0.iter().filter(|row| row[0].1 + row[1].1 > 0.0) {
            add_weighted(buffer, row.map(|(term, _)| coefficients.column(first_term + term)), row.map(|term| term.1));
        }
        buffer
    }
}

#[multiversion(targets = "simd")]
fn add_weighted(sums: &mut [f32], columns: [&[f32]; 3], weights: [f32; 3]) {
    for (((sum, a), b), c) in sums.iter_mut().zip(columns[0]).zip(columns[1]).zip(columns[2]) {
        *sum += weights[0] * a + weights[1] * b + weights[2] * c;
    }
}

impl Plan {
    fn curves(&self, group: &Group) -> Option<Curves<'_>> {
        let (effect, smooth) = self.model.smooth()?;
        let part = effect.term(&self.model.covariates, &group.levels);
        let (patch, first_term) = smooth.cell_types[group.cell_type].patch(part);
        Some(Curves { patch, coefficients: &effect.coefficients[group.cell_type], first_term })
    }

    /// Where the request put a cell, or else where its own stream does. `None` if the model has no positions.
    pub(super) fn place(&self, cell: u64, group: &Group) -> Option<Place<'_>> {
        let curves = self.curves(group)?;
        let drawn = || curves.patch.draw(Streams::new(self.seed, "position").stream(cell).random());
        Some(curves.at(self.layout.positions.get(cell as usize).copied().unwrap_or_else(drawn)))
    }

    /// The places that a table gives to the cells of each group, each with the cell's given size or else the mean one.
    pub(super) fn given_places(&self) -> Vec<Vec<Place<'_>>> {
        let mut places = vec![Vec::new(); self.layout.groups.len()];
        let n_given = self.layout.positions.len() as u64;
        for (cell, group) in (0..).zip(self.layout.groups_of(0..n_given)) {
            let given = |place: Place<'_>| self.layout.size_factors.get(cell as usize).copied().unwrap_or(place.size);
            places[group]
                .extend(self.place(cell, &self.layout.groups[group]).map(|at| Place { size: given(at), ..at }));
        }
        places
    }

    /// The expected library size in a group that has these log means, at the `given` places or else at drawn ones.
    ///
    /// Given sizes are left out, since the plan applies them cell by cell. `None` if the model has no positions.
    pub(super) fn expected_at_places(&self, group: &Group, given: &[Place<'_>], log_means: &[f32]) -> Option<f64> {
        let curves = self.curves(group)?;
        let n_even = 16 * PROBES;
        let even = |at: usize| {
            curves.at(curves.patch.draw([(at as f64 + 0.5) / n_even as f64, (at as f64 * GOLDEN_RATIO).fract()]))
        };
        let places: Vec<_> = if given.is_empty() { (0..n_even).map(even).collect() } else { given.to_vec() };
        // Sizes vary much with position, and cost nothing. The sum of the curves varies little, and is only probed.
        let (stride, mut buffer) = (places.len().div_ceil(PROBES), Vec::new());
        let (mut total, mut weight) = (0.0, 0.0);
        for place in places.iter().skip(stride / 2).step_by(stride) {
            total += f64::from(place.size) * expected_counts(place.log_means(log_means, &mut buffer));
            weight += f64::from(place.size);
        }
        let mean_size = places.iter().map(|place| f64::from(place.size)).sum::<f64>() / places.len() as f64;
        Some(total / weight * if self.layout.size_factors.is_empty() { mean_size } else { 1.0 })
    }
}
