//! Cells grouped by the factor on a gene's mean, so that a likelihood costs a few terms and not one a cell.

use super::{Cumulatives, Marginal};
use crate::counts::Column;

/// In log units. The spread inside a bin adds 0.002 to 1 / theta.
const BIN_WIDTH: f32 = 0.15;
const MAX_BINS: f32 = 64.0;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bin {
    /// The mean over the bin's cells.
    pub(crate) exposure: f64,
    pub(crate) n_cells: f64,
}

/// A cell's exposure is its size times exp(effects).
#[derive(Clone, Debug)]
pub(crate) struct Exposures {
    pub(crate) bins: Vec<Bin>,
    pub(crate) bin_of_cell: Vec<u8>,
}

impl Exposures {
    /// From each cell's positive exposure.
    pub(crate) fn new(exposures: &[f32]) -> Self {
        let logs: Vec<f32> = exposures.iter().map(|&exposure| crate::math::lanes::ln(exposure)).collect();
        let (low, high) = logs.iter().fold((f32::MAX, f32::MIN), |(low, high), &x| (low.min(x), high.max(x)));
        let per_unit = 1.0 / BIN_WIDTH.max((high - low) / (MAX_BINS - 1.0));
        let mut bin_of_cell: Vec<u8> = logs.iter().map(|log| ((log - low) * per_unit) as u8).collect();
        let mut slots = [Bin::default(); MAX_BINS as usize];
        for (&slot, &exposure) in bin_of_cell.iter().zip(exposures) {
            slots[usize::from(slot)].exposure += f64::from(exposure);
            slots[usize::from(slot)].n_cells += 1.0;
        }
        let mut bins = Vec::new();
        let bin_of_slot = slots.map(|Bin { exposure, n_cells }| {
            let bin = bins.len() as u8;
            if n_cells > 0.0 {
                bins.push(Bin { exposure: exposure / n_cells, n_cells });
            }
            bin
        });
        bin_of_cell.iter_mut().for_each(|slot| *slot = bin_of_slot[usize::from(*slot)]);
        Self { bins, bin_of_cell }
    }

    pub(crate) fn total(&self) -> f64 {
        self.bins.iter().map(|bin| bin.exposure * bin.n_cells).sum()
    }

    /// The distribution function in each bin, for the counts of a gene.
    pub(crate) fn cumulatives(&self, marginal: Marginal, column: &Column) -> Cumulatives<'_> {
        Cumulatives::new(marginal, &self.bins, column.iter().fold(0, |largest, &[_, count]| count.max(largest)))
    }
}
