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

/// The genes of a type that are not flat, with their coefficients.
#[derive(Debug)]
pub(super) struct Varying {
    rows: Vec<usize>,
    coefficients: Matrix,
}

impl Varying {
    /// None unless they are few, and the cells are enough to pay for finding them. The counts are the same either way.
    pub(super) fn new(coefficients: &Matrix, n_cells: u64) -> Option<Self> {
        if n_cells < coefficients.columns() as u64 {
            return None;
        }
        let mut lengths = vec![0.0; coefficients.rows()];
        for term in 0..coefficients.columns() {
            lengths.iter_mut().zip(coefficients.column(term)).for_each(|(sum, value)| *sum += value.abs());
        }
        let rows: Vec<usize> = (0..lengths.len()).filter(|&row| lengths[row] > 0.0).collect();
        let select = || coefficients.select_rows(&Vec::from_iter(rows.iter().copied().map(Some)));
        let coefficients = (4 * rows.len() < lengths.len()).then(select)?;
        Some(Self { rows, coefficients })
    }
}

/// The curves of one group of cells.
#[derive(Clone, Copy)]
struct Curves<'a> {
    patch: &'a Patch,
    coefficients: &'a Matrix,
    varying: Option<&'a Varying>,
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
        buffer.clear();
        buffer.extend(of_group);
        match self.curves.varying {
            None => self.add_curves(self.curves.coefficients, buffer),
            Some(Varying { rows, coefficients }) => {
                buffer.extend(rows.iter().map(|&row| of_group[row]));
                let (all, varying) = buffer.split_at_mut(of_group.len());
                self.add_curves(coefficients, varying);
                rows.iter().zip(varying).for_each(|(&row, log_mean)| all[row] = *log_mean);
            }
        }
        &buffer[..of_group.len()]
    }

    fn add_curves(&self, coefficients: &Matrix, sums: &mut [f32]) {
        let Curves { patch, first_term, .. } = self.curves;
        for row in patch.stencil(self.point).as_chunks::<3>().0.iter().filter(|row| row[0].1 + row[1].1 > 0.0) {
            add_weighted(sums, row.map(|(term, _)| coefficients.column(first_term + term)), row.map(|term| term.1));
        }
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
        let varying = self.genes[group.cell_type].varying.as_ref();
        Some(Curves { patch, coefficients: &effect.coefficients[group.cell_type], varying, first_term })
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
