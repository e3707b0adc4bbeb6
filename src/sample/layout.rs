//! Which type and levels each cell has, in memory that does not grow with a requested number of cells.

use std::collections::HashMap;
use std::ops::Range;

use super::{CellTable, Cells};
use crate::Result;
use crate::error::ensure;
use crate::model::Parameters;
use crate::random::{Streams, multinomial};
use crate::smooth::Point;

const MAX_CELLS: u64 = 100_000_000_000;

/// Cells that share their type and the level of every covariate.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Group {
    pub cell_type: usize,
    pub levels: Vec<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Layout {
    pub(super) groups: Vec<Group>,
    /// The number of cells in each group.
    pub(super) sizes: Vec<u64>,
    /// Runs of cells of one group: where the run ends, and the group.
    pub(super) runs: Vec<(u64, usize)>,
    /// For each cell, if the request gave them.
    pub(super) size_factors: Vec<f32>,
    pub(super) positions: Vec<Point>,
}

impl Layout {
    pub(super) fn new(model: &Parameters, cells: &Cells, seed: u64) -> Result<Self> {
        let layout = match cells {
            Cells::Total { n_cells, proportions, exact_shares } => {
                Self::of_total(model, *n_cells, proportions.as_deref(), (!exact_shares).then_some(seed))?
            }
            Cells::PerType(numbers) => Self::of_types(model, numbers)?,
            Cells::Table(table) => Self::of_table(model, table)?,
        };
        ensure!(layout.n_cells() > 0, "no cells were asked for");
        Ok(layout)
    }

    pub(super) fn n_cells(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.0)
    }

    /// The group of each of these cells.
    pub(super) fn groups_of(&self, cells: Range<u64>) -> Vec<usize> {
        let mut run = self.runs.partition_point(|run| run.0 <= cells.start);
        let group_of = |cell| {
            run += usize::from(cell == self.runs[run].0);
            self.runs[run].1
        };
        cells.map(group_of).collect()
    }

    fn of_total(
        model: &Parameters,
        n_cells: u64,
        proportions: Option<&[(String, f64)]>,
        seed: Option<u64>,
    ) -> Result<Self> {
        ensure_allowed(n_cells)?;
        let stated = proportions.map(|proportions| shares_by_type(model, proportions)).transpose()?;
        let shares: Vec<f64> = model.samples.iter().map(|sample| sample.share).collect();
        let mut layout = Self::default();
        for ((index, sample), n_cells) in (0..).zip(&model.samples).zip(apportion(n_cells, &shares)) {
            let composition = stated.as_ref().unwrap_or(&sample.composition);
            let numbers = match seed {
                Some(seed) => multinomial(n_cells, composition, &mut Streams::new(seed, "types").stream(index)),
                None => apportion(n_cells, composition),
            };
            for (cell_type, n_cells) in numbers.into_iter().enumerate() {
                layout.push_group(Group { cell_type, levels: sample.levels.clone() }, n_cells);
            }
        }
        Ok(layout)
    }

    fn of_types(model: &Parameters, numbers: &[(String, u64)]) -> Result<Self> {
        ensure_allowed(numbers.iter().fold(0, |sum, (_, n_cells)| n_cells.saturating_add(sum)))?;
        let mut split = Vec::new();
        for (name, n_cells) in numbers {
            let cell_type = model.cell_type_index(name)?;
            let mut weights: Vec<f64> = model.samples.iter().map(|s| s.share * s.composition[cell_type]).collect();
            if weights.iter().all(|&weight| weight == 0.0) {
                weights = model.samples.iter().map(|sample| sample.share).collect();
            }
            split.push((cell_type, apportion(*n_cells, &weights)));
        }
        let mut layout = Self::default();
        for (index, sample) in model.samples.iter().enumerate() {
            for (cell_type, numbers) in &split {
                layout.push_group(Group { cell_type: *cell_type, levels: sample.levels.clone() }, numbers[index]);
            }
        }
        Ok(layout)
    }

    fn of_table(model: &Parameters, table: &CellTable) -> Result<Self> {
        let n_cells = table.cell_type.len();
        ensure!(
            table.levels.iter().all(|column| column.len() == n_cells)
                && [table.size_factor.len(), table.position.len()].iter().all(|len| [0, n_cells].contains(len)),
            "the columns of the cell table differ in length"
        );
        for (cell, size) in table.size_factor.iter().enumerate() {
            ensure!(
                (1e-9..=1e9).contains(size),
                "the size factor in row {cell} is {size:?}; it must lie from 1e-9 to 1e9"
            );
        }
        let mut layout =
            Self { size_factors: table.size_factor.clone(), positions: table.position.clone(), ..Self::default() };
        let mut known = HashMap::new();
        for (cell, &cell_type) in table.cell_type.iter().enumerate() {
            let group = Group {
                cell_type: cell_type as usize,
                levels: table.levels.iter().map(|column| column[cell]).collect(),
            };
            ensure!(
                group.cell_type < model.cell_types.len() && model.are_levels(&group.levels),
                "row {cell} of the cell table needs one of the model's cell types, and a level of each covariate"
            );
            if let Some(&point) = table.position.get(cell) {
                let part = model.smooth().map_or(0, |(effect, _)| effect.term(&model.covariates, &group.levels));
                model.ensure_in_range(cell, part, point)?;
            }
            if let Some(&index) = known.get(&group) {
                layout.push_run(index, 1);
            } else {
                known.insert(group.clone(), layout.groups.len());
                layout.push_group(group, 1);
            }
        }
        Ok(layout)
    }

    fn push_group(&mut self, group: Group, n_cells: u64) {
        if n_cells > 0 {
            self.groups.push(group);
            self.sizes.push(0);
            self.push_run(self.groups.len() - 1, n_cells);
        }
    }

    fn push_run(&mut self, group: usize, n_cells: u64) {
        let end = self.n_cells() + n_cells;
        self.sizes[group] += n_cells;
        self.runs.pop_if(|last| last.1 == group);
        self.runs.push((end, group));
    }
}

fn ensure_allowed(n_cells: u64) -> Result<()> {
    ensure!(n_cells <= MAX_CELLS, "{n_cells} cells were asked for, and the limit is {MAX_CELLS}");
    Ok(())
}

pub(crate) fn shares_by_type(model: &Parameters, proportions: &[(String, f64)]) -> Result<Vec<f64>> {
    let mut shares = vec![0.0; model.cell_types.len()];
    for (name, share) in proportions {
        ensure!((0.0..=1.0).contains(share), "the proportion of {name:?} must lie from 0 to 1, not {share:?}");
        shares[model.cell_type_index(name)?] += share;
    }
    let sum: f64 = shares.iter().sum();
    // Loose enough for shares that were rounded to two decimals.
    ensure!((sum - 1.0).abs() <= 0.0201, "the proportions add up to {sum:.4}; they must add up to 1");
    Ok(shares)
}

/// Splits `total` in proportion to weights by the largest remainders.
fn apportion(total: u64, weights: &[f64]) -> Vec<u64> {
    let sum: f64 = weights.iter().sum();
    let exact: Vec<f64> = weights.iter().map(|weight| total as f64 * weight / sum).collect();
    let mut parts: Vec<u64> = exact.iter().map(|&part| part as u64).collect();
    let mut by_remainder: Vec<usize> = (0..parts.len()).collect();
    by_remainder.sort_by(|&a, &b| exact[b].fract().total_cmp(&exact[a].fract()));
    let missing = total.saturating_sub(parts.iter().sum());
    by_remainder.iter().take(missing as usize).for_each(|&index| parts[index] += 1);
    parts
}
