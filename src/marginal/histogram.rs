//! All that a gene's likelihood needs: its distinct counts, and a few sums for each exposure bin.

use super::Exposures;
use crate::counts::Column;

/// Counts below this are tallied; the few above are sorted.
const TALLIED: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct BinSums {
    pub(crate) exposure: f64,
    pub(crate) n_cells: f64,
    pub(crate) positives: f64,
    pub(crate) sum: f64,
    pub(crate) squares: f64,
}

/// Reusable from gene to gene.
#[derive(Debug, Default)]
pub(crate) struct Histogram {
    /// Each distinct positive count, ascending, with the number of cells that have it.
    pub(crate) values: Vec<(u32, f64)>,
    pub(crate) bins: Vec<BinSums>,
    large: Vec<u32>,
}

impl Histogram {
    pub(crate) fn fill(&mut self, column: &Column, exposures: &Exposures) {
        let mut tally = [0_u32; TALLIED];
        let mut largest_tallied = 0;
        self.large.clear();
        for &[_, count] in column {
            if let Some(cells) = tally.get_mut(count as usize) {
                *cells += 1;
                largest_tallied = largest_tallied.max(count);
            } else {
                self.large.push(count);
            }
        }
        self.large.sort_unstable();
        let small = (0..=largest_tallied).zip(tally).filter(|&(_, cells)| cells > 0);
        let large = self.large.chunk_by(u32::eq).map(|run| (run[0], run.len() as u32));
        self.values.clear();
        self.values.extend(small.chain(large).map(|(count, cells)| (count, f64::from(cells))));

        self.bins.clear();
        self.bins.extend(exposures.bins.iter().map(|bin| BinSums {
            exposure: bin.exposure,
            n_cells: bin.n_cells,
            positives: 0.0,
            sum: 0.0,
            squares: 0.0,
        }));
        if let [only] = &mut self.bins[..] {
            self.values.iter().for_each(|&(count, cells)| only.add(count, cells));
        } else {
            for &[cell, count] in column {
                self.bins[usize::from(exposures.bin_of_cell[cell as usize])].add(count, 1.0);
            }
        }
    }

    pub(crate) fn total(&self, of_bin: impl Fn(&BinSums) -> f64) -> f64 {
        self.bins.iter().map(of_bin).sum()
    }

    /// The spans between distinct counts, each with the number of cells whose count reaches its end.
    pub(crate) fn steps(&self) -> impl Iterator<Item = (u32, u32, f64)> + Clone {
        self.values.iter().scan((0, self.total(|bin| bin.positives)), |(from, reaching), &(count, cells)| {
            let step = (*from, count, *reaching);
            (*from, *reaching) = (count, *reaching - cells);
            Some(step)
        })
    }

    /// The mean count at an exposure of one.
    pub(crate) fn mean(&self) -> f64 {
        self.total(|bin| bin.sum) / self.total(|bin| bin.exposure * bin.n_cells)
    }
}

impl BinSums {
    fn add(&mut self, count: u32, cells: f64) {
        let count = f64::from(count);
        self.positives += cells;
        self.sum += cells * count;
        self.squares += cells * count * count;
    }

    /// The sum of squared deviations from `mean` times the exposure.
    pub(crate) fn deviations(&self, mean: f64) -> f64 {
        let expected = mean * self.exposure;
        self.squares - 2.0 * expected * self.sum + self.n_cells * expected * expected
    }
}
