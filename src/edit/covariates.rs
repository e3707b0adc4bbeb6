//! Adding and removing covariates, which splits and merges the samples.

use std::collections::BTreeMap;

use crate::error::{ensure, position_of};
use crate::model::{CONDITION, Covariate, DONOR, Parameters, Sample};
use crate::{Model, Result};

/// Beyond this, the table of samples alone is unwieldy.
const MAX_SAMPLES: usize = 1_000_000;

impl Model {
    /// Takes away an effect, or all that depend on a covariate: "condition", "batch" or "donor".
    ///
    /// The labels stay, and one seed gives the same cells as before without the effect.
    pub fn without(&self, name: &str) -> Result<Self> {
        let mut names: Vec<&str> = self.covariates.iter().map(|covariate| covariate.name.as_str()).collect();
        names.extend(
            self.effects.iter().map(|effect| effect.name.as_str()).filter(|&name| self.covariate(name).is_none()),
        );
        position_of("effect", name, names.into_iter())?;
        if self.smooth().is_some_and(|(effect, _)| effect.name == name) {
            // The effect also holds the positions, which stay.
            return self.with_flat(&Vec::from_iter(0..self.genes.len()));
        }
        let covariate = self.covariate(name);
        self.edit(|model| {
            model.effects.retain(|effect| {
                effect.smooth.is_some()
                    || effect.name != name && covariate.is_none_or(|at| !effect.covariates.contains(&at))
            });
            Ok(())
        })
    }
}

impl Parameters {
    /// Splits each sample between the levels that `occurs` allows in it, and returns the covariate's position.
    ///
    /// `compositions` has the share of each type in each level. Samples keep their own deviations from it.
    pub(super) fn add_covariate(
        &mut self,
        covariate: Covariate,
        compositions: Option<&[Vec<f64>]>,
        occurs: impl Fn(&Sample, u32) -> bool,
    ) -> Result<usize> {
        let n_levels = covariate.levels.len();
        ensure!(
            self.samples.len().saturating_mul(n_levels) <= MAX_SAMPLES,
            "a model is limited to {MAX_SAMPLES} samples"
        );
        let overall = self.type_shares();
        let mut samples = Vec::new();
        for level in 0..n_levels as u32 {
            let parents = || self.samples.iter().filter(|sample| occurs(sample, level));
            let share: f64 = parents().map(|sample| sample.share).sum();
            for parent in parents() {
                let composition = match compositions {
                    Some(stated) => tilted(&stated[level as usize], &parent.composition, &overall),
                    None => parent.composition.clone(),
                };
                // Every level gets the same number of cells.
                samples.push(Sample {
                    levels: [&parent.levels[..], &[level]].concat(),
                    share: parent.share / share,
                    composition,
                });
            }
        }
        samples.sort_by(|a, b| a.levels.cmp(&b.levels));
        self.samples = samples;
        self.covariates.push(covariate);
        self.normalise_samples();
        Ok(self.covariates.len() - 1)
    }

    /// Removes a covariate, if there is one of this name, with the effects that depend on it.
    pub(super) fn remove_covariate(&mut self, name: &str) {
        let Some(removed) = self.covariate(name) else { return };
        self.covariates.remove(removed);
        self.effects.retain(|effect| !effect.covariates.contains(&removed));
        for at in self.effects.iter_mut().flat_map(|effect| &mut effect.covariates) {
            *at -= usize::from(*at > removed);
        }
        let mut merged: BTreeMap<Vec<u32>, Vec<f64>> = BTreeMap::new();
        for Sample { mut levels, share, composition } in std::mem::take(&mut self.samples) {
            levels.remove(removed);
            let cells = merged.entry(levels).or_insert_with(|| vec![0.0; composition.len()]);
            cells.iter_mut().zip(composition).for_each(|(cells, of_type)| *cells += share * of_type);
        }
        let sample = |(levels, cells): (_, Vec<f64>)| Sample { levels, share: cells.iter().sum(), composition: cells };
        self.samples = merged.into_iter().map(sample).collect();
        self.normalise_samples();
    }

    /// Adds "control" and "treated". Donors are divided between them.
    pub(super) fn add_conditions(&mut self) -> Result<usize> {
        let donor = self.covariate(DONOR).filter(|&donor| self.covariates[donor].levels.len() > 1);
        let covariate = Covariate::new(CONDITION, ["control", "treated"]);
        self.add_covariate(covariate, None, |sample, level| donor.is_none_or(|donor| sample.levels[donor] % 2 == level))
    }

    /// Drops samples without cells, and scales the shares of the others to add up to one.
    pub(crate) fn normalise_samples(&mut self) {
        self.samples.retain(|sample| sample.share > 0.0);
        let total: f64 = self.samples.iter().map(|sample| sample.share).sum();
        for sample in &mut self.samples {
            let sum: f64 = sample.composition.iter().sum();
            sample.composition.iter_mut().for_each(|share| *share /= sum);
            sample.share /= total;
        }
    }
}

/// `stated` times the ratio of `own` to `overall`, or `stated` itself if no type is left of that.
fn tilted(stated: &[f64], own: &[f64], overall: &[f64]) -> Vec<f64> {
    let tilt = |index: usize| if overall[index] > 0.0 { own[index] / overall[index] } else { 1.0 };
    let shares: Vec<f64> = stated.iter().enumerate().map(|(index, share)| share * tilt(index)).collect();
    if shares.iter().any(|&share| share > 0.0) { shares } else { stated.to_vec() }
}
