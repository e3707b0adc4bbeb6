//! How the cells of a type vary: a mixture of Gaussians over the factors, the first of which sets the size.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::random::{Stream, WideStream};
use crate::{Matrix, Result};

/// The knots of the size curve span the first factor from minus this to plus this.
const KNOT_REACH: f32 = 4.0;
/// Of any mean, root or log size. A fit stays far below it.
const LIMIT: f32 = 40.0;
/// A fit keeps sizes within this of the typical one, in log units, even for two cells of wildly different depth.
const MAX_LOG_SIZE: f32 = 12.0;

/// A sub-population, whose factors are mean + root · standard normals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Component {
    pub share: f32,
    pub mean: Vec<f32>,
    /// The lower Cholesky factor of the covariance.
    pub root: Matrix,
}

/// The joint distribution of a cell's size and factors. A fit gives the factors mean zero and unit covariance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Population {
    pub components: Vec<Component>,
    /// Ascending, at evenly spaced values of the first factor from -4 to 4. Sizes have mean one.
    pub log_sizes: Vec<f32>,
}

impl Component {
    /// The first factor of a cell whose first standard normal is `normal`.
    pub(crate) fn first_factor(&self, normal: f32) -> f32 {
        self.mean[0] + self.root.get(0, 0) * normal
    }

    /// The inverse of [`Self::first_factor`].
    pub(crate) fn first_normal(&self, factor: f32) -> f32 {
        (factor - self.mean[0]) / self.root.get(0, 0)
    }

    /// Values of the first standard normal, each with the share of all cells that it stands for.
    pub(crate) fn quadrature(&self) -> impl Iterator<Item = (f32, f32)> {
        const STEP: f32 = 0.05;
        let scale = self.share * STEP / std::f32::consts::TAU.sqrt();
        (-100..=100).map(|step| step as f32 * STEP).map(move |normal| (normal, scale * (-0.5 * normal * normal).exp()))
    }
}

impl Population {
    /// `log_size` maps the first factor to the logarithm of the size, up to a constant.
    pub(crate) fn new(components: Vec<Component>, log_size: impl Fn(f32) -> f32) -> Self {
        const GAPS: usize = 40;
        // The running maximum keeps rounding from turning a flat stretch downhill.
        let mut highest = -MAX_LOG_SIZE;
        let at_knot = |knot: usize| {
            highest = highest.max(log_size(KNOT_REACH * (2.0 * knot as f32 / GAPS as f32 - 1.0)));
            highest.min(MAX_LOG_SIZE)
        };
        let log_sizes = (0..=GAPS).map(at_knot).collect();
        let mut population = Self { components, log_sizes };
        let excess = population.mean_size().ln();
        population.log_sizes.iter_mut().for_each(|log_size| *log_size -= excess);
        population
    }

    pub(crate) fn n_factors(&self) -> usize {
        self.components[0].mean.len()
    }

    pub(crate) fn size_at(&self, first_factor: f32) -> f32 {
        let gaps = self.log_sizes.len() - 1;
        let position = (0.5 + 0.5 * first_factor / KNOT_REACH).clamp(0.0, 1.0) * gaps as f32;
        let knot = (position as usize).min(gaps - 1);
        let (left, right) = (self.log_sizes[knot], self.log_sizes[knot + 1]);
        (left + (position - knot as f32) * (right - left)).exp()
    }

    /// Draws a cell's factors, given its size if that is known, and returns the size.
    pub(super) fn draw(&self, size: Option<f32>, stream: &mut Stream, factors: &mut [f32]) -> f32 {
        WideStream::new(stream).fill_normal(factors);
        let first = size.and_then(|size| self.first_factor_at(size));
        let component = self.choose_component(first, stream.random());
        if let Some(first) = first {
            factors[0] = component.first_normal(first);
        }
        // From the last row up, so that each row still finds the normals that it needs.
        for row in (0..factors.len()).rev() {
            let spread: f32 = (0..=row).map(|column| component.root.get(row, column) * factors[column]).sum();
            factors[row] = component.mean[row] + spread;
        }
        size.unwrap_or_else(|| self.size_at(factors[0]))
    }

    /// None if all cells have one size, which then says nothing of the factors.
    fn first_factor_at(&self, size: f32) -> Option<f32> {
        let (log_size, gaps) = (size.ln(), self.log_sizes.len() - 1);
        let knot = self.log_sizes[1..gaps].partition_point(|&at| at < log_size);
        let (left, right) = (self.log_sizes[knot], self.log_sizes[knot + 1]);
        let position = knot as f32 + ((log_size - left) / (right - left).max(1e-9)).clamp(0.0, 1.0);
        (self.log_sizes[0] < self.log_sizes[gaps]).then_some(KNOT_REACH * (2.0 * position / gaps as f32 - 1.0))
    }

    fn choose_component(&self, first_factor: Option<f32>, uniform: f64) -> &Component {
        let weight = |component: &Component| {
            let density = |factor| {
                (-0.5 * f64::from(component.first_normal(factor)).powi(2)).exp() / f64::from(component.root.get(0, 0))
            };
            f64::from(component.share) * first_factor.map_or(1.0, density)
        };
        let mut left = uniform * self.components.iter().map(weight).sum::<f64>();
        let reaches = |component: &&Component| {
            left -= weight(component);
            left < 0.0
        };
        self.components.iter().find(reaches).unwrap_or(&self.components[0])
    }

    fn mean_size(&self) -> f32 {
        let part = |component: &Component| -> f32 {
            component.quadrature().map(|(normal, share)| share * self.size_at(component.first_factor(normal))).sum()
        };
        self.components.iter().map(part).sum()
    }

    pub(super) fn validate(&self) -> Result<()> {
        let shares: f32 = self.components.iter().map(|component| component.share).sum();
        ensure!((shares - 1.0).abs() < 1e-3, "the shares of a type's sub-populations must add up to one");
        let n_factors = self.n_factors();
        let are_bounded = |values: &[f32]| values.iter().all(|value| value.abs() <= LIMIT);
        for Component { share, mean, root } in &self.components {
            ensure!(
                *share > 0.0
                    && n_factors > 0
                    && mean.len() == n_factors
                    && are_bounded(mean)
                    && root.columns() == n_factors
                    && root.is_sound(n_factors, LIMIT)
                    && root.get(0, 0) >= 1e-4,
                "a sub-population needs a positive share, and a mean and a root within ±{LIMIT} for each factor"
            );
        }
        ensure!(
            self.log_sizes.len() > 1
                && self.log_sizes.is_sorted()
                && are_bounded(&self.log_sizes)
                && (self.mean_size() - 1.0).abs() < 0.01,
            "a type's size factors must ascend and have a mean of one"
        );
        Ok(())
    }
}
