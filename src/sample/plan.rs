//! All that is global in a simulation: the cells, the depth, and the bounds of the blocks.

use std::ops::Range;

use rayon::prelude::*;

use super::layout::{Group, Layout};
use super::means::{TypeGenes, expected_counts};
use super::{Depth, Request, resequence};
use crate::error::ensure;
use crate::{Control, Model, Result};

/// A block is a few milliseconds of work, and its counts fit the cache.
const ENTRIES_PER_BLOCK: usize = 1 << 19;
/// A gene's mean may come this close to the largest count.
const MAX_MEAN: f64 = 1e9;

/// A simulation that is ready to be drawn, whole or block by block, in any order and on any machine.
#[derive(Debug)]
pub struct Plan {
    pub(super) model: Model,
    pub(super) seed: u64,
    pub(super) layout: Layout,
    /// For each cell type; empty for those that were not asked for.
    pub(super) genes: Vec<TypeGenes>,
    pub(super) depth_factor: f64,
    cells_per_block: u64,
    /// With an exact total, the counts in each block.
    pub(super) block_totals: Option<Vec<resequence::Share>>,
}

impl Plan {
    /// Takes no time to speak of, unless the request has an exact total: that needs a pass over all cells.
    pub fn new(model: &Model, request: &Request, seed: u64, control: &Control) -> Result<Self> {
        Self::build(model, request, seed, request.exact_total || model.has_mixture(), control)
    }

    /// Fails unless the requested cells fit in memory, without the pass over them that an exact total takes.
    pub fn ensure_room_for(model: &Model, request: &Request, control: &Control) -> Result<()> {
        let plan = Self::build(model, request, 0, false, control)?;
        plan.ensure_room(0..plan.n_cells()).map(drop)
    }

    fn build(model: &Model, request: &Request, seed: u64, is_exact: bool, control: &Control) -> Result<Self> {
        let layout = Layout::new(model, &request.cells, seed)?;
        let mut n_cells = vec![None; model.cell_types.len()];
        for (group, size) in layout.groups.iter().zip(&layout.sizes) {
            *n_cells[group.cell_type].get_or_insert(0) += size;
        }
        control.install(|| {
            let genes: Vec<_> = (n_cells.into_par_iter().enumerate())
                .map(|(index, n_cells)| n_cells.map_or_else(TypeGenes::default, |n| TypeGenes::new(model, index, n)))
                .collect();
            let most_genes = genes.iter().map(|genes| genes.indices.len()).fold(1, usize::max);
            let cells_per_block = (ENTRIES_PER_BLOCK / most_genes).next_power_of_two().clamp(32, 1024) as u64;
            let mut plan = Self {
                model: model.clone(),
                seed,
                layout,
                genes,
                depth_factor: 1.0,
                cells_per_block,
                block_totals: None,
            };
            let total = plan.set_depth(request.depth, is_exact, control)?;
            if is_exact {
                plan.block_totals = Some(resequence::block_totals(&mut plan, total.round() as u64, control)?);
            }
            Ok(plan)
        })
    }

    pub fn model(&self) -> &Model {
        &self.model
    }

    pub fn n_cells(&self) -> u64 {
        self.layout.n_cells()
    }

    /// The distinct combinations of type and levels among the cells.
    pub fn groups(&self) -> &[Group] {
        &self.layout.groups
    }

    /// Runs of consecutive cells of one group: where the run ends, and the group.
    pub fn runs(&self) -> &[(u64, usize)] {
        &self.layout.runs
    }

    /// Every block but the last has this many cells.
    pub fn cells_per_block(&self) -> u64 {
        self.cells_per_block
    }

    pub fn n_blocks(&self) -> usize {
        self.n_cells().div_ceil(self.cells_per_block) as usize
    }

    /// What every mean is multiplied by to reach the requested depth: r in the scDesign2 paper.
    pub fn depth_factor(&self) -> f64 {
        self.depth_factor
    }

    pub(super) fn ensure_blocks(&self, blocks: &Range<usize>) -> Result<()> {
        ensure!(
            !blocks.is_empty() && blocks.end <= self.n_blocks(),
            "{blocks:?} is not within the {} blocks",
            self.n_blocks()
        );
        Ok(())
    }

    pub(super) fn cells_of(&self, blocks: Range<usize>) -> Range<u64> {
        let start_of = |block: usize| (block as u64 * self.cells_per_block).min(self.n_cells());
        start_of(blocks.start)..start_of(blocks.end)
    }

    /// Returns the expected total count. Positions enter it only if the counts depend on it.
    fn set_depth(&mut self, depth: Depth, is_exact: bool, control: &Control) -> Result<f64> {
        let (is_needed, places) = (is_exact || depth != Depth::Fitted, self.given_places());
        let summarise = |log_means: &mut Vec<f32>, (group, places): (&Group, &Vec<_>)| {
            self.genes[group.cell_type].fill_log_means(&self.model, group, log_means);
            let at_places = is_needed.then(|| self.expected_at_places(group, places, log_means)).flatten();
            let expected = at_places.unwrap_or_else(|| expected_counts(log_means));
            control.check().map(|()| (expected, log_means.iter().copied().fold(f32::MIN, f32::max)))
        };
        let groups: Vec<(f64, f32)> =
            self.layout.groups.par_iter().zip(&places).map_init(Vec::new, summarise).collect::<Result<_>>()?;
        let fitted_total: f64 = if self.layout.size_factors.is_empty() {
            groups.iter().zip(&self.layout.sizes).map(|(group, &n_cells)| group.0 * n_cells as f64).sum()
        } else {
            let cells = self.layout.groups_of(0..self.n_cells()).into_iter().zip(&self.layout.size_factors);
            cells.map(|(group, &size)| groups[group].0 * f64::from(size)).sum()
        };
        let (name, value, total) = match depth {
            Depth::Fitted => ("the depth", 1.0, fitted_total),
            Depth::CountsPerCell(counts) => ("counts_per_cell", counts, counts * self.n_cells() as f64),
            Depth::TotalCounts(counts) => ("total_counts", counts, counts),
        };
        ensure!(value > 0.0 && value.is_finite(), "{name} must be a positive number, not {value:?}");
        if depth != Depth::Fitted {
            ensure!(fitted_total > 0.0, "these cell types express no gene, so {name} cannot be reached");
            self.depth_factor = total / fitted_total;
        }
        let largest_mean =
            self.depth_factor * f64::from(groups.iter().fold(f32::MIN, |most, group| most.max(group.1))).exp();
        ensure!(
            largest_mean <= MAX_MEAN,
            "at this depth a gene's mean is {largest_mean:.2e}, too large for 32-bit counts (the limit is {MAX_MEAN:e}); \
             ask for fewer counts"
        );
        Ok(total)
    }
}
