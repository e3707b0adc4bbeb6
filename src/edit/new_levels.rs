//! Drawing new batches and donors, from the spread that was fitted or a stated one.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use rand_distr::{Distribution, Gamma};
use serde::Deserialize;

use crate::error::ensure;
use crate::math::lanes;
use crate::model::{BATCH, CONDITION, Covariate, DONOR, Effect, Parameters, RESPONSE, Spread};
use crate::random::{Streams, WideStream};
use crate::sample::shares_by_type;
use crate::{Error, Matrix, Model, Result, memory};

const MAX_LEVELS: usize = 10_000;
const MAX_LOG2_SD: f64 = 3.0;

/// For each level, the share of each cell type by name.
type Proportions = Vec<Vec<(String, f64)>>;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct BatchOptions {
    pub n_batches: usize,
    /// Of a gene's log2 mean between batches, the same in all types. The fitted spread by default.
    pub log2_sd: Option<f64>,
    /// The same, for a further part that each type has to itself.
    pub type_specific_sd: Option<f64>,
    /// Each batch's depth, relative to the model's.
    pub depth: Option<Vec<f64>>,
    pub proportions: Option<Proportions>,
    pub seed: u64,
}

#[derive(Clone, Debug, Default, Deserialize)]
pub struct DonorOptions {
    /// In all conditions together.
    pub n_donors: usize,
    /// Of a gene's log2 mean between donors. The fitted spread by default.
    pub log2_sd: Option<f64>,
    /// Of a paired donor's log2 fold change between conditions. By default the fitted one, or else `log2_sd`.
    pub response_sd: Option<f64>,
    /// Whether each donor is seen in every condition. By default, as the model's donors are.
    pub paired: Option<bool>,
    /// By default they vary as the pilot's donors did.
    pub proportions: Option<Proportions>,
    pub seed: u64,
}

impl Model {
    /// Replaces the batches by new ones. Every condition and donor is spread over all of them.
    pub fn with_batches(&self, options: &BatchOptions) -> Result<Self> {
        let spread = match (options.log2_sd, options.type_specific_sd) {
            (None, None) => self.fitted_spread(BATCH).ok_or_else(|| no_spread(BATCH))?,
            (shared, own) => self.stated_spread(("log2_sd", shared.unwrap_or(0.0)), own.unwrap_or(0.0))?,
        };
        let batches = numbered(BATCH, options.n_batches)?;
        let compositions = self.stated_compositions(options.proportions.as_ref(), &batches)?;
        let depths = options.depth.clone().unwrap_or_else(|| vec![1.0; options.n_batches]);
        ensure!(
            depths.len() == options.n_batches && depths.iter().all(|depth| (1e-3..=1e3).contains(depth)),
            "depth must have a factor from 0.001 to 1000 for each of the {} batches, not {depths:?}",
            options.n_batches
        );
        self.random_edit("with_batches", options.seed, |model| {
            model.remove_covariate(BATCH);
            let batch = model.add_covariate(batches, compositions.as_deref(), |_, _| true)?;
            model.draw_effect(BATCH, vec![batch], spread, &depths, options.seed)
        })
    }

    /// Replaces the donors by new ones. Unpaired donors are divided between the conditions, if there are any.
    ///
    /// Paired donors need conditions, so a model without them gets "control" and "treated".
    pub fn with_donors(&self, options: &DonorOptions) -> Result<Self> {
        let paired = options.paired.unwrap_or(self.effect(RESPONSE).is_ok() || options.response_sd.is_some());
        let spread = match (options.log2_sd, self.fitted_spread(DONOR), self.fitted_spread(RESPONSE)) {
            (Some(sd), ..) => self.stated_spread(("log2_sd", sd), 0.0)?,
            // An unpaired donor's one sample still has a deviation of its own.
            (None, Some(donor), Some(response)) if !paired => donor.plus(&response),
            (None, donor, _) => donor.ok_or_else(|| no_spread(DONOR))?,
        };
        ensure!(paired || options.response_sd.is_none(), "response_sd needs paired donors");
        // Each of a donor's samples gets a deviation of its own, and a fold change has two of them.
        let response = match options.response_sd {
            Some(sd) => self.stated_spread(("response_sd", sd), 0.0)?.scaled(FRAC_1_SQRT_2),
            None => self.fitted_spread(RESPONSE).unwrap_or_else(|| spread.clone().scaled(FRAC_1_SQRT_2)),
        };
        let concentration = self.covariate(DONOR).and_then(|donor| self.covariates[donor].concentration);
        let donors = Covariate { concentration, ..numbered(DONOR, options.n_donors)? };
        let compositions = (self.stated_compositions(options.proportions.as_ref(), &donors)?)
            .or_else(|| Some(self.drawn_compositions(options.n_donors, concentration?, options.seed)));
        self.random_edit("with_donors", options.seed, |model| {
            model.remove_covariate(DONOR);
            let condition = match model.covariate(CONDITION) {
                None if paired => Some(model.add_conditions()?),
                existing => existing,
            };
            let n_conditions = condition.map_or(1, |at| model.covariates[at].levels.len());
            ensure!(
                paired || options.n_donors >= n_conditions,
                "{n_conditions} conditions need as many unpaired donors"
            );
            let nested_in = condition.filter(|_| !paired);
            let donor = model.add_covariate(donors, compositions.as_deref(), |sample, donor| {
                nested_in.is_none_or(|condition| sample.levels[condition] == donor % n_conditions as u32)
            })?;
            model.draw_effect(DONOR, vec![donor], spread, &vec![1.0; options.n_donors], options.seed)?;
            let Some(condition) = condition.filter(|_| paired) else { return Ok(()) };
            model.draw_effect(
                RESPONSE,
                vec![donor, condition],
                response,
                &vec![1.0; options.n_donors * n_conditions],
                options.seed,
            )
        })
    }
}

fn no_spread(covariate: &str) -> Error {
    Error::Invalid(format!(
        "the model does not know how much a {covariate} varies; fit with {covariate}=, or state log2_sd"
    ))
}

fn numbered(name: &str, n_levels: usize) -> Result<Covariate> {
    ensure!(
        (1..=MAX_LEVELS).contains(&n_levels),
        "the number of {name} levels must lie from 1 to {MAX_LEVELS}, not {n_levels}"
    );
    Ok(Covariate::new(name, (1..=n_levels).map(|level| format!("{name}_{level}"))))
}

impl Parameters {
    fn fitted_spread(&self, effect: &str) -> Option<Spread> {
        self.effect(effect).ok()?.spread.clone()
    }

    /// From standard deviations in log2 units: of the part that types share, and of each type's own.
    fn stated_spread(&self, (name, shared): (&str, f64), own: f64) -> Result<Spread> {
        for (name, sd) in [(name, shared), ("type_specific_sd", own)] {
            ensure!((0.0..=MAX_LOG2_SD).contains(&sd), "{name} must lie from 0 to {MAX_LOG2_SD}, not {sd:?}");
        }
        let sd = shared.hypot(own);
        Ok(Spread {
            sd: self.cell_types.iter().map(|cell_type| vec![(sd * LN_2) as f32; cell_type.genes.len()]).collect(),
            shared: if sd > 0.0 { (shared / sd).powi(2) as f32 } else { 1.0 },
        })
    }

    fn stated_compositions(
        &self,
        proportions: Option<&Proportions>,
        covariate: &Covariate,
    ) -> Result<Option<Vec<Vec<f64>>>> {
        let Some(proportions) = proportions else { return Ok(None) };
        let (name, n_levels) = (&covariate.name, covariate.levels.len());
        ensure!(
            proportions.len() == n_levels,
            "proportions has {} rows; it needs one for each {name}, {n_levels}",
            proportions.len()
        );
        proportions.iter().map(|shares| shares_by_type(self, shares)).collect::<Result<_>>().map(Some)
    }

    /// Dirichlet draws around the model's shares, not yet scaled to add up to one.
    fn drawn_compositions(&self, n_levels: usize, concentration: f64, seed: u64) -> Vec<Vec<f64>> {
        let (shares, streams) = (self.type_shares(), Streams::new(seed, "compositions"));
        let draw = |level| {
            let mut stream = streams.stream(level);
            let weight = |share: &f64| {
                Gamma::new(share * concentration, 1.0).map_or(0.0, |gamma| gamma.sample(&mut stream).max(1e-300))
            };
            shares.iter().map(weight).collect()
        };
        (0..n_levels as u64).map(draw).collect()
    }

    /// Adds an effect with normal coefficients. Each term leaves a type's library size at its `depths` times the model's.
    fn draw_effect(
        &mut self,
        name: &str,
        covariates: Vec<usize>,
        spread: Spread,
        depths: &[f64],
        seed: u64,
    ) -> Result<()> {
        let n_listed: usize = self.cell_types.iter().map(|cell_type| cell_type.genes.len()).sum();
        memory::ensure_room(
            4.0 * n_listed as f64 * depths.len() as f64,
            &format!("the {name} effects"),
            "use fewer levels, genes or types",
        )?;
        let streams = Streams::new(seed, name);
        let mut coefficients: Vec<_> =
            self.cell_types.iter().map(|of_type| Matrix::zeros(of_type.genes.len(), depths.len())).collect();
        let (of_shared, of_own) = (spread.shared.sqrt(), (1.0 - spread.shared).sqrt());
        let (mut shared, mut counts) = (vec![0.0; self.genes.len()], Vec::new());
        for (term, depth) in depths.iter().enumerate() {
            WideStream::new(&mut streams.stream(term as u64)).fill_normal(&mut shared);
            for ((cell_type, matrix), sd) in self.cell_types.iter().zip(&mut coefficients).zip(&spread.sd) {
                let column = matrix.column_mut(term);
                WideStream::new(&mut streams.named(&cell_type.name).stream(term as u64)).fill_normal(column);
                for ((coefficient, gene), sd) in column.iter_mut().zip(&cell_type.genes).zip(sd) {
                    // Less half the variance, so that the mean over many levels is the model's.
                    let deviation = sd * (of_shared * shared[gene.index as usize] + of_own * *coefficient - 0.5 * sd);
                    *coefficient = deviation.clamp(-6.0, 6.0);
                }
                counts.clear();
                counts.extend(
                    column
                        .iter()
                        .zip(&cell_type.genes)
                        .map(|(&change, gene)| gene.marginal.mean() as f32 * lanes::exp(change)),
                );
                let total = lanes::sum_of(&counts, |count| count);
                let correction =
                    if total > 0.0 { (depth * cell_type.counts_per_cell() / total).ln() as f32 } else { 0.0 };
                column.iter_mut().for_each(|coefficient| *coefficient += correction);
            }
        }
        self.effects.push(Effect { spread: Some(spread), ..Effect::new(name, covariates, coefficients) });
        Ok(())
    }
}
