//! The second pass over the counts: a seeded sample of each type, within a budget of non-zeros.

use rand::seq::SliceRandom;

use super::survey::{Survey, read_checked};
use super::{FitOptions, Pilot};
use crate::counts::{Csr, RowBlocks};
use crate::random::Streams;
use crate::{Control, Result, memory};

/// A type keeps this many cells even if they exceed its part of the budget.
const MIN_CELLS: usize = 20;

/// The cells to use of each type. Types get equal parts of the budget, and small ones pass on what they leave.
pub(super) fn choose(members: &[Vec<u32>], survey: &Survey, options: &FitOptions) -> Vec<Vec<u32>> {
    // An empty cell takes room too.
    let cost = |cell: u32| u64::from(survey.genes_detected[cell as usize]).max(1);
    let mut by_cost: Vec<(u64, usize)> =
        members.iter().map(|cells| cells.iter().map(|&cell| cost(cell)).sum()).zip(0..).collect();
    by_cost.sort_unstable();
    let mut chosen = members.to_vec();
    let mut budget = options.max_nonzeros;
    for (done, &(whole, cell_type)) in by_cost.iter().enumerate() {
        let part = budget / (members.len() - done) as u64;
        if whole > part {
            let cells = &mut chosen[cell_type];
            cells.shuffle(&mut Streams::new(options.seed, "subsample").stream(cell_type as u64));
            // By the mean cost, so that stopping does not favour small cells.
            let affordable = cells.len() as f64 * part as f64 / whole as f64;
            cells.truncate(MIN_CELLS.max(affordable as usize));
            cells.sort_unstable();
        }
        budget -= whole.min(part);
    }
    chosen
}

/// The rows of the chosen cells, type by type.
pub(super) fn gather(
    counts: &dyn RowBlocks,
    pilot: &Pilot,
    chosen: &[Vec<u32>],
    survey: &Survey,
    control: &Control,
) -> Result<Vec<Csr>> {
    let n_nonzero = |cells: &Vec<u32>| cells.iter().map(|&cell| survey.genes_detected[cell as usize] as usize).sum();
    let sizes: Vec<usize> = chosen.iter().map(n_nonzero).collect();
    memory::ensure_room(16.0 * sizes.iter().sum::<usize>() as f64, "the cells to fit", "lower max_nonzeros")?;
    let mut gathered =
        sizes.iter().map(|&size| Csr::with_capacity(pilot.genes.len(), size)).collect::<Result<Vec<_>>>()?;
    control.begin("Gathering cells", pilot.n_cells() as u64);
    read_checked(counts, pilot, control, |first, rows| {
        for (cell, row) in (first..).zip(rows.iter()) {
            let cell_type = pilot.cell_types.codes[cell] as usize;
            let matrix = &mut gathered[cell_type];
            if chosen[cell_type].get(matrix.rows().n_cells()) == Some(&(cell as u32)) {
                matrix.copy_row(row);
            }
        }
    })?;
    Ok(gathered)
}
