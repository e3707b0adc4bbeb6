//! What can predict a gene's curve in a cell type: its level there, and how it differs in the other types.

use faer::Mat;

use crate::fit::GeneTotal;
use crate::math::lanes;

/// Only the types with the most counts are compared.
const MAX_TYPES: usize = 8;

/// The genes seen in a type x (a constant, the log level, and log ratios to other types, damped where a gene is rare).
pub(crate) fn hints(totals: &[Vec<GeneTotal>], cell_type: usize) -> Mat<f32> {
    let sums: Vec<f32> = totals.iter().map(|genes| genes.iter().map(|gene| gene.sum).sum::<u64>() as f32).collect();
    let mut others: Vec<usize> = (0..totals.len()).filter(|&other| other != cell_type && sums[other] > 0.0).collect();
    others.sort_by(|&a, &b| sums[b].total_cmp(&sums[a]));
    let own = &totals[cell_type];
    Mat::from_fn(own.len(), 2 + others.len().min(MAX_TYPES), |row, column| match column {
        0 => 1.0,
        1 => 0.2 * lanes::ln(own[row].sum as f32),
        _ => {
            let other = others[column - 2];
            let found = totals[other].binary_search_by_key(&own[row].gene, |total| total.gene);
            let share = found.map_or(0.0, |at| totals[other][at].sum as f32) / sums[other];
            let floor = 3.0 / sums[cell_type].min(sums[other]);
            lanes::ln((share + floor) / (own[row].sum as f32 / sums[cell_type] + floor))
        }
    })
}
