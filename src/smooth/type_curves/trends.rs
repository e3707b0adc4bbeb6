//! Curves of what is measured once in each cell: its size, and its distance along the factors.

use faer::RowRef;

use super::{Part, TypeCurves};
use crate::math::lanes;
use crate::smooth::patch::MAX_LOG_AMPLITUDE;
use crate::smooth::prior::Prior;

/// Values are fitted as if they were a gene with this mean count.
const MEAN_COUNT: f32 = 1e4;

impl TypeCurves<'_> {
    /// Learns how the sizes of the cells follow their positions.
    pub(crate) fn fit_sizes(&mut self, sizes: &[f32]) {
        let splines = self.log_trend(sizes, lanes::mean(sizes));
        self.parts.iter_mut().zip(splines).for_each(|(part, spline)| part.patch.log_sizes = spline);
    }

    /// Learns the amplitude of the factors, from each cell's sum of their squares.
    pub(crate) fn fit_amplitudes(&mut self, squares: &[f32]) {
        let splines = self.log_trend(squares, lanes::mean(squares));
        let root = |log_square: &f32| (0.5 * log_square).clamp(-MAX_LOG_AMPLITUDE, MAX_LOG_AMPLITUDE);
        for (part, spline) in self.parts.iter_mut().zip(splines) {
            part.patch.log_amplitudes = spline.iter().map(root).collect();
        }
    }

    /// For each part, a spline of the logarithm of the local mean of the cells' values, over the `usual` one.
    pub(super) fn log_trend(&self, values: &[f32], usual: f32) -> Vec<Vec<f32>> {
        let ones = vec![1.0; values.len()];
        let column: Vec<_> =
            (0..).zip(values).map(|(cell, value)| [cell, (MEAN_COUNT * value / usual) as u32]).collect();
        let mut bins = self.without_counts(&ones);
        self.add_counts(&mut bins, &column, &ones);
        let (_, spline) = self.fit_bins(
            &Vec::from_iter(self.parts.iter().map(|part| Prior::new(&part.basis, &[]))),
            RowRef::from_slice(&[]),
            &bins,
        );
        let of_part = |Part { bins: own, terms, .. }: &Part| {
            // One made-up cell of the usual value keeps a part with a few cells from getting theirs.
            let (sum, n_cells) = (bins[own.clone()].iter())
                .fold((1.0, 1.0), |(sum, n), bin| (sum + bin.count / f64::from(MEAN_COUNT), n + bin.n_cells));
            let level = (sum / n_cells).ln().clamp(-9.0, 9.0) as f32;
            terms.clone().map(|term| level + spline.get(term).unwrap_or(&0.0)).collect()
        };
        self.parts.iter().map(of_part).collect()
    }
}
