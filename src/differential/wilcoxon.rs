//! The rank-sum test of all genes at once, without sorting any gene's values.
//!
//! A cell has few distinct counts, so its genes fall into a few runs of one normalised value. Sorting the runs
//! of all cells, and walking through them, shows every gene its values in ascending order.

use std::ops::Range;

use super::{Cells, MIN_CELLS, tails};
use crate::{Result, memory};

/// Larger counts are rare, and each is a run of its own.
const GROUPED: usize = 256;

/// Genes that have one count in one cell.
struct Run {
    value: f64,
    start: usize,
    len: u32,
    is_second: bool,
}

/// What a gene has been shown so far. A pair has one value from each group.
#[derive(Clone, Copy, Default)]
struct Tally {
    value: f64,
    seen: [u32; 2],
    /// Of `seen`, those that equal `value`.
    tied: [u32; 2],
    /// Twice the pairs in which the second group's value is larger, plus those that are tied.
    twice_wins: u64,
    /// A third of the sum of t³ - t over the sets of t tied values.
    ties: f64,
}

impl Tally {
    #[inline(always)]
    fn add<const GROUP: usize>(&mut self, value: f64) {
        let keep = u32::from(value.to_bits() == self.value.to_bits());
        let mut tied = self.tied.map(|tied| tied * keep);
        let n_tied = f64::from(tied[0] + tied[1]);
        self.ties += n_tied * (n_tied + 1.0);
        self.twice_wins += if GROUP == 0 { tied[1].into() } else { 2 * u64::from(self.seen[0]) - u64::from(tied[0]) };
        tied[GROUP] += 1;
        self.seen[GROUP] += 1;
        (self.value, self.tied) = (value, tied);
    }

    fn p_value(&self, [n_first, n_second]: [f64; 2]) -> f64 {
        let (n, seen) = (n_first + n_second, self.seen.map(f64::from));
        let zeros = [n_first - seen[0], n_second - seen[1]];
        let wins = 0.5 * self.twice_wins as f64 + zeros[0] * (seen[1] + 0.5 * zeros[1]);
        let n_zeros = zeros[0] + zeros[1];
        let ties = 3.0 * self.ties + n_zeros.powi(3) - n_zeros;
        let variance = n_first * n_second / 12.0 * (n + 1.0 - ties / (n * (n - 1.0)));
        if n - n_zeros < MIN_CELLS || f64::from(self.tied[0] + self.tied[1]) == n {
            return f64::NAN;
        }
        let excess = wins - 0.5 * n_first * n_second;
        let score = (excess.abs() - 0.5).max(0.0) / variance.sqrt();
        tails::skewed(score, excess.signum() * skewness(n_first, n_second, n_zeros / n))
    }
}

/// Of the second group's rank sum under permutation, where a share of the cells is tied at zero.
///
/// It vanishes for equal groups. For unequal ones, ignoring it makes rare genes significant far too often.
fn skewness(n_first: f64, n_second: f64, zeros: f64) -> f64 {
    let n = n_first + n_second;
    let of_ranks = zeros.powi(3) * (1.0 - zeros) / 8.0 / ((1.0 - zeros.powi(3)) / 12.0).powf(1.5);
    of_ranks * (n_first - n_second) / (n - 2.0) * ((n - 1.0) / (n_first * n_second)).sqrt()
}

pub(super) fn p_values(cells: &Cells<'_>, range: Range<usize>) -> Result<Vec<f64>> {
    let (mut runs, genes) = runs_of(cells, &range)?;
    // Positive numbers have the order of their bits.
    runs.sort_unstable_by_key(|run| run.value.to_bits());
    let mut tallies = vec![Tally::default(); range.len()];
    for run in runs {
        cells.control.check()?;
        let genes = genes[run.start..][..run.len as usize].iter();
        if run.is_second {
            genes.for_each(|&gene| tallies[gene as usize].add::<1>(run.value));
        } else {
            genes.for_each(|&gene| tallies[gene as usize].add::<0>(run.value));
        }
    }
    Ok(tallies.iter().map(|tally| tally.p_value(cells.n_cells)).collect())
}

/// The runs, and their genes as positions in the range.
fn runs_of(cells: &Cells<'_>, range: &Range<usize>) -> Result<(Vec<Run>, Vec<u32>)> {
    let (mut runs, mut sorted, mut end) = (Vec::new(), memory::zeros::<u32>(cells.counts.n_nonzero())?, 0);
    for (cell, size) in cells.sizes.iter().enumerate() {
        let ((genes, counts), is_second) = (cells.row(cell, range)?, cells.is_second[cell]);
        let mut push =
            |count: u32, start, len| runs.push(Run { value: f64::from(count) / size, start, len, is_second });
        let bucket = |count: u32| (count as usize).min(GROUPED);
        // A counting sort: first each bucket's length, then its cursor.
        let mut cursors = [0_usize; GROUPED + 1];
        counts.iter().for_each(|&count| cursors[bucket(count)] += 1);
        for (count, cursor) in (0..).zip(&mut cursors) {
            let len = std::mem::replace(cursor, end);
            if len > 0 && bucket(count) < GROUPED {
                push(count, end, len as u32);
            }
            end += len;
        }
        for (&gene, &count) in genes.iter().zip(counts) {
            let cursor = &mut cursors[bucket(count)];
            if bucket(count) == GROUPED {
                push(count, *cursor, 1);
            }
            sorted[*cursor] = gene - range.start as u32;
            *cursor += 1;
        }
    }
    Ok((runs, sorted))
}
