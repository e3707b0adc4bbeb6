//! The pilot's samples, and whether their effects can be told apart.

use std::collections::BTreeMap;

use super::groupings::Groupings;
use crate::error::ensure;
use crate::model::{BATCH, CONDITION, Covariate, DONOR, Effect, RESPONSE, Sample};
use crate::smooth::{Bounds, Positions};
use crate::{Labels, Pilot, Result};

const MAX_SAMPLES: usize = 5_000;

pub(crate) struct Design<'a> {
    pub(crate) covariates: Vec<Covariate>,
    pub(crate) samples: Vec<Sample>,
    /// Still without coefficients, from the coarsest to the finest.
    pub(super) effects: Vec<Effect>,
    pub(super) sample_of_cell: Vec<u32>,
    /// With the range of each part. If there are several parts, they are the last covariate and effect.
    pub(super) positions: Option<(&'a Positions, Vec<Bounds>)>,
}

impl<'a> Design<'a> {
    pub(crate) fn new(pilot: &'a Pilot) -> Result<Self> {
        let named = [(CONDITION, &pilot.conditions), (BATCH, &pilot.batches), (DONOR, &pilot.donors)];
        let mut columns: Vec<_> =
            named.into_iter().filter_map(|(name, labels)| Some((name, labels.as_ref()?))).collect();
        let n_cells = pilot.cell_types.codes.len();
        let mut design = Self::of_labels(pilot, &columns)?;
        design.ensure_separable()?;
        design.describe_donors(n_cells as f64);
        let Some(positions) = &pilot.positions else { return Ok(design) };
        if let Some(parts) = &positions.parts {
            // Parts may go together with any other label, which then takes what they have in common.
            columns.push((positions.space.part_name(), parts));
            let mut split = Self::of_labels(pilot, &columns)?;
            design.covariates.extend(split.covariates.pop());
            design.effects.extend(split.effects.pop());
            (design.samples, design.sample_of_cell) = (split.samples, split.sample_of_cell);
        }
        design.positions = Some((positions, positions.ranges(n_cells)?));
        pilot.conditions.iter().try_for_each(|conditions| positions.ensure_overlap(conditions))?;
        Ok(design)
    }

    /// Whether there are curves, and effects that may go together with position.
    pub(super) fn takes_turns(&self) -> bool {
        self.positions.is_some() && [CONDITION, BATCH, DONOR].iter().any(|name| self.position(name).is_some())
    }

    /// How often the curves of a type are fitted, unless an effect does go together with position.
    pub(crate) fn curve_rounds(&self) -> u64 {
        if self.takes_turns() { 3 } else { self.positions.is_some().into() }
    }

    fn of_labels(pilot: &Pilot, columns: &[(&str, &Labels)]) -> Result<Self> {
        let n_cells = pilot.cell_types.codes.len();
        for (name, labels) in columns {
            ensure!(
                labels.codes.len() == n_cells,
                "there are {} {name} labels for {n_cells} cells",
                labels.codes.len()
            );
            ensure!(labels.members(name)?.len() > 1, "every cell has the same {name}, so it has no effect to learn");
        }
        let mut cells_by_levels: BTreeMap<Vec<u32>, Vec<usize>> = BTreeMap::new();
        for cell in 0..n_cells {
            cells_by_levels
                .entry(columns.iter().map(|(_, labels)| labels.codes[cell]).collect())
                .or_default()
                .push(cell);
        }
        ensure!(
            cells_by_levels.len() <= MAX_SAMPLES,
            "the labels make {} samples, and the limit is {MAX_SAMPLES}; is one of them a barcode or a measurement?",
            cells_by_levels.len()
        );
        let mut design = Self {
            covariates: columns.iter().map(|(name, labels)| Covariate::new(name, &labels.names)).collect(),
            samples: Vec::new(),
            effects: columns
                .iter()
                .enumerate()
                .map(|(at, (name, _))| Effect::new(name, vec![at], Vec::new()))
                .collect(),
            sample_of_cell: vec![0; n_cells],
            positions: None,
        };
        for (levels, cells) in cells_by_levels {
            let mut composition = vec![0.0; pilot.cell_types.names.len()];
            for &cell in &cells {
                composition[pilot.cell_types.codes[cell] as usize] += 1.0;
                design.sample_of_cell[cell] = design.samples.len() as u32;
            }
            composition.iter_mut().for_each(|share| *share /= cells.len() as f64);
            design.samples.push(Sample { levels, share: cells.len() as f64 / n_cells as f64, composition });
        }
        Ok(design)
    }

    pub(super) fn position(&self, covariate: &str) -> Option<usize> {
        self.covariates.iter().position(|known| known.name == covariate)
    }

    fn ensure_separable(&self) -> Result<()> {
        let all = Groupings::new(self, &(0..self.samples.len()).collect::<Vec<_>>());
        for (at, covariate) in self.covariates.iter().enumerate() {
            let (name, earlier) = (&covariate.name, Vec::from_iter(0..at));
            // Donors are random, so they may be nested in the others. Batches may not.
            let needed = if name == DONOR { 1 } else { covariate.levels.len() - 1 };
            if all.degrees_beyond(at, &earlier) < needed {
                let alone = earlier.iter().find(|&&other| all.degrees_beyond(at, &[other]) < needed);
                let others: Vec<_> = alone.map_or(earlier.clone(), |&other| vec![other]);
                let others: Vec<_> = others.into_iter().map(|other| self.covariates[other].name.as_str()).collect();
                return Err(inseparable(name, &others.join(" and ")));
            }
            let varies_in = |cell_type: usize| {
                let mut levels = self.samples.iter().filter(|s| s.composition[cell_type] > 0.0).map(|s| s.levels[at]);
                levels.next().is_some_and(|first| levels.any(|level| level != first))
            };
            if !(0..self.samples[0].composition.len()).any(varies_in) {
                return Err(inseparable(name, "cell_type"));
            }
        }
        Ok(())
    }

    /// Gives paired donors a response of their own, and estimates how the donors' type shares vary.
    fn describe_donors(&mut self, n_cells: f64) {
        let Some(donor) = self.position(DONOR) else { return };
        if let Some(condition) = self.position(CONDITION) {
            let pairs: std::collections::BTreeSet<_> =
                self.samples.iter().map(|s| (s.levels[donor], s.levels[condition])).collect();
            if pairs.len() > self.covariates[donor].levels.len() {
                self.effects.push(Effect::new(RESPONSE, vec![donor, condition], Vec::new()));
            }
        }
        // Pearson's statistic between the donors of each condition and batch, against its Dirichlet expectation.
        let (mut excess, mut per_correlation) = (0.0, 0.0);
        for peers in self.samples.chunk_by(|a, b| a.levels[..donor] == b.levels[..donor]) {
            let share: f64 = peers.iter().map(|sample| sample.share).sum();
            let mut degrees_of_types = -1.0;
            for cell_type in 0..peers[0].composition.len() {
                let mean = peers.iter().map(|sample| sample.share * sample.composition[cell_type]).sum::<f64>() / share;
                if mean > 0.0 {
                    let squares: f64 = peers.iter().map(|s| s.share * (s.composition[cell_type] - mean).powi(2)).sum();
                    excess += n_cells * squares / mean;
                    degrees_of_types += 1.0;
                }
            }
            let degrees_of_donors = peers.len() as f64 - 1.0;
            let spread_cells = n_cells * (share - peers.iter().map(|sample| sample.share.powi(2)).sum::<f64>() / share);
            excess -= degrees_of_donors * degrees_of_types;
            per_correlation += degrees_of_types * (spread_cells - degrees_of_donors);
        }
        let is_measured = excess > 0.0 && per_correlation > 1.0;
        self.covariates[donor].concentration = is_measured.then(|| (per_correlation / excess - 1.0).clamp(0.1, 1e6));
    }
}

fn inseparable(column: &str, others: &str) -> crate::Error {
    crate::Error::Invalid(format!(
        "the effect of {column} cannot be told apart from that of {others}, because their labels go together; \
         leave one of them out"
    ))
}
