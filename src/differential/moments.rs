//! The tests that need only the number, mean and variance of each group's non-zero values.

use std::ops::Range;

use super::{Cells, MIN_CELLS, tails};
use crate::Result;

/// The logarithms of counts below this are taken once for each cell.
const TABULATED: usize = 128;

#[derive(Clone, Copy, Default)]
struct Positives {
    n: f64,
    sum: f64,
    squares: f64,
}

impl Positives {
    fn mean(&self) -> f64 {
        self.sum / self.n
    }

    /// The sum of squared deviations, with what rounding leaves of equal values taken as zero.
    fn deviations(&self) -> f64 {
        let deviations = self.squares - self.sum * self.mean();
        if deviations > 1e-12 * self.squares { deviations } else { 0.0 }
    }
}

/// For each gene and group, of ln(CPM + 1).
fn positives(cells: &Cells<'_>, range: Range<usize>) -> Result<Vec<[Positives; 2]>> {
    let mut all = vec![[Positives::default(); 2]; range.len()];
    for (cell, size) in cells.sizes.iter().enumerate() {
        let ((genes, counts), group, scale) = (cells.row(cell, &range)?, cells.group(cell), 1e6 / size);
        let value_of = |count: u32| (f64::from(count) * scale + 1.0).ln();
        let mut known = [0.0; TABULATED];
        let n_known = TABULATED.min(genes.len() / 8);
        (0..).zip(&mut known[..n_known]).for_each(|(count, value)| *value = value_of(count));
        for (&gene, &count) in genes.iter().zip(counts) {
            let value = known[..n_known].get(count as usize).copied().unwrap_or_else(|| value_of(count));
            let positives = &mut all[gene as usize - range.start][group];
            positives.n += 1.0;
            positives.sum += value;
            positives.squares += value * value;
        }
    }
    Ok(all)
}

/// Tests the genes that are seen in more than five cells and 5% of both groups.
pub(super) fn t_nonzero(cells: &Cells<'_>, range: Range<usize>) -> Result<Vec<f64>> {
    let test = |[a, b]: [Positives; 2]| {
        let is_seen = [a, b].iter().zip(cells.n_cells).all(|(group, n_cells)| group.n > (0.05 * n_cells).max(5.0));
        let [of_a, of_b] = [a, b].map(|group| group.deviations() / (group.n * (group.n - 1.0)));
        let variance = of_a + of_b;
        if !is_seen || variance == 0.0 {
            return f64::NAN;
        }
        let degrees = variance * variance / (of_a * of_a / (a.n - 1.0) + of_b * of_b / (b.n - 1.0));
        tails::student((a.mean() - b.mean()).powi(2) / variance, degrees)
    };
    Ok(positives(cells, range)?.into_iter().map(test).collect())
}

/// A part that cannot be fitted adds neither to the statistic nor to its degrees of freedom.
pub(super) fn hurdle(cells: &Cells<'_>, range: Range<usize>) -> Result<Vec<f64>> {
    let [n_first, n_second] = cells.n_cells;
    let test = |[a, b]: [Positives; 2]| {
        let (seen, n_cells) = (a.n + b.n, n_first + n_second);
        if seen < MIN_CELLS {
            return f64::NAN;
        }
        let detection = (seen < n_cells)
            .then(|| 2.0 * (binomial(a.n, n_first) + binomial(b.n, n_second) - binomial(seen, n_cells)));
        let variance = (a.deviations() + b.deviations()) / (seen - 2.0) * (1.0 / a.n + 1.0 / b.n);
        let level = (a.n > 0.0 && b.n > 0.0 && variance > 0.0)
            .then(|| tails::t_as_chi_square((a.mean() - b.mean()).powi(2) / variance, seen - 2.0));
        match (detection, level) {
            (Some(detection), Some(level)) => (-0.5 * (detection + level).abs()).exp(),
            (Some(only), None) | (None, Some(only)) => tails::chi_square(only),
            (None, None) => f64::NAN,
        }
    };
    Ok(positives(cells, range)?.into_iter().map(test).collect())
}

/// The log-likelihood at the observed share.
fn binomial(successes: f64, trials: f64) -> f64 {
    [successes, trials - successes].iter().filter(|&&n| n > 0.0).map(|n| n * (n / trials).ln()).sum()
}

pub(super) fn proportion(cells: &Cells<'_>, range: Range<usize>) -> Result<Vec<f64>> {
    let mut seen = vec![[0_u32; 2]; range.len()];
    for cell in 0..cells.sizes.len() {
        let group = cells.group(cell);
        cells.row(cell, &range)?.0.iter().for_each(|&gene| seen[gene as usize - range.start][group] += 1);
    }
    let [n_first, n_second] = cells.n_cells;
    let test = |seen: [u32; 2]| {
        let [a, b] = seen.map(f64::from);
        let share = (a + b) / (n_first + n_second);
        if a + b < MIN_CELLS || share == 1.0 {
            return f64::NAN;
        }
        let variance = share * (1.0 - share) * (1.0 / n_first + 1.0 / n_second);
        tails::chi_square((a / n_first - b / n_second).powi(2) / variance)
    };
    Ok(seen.into_iter().map(test).collect())
}
