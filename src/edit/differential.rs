//! Planting differential expression between control and treated cells.

use std::f64::consts::LN_2;

use rand::RngExt;
use rand::seq::SliceRandom;
use serde::Deserialize;

use super::balance;
use crate::error::ensure;
use crate::model::{CONDITION, Effect, PLANTED, Parameters};
use crate::random::{Stream, Streams};
use crate::{Matrix, Model, Result};

const MAX_LOG2_FOLD_CHANGE: f64 = 20.0;
const MAX_DRAWS: usize = 100;

/// Genes are positions among the model's.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeGenes {
    /// This share of the genes that the chosen types express, drawn from those that are still null.
    Fraction(f64),
    Named(Vec<usize>),
    /// Each with its signed log2 fold change.
    Given(Vec<(usize, f64)>),
}

#[derive(Clone, Debug, Deserialize)]
pub struct DeOptions {
    pub genes: DeGenes,
    /// Unless they are given, the sizes of log2 fold changes are uniform in this range.
    pub log2_fold_change: (f64, f64),
    /// Unless they are given, this share of the fold changes is up.
    pub up: f64,
    /// All by default.
    pub cell_types: Option<Vec<String>>,
    /// Keep each type's expected library size, so that null genes stay null after normalisation.
    pub balance: bool,
    pub seed: u64,
}

impl Model {
    /// Gives treated cells these fold changes, on top of those planted before. A fitted condition effect is replaced.
    pub fn with_de(&self, options: &DeOptions) -> Result<Self> {
        let cell_types = match &options.cell_types {
            Some(names) => self.cell_type_indices(names)?,
            None => (0..self.cell_types.len()).collect(),
        };
        self.random_edit("with_de", options.seed, |model| {
            let mut effect = model.take_planted_effect()?;
            let mut stream = Streams::new(options.seed, "planted genes").stream(0);
            let are_drawn = matches!(options.genes, DeGenes::Fraction(_));
            let mut best = model.propose(options, &cell_types, &effect, &mut stream)?;
            for _ in 0..if are_drawn { MAX_DRAWS } else { 0 } {
                if best.distortion() > balance::SLIGHT {
                    let other = model.propose(options, &cell_types, &effect, &mut stream)?;
                    best = if other.distortion() < best.distortion() { other } else { best };
                }
            }
            let Proposal { genes, changes, shares, factors } = best;
            for ((&cell_type, shares), factor) in cell_types.iter().zip(&shares).zip(factors) {
                let of_type = &model.cell_types[cell_type];
                ensure!(
                    balance::distortion(factor) <= balance::MAX_DISTORTION,
                    "these fold changes alter the library size of {:?} by {:+.1}%, so normalisation would shift every \
                     null gene; let more genes go the other way, or accept the shift with balance=False",
                    of_type.name,
                    100.0 * balance::shift(changes.iter().copied(), shares)
                );
                let treated = effect.coefficients[cell_type].column_mut(1);
                for ((&gene, &change), share) in genes.iter().zip(&changes).zip(shares) {
                    if let Some(position) = of_type.position(gene).filter(|_| *share > 0.0) {
                        treated[position] += balance::scaled(change, factor) as f32;
                    }
                }
            }
            model.effects.push(effect);
            Ok(())
        })
    }
}

/// Genes with their changes and, for each chosen type, their shares of its library and the factor that balances them.
struct Proposal {
    genes: Vec<usize>,
    changes: Vec<f64>,
    shares: Vec<Vec<f64>>,
    factors: Vec<f64>,
}

impl Proposal {
    fn distortion(&self) -> f64 {
        self.factors.iter().map(|&factor| balance::distortion(factor)).fold(1.0, f64::max)
    }
}

impl Parameters {
    fn propose(
        &self,
        options: &DeOptions,
        cell_types: &[usize],
        planted: &Effect,
        stream: &mut Stream,
    ) -> Result<Proposal> {
        let (genes, mut changes) = self.choose_changes(options, cell_types, planted, stream)?;
        let shares: Vec<_> = cell_types.iter().map(|&at| self.treated_shares(at, &genes, planted)).collect();
        if options.balance && !matches!(options.genes, DeGenes::Given(_)) {
            balance::exchange_directions(&mut changes, &shares, stream);
        }
        let are_drawn = matches!(options.genes, DeGenes::Fraction(_));
        let factor =
            |shares: &Vec<f64>| if options.balance { balance::factor(&changes, shares, are_drawn) } else { 1.0 };
        let factors = shares.iter().map(factor).collect();
        Ok(Proposal { genes, changes, shares, factors })
    }

    /// The planted effect, or a new one of zeros, with the model's conditions made to be control and treated.
    fn take_planted_effect(&mut self) -> Result<Effect> {
        if let Some(at) = self.effects.iter().position(|effect| effect.name == PLANTED) {
            ensure!(
                self.effects[at].n_terms(&self.covariates) == Some(2),
                "the effect {PLANTED:?} must have two terms"
            );
            return Ok(self.effects.remove(at));
        }
        self.effects.retain(|effect| effect.name != CONDITION);
        let condition = match self.covariate(CONDITION).filter(|&at| self.covariates[at].levels.len() == 2) {
            Some(condition) => condition,
            None => {
                self.remove_covariate(CONDITION);
                self.add_conditions()?
            }
        };
        self.covariates[condition].levels = vec!["control".into(), "treated".into()];
        let coefficients = self.cell_types.iter().map(|cell_type| Matrix::zeros(cell_type.genes.len(), 2)).collect();
        Ok(Effect::new(PLANTED, vec![condition], coefficients))
    }

    /// The genes, and their signed fold changes in natural logarithms.
    fn choose_changes(
        &self,
        options: &DeOptions,
        cell_types: &[usize],
        planted: &Effect,
        stream: &mut Stream,
    ) -> Result<(Vec<usize>, Vec<f64>)> {
        let (mut is_expressed, mut is_null) = (vec![false; self.genes.len()], vec![true; self.genes.len()]);
        for &cell_type in cell_types {
            for (gene, &change) in
                self.cell_types[cell_type].genes.iter().zip(planted.coefficients[cell_type].column(1))
            {
                is_expressed[gene.index as usize] |= gene.marginal.mu > 0.0;
                is_null[gene.index as usize] &= change == 0.0;
            }
        }
        let (genes, changes) = match &options.genes {
            DeGenes::Given(given) => given.iter().copied().unzip(),
            DeGenes::Named(genes) => (genes.clone(), draw_changes(genes.len(), options, stream)?),
            DeGenes::Fraction(fraction) => {
                ensure!((0.0..=1.0).contains(fraction), "fraction must lie from 0 to 1, not {fraction:?}");
                let n = (fraction * is_expressed.iter().filter(|&&is| is).count() as f64).round() as usize;
                let mut free: Vec<usize> =
                    (0..self.genes.len()).filter(|&at| is_expressed[at] && is_null[at]).collect();
                ensure!(n > 0 || *fraction == 0.0, "a fraction of {fraction:?} is less than one gene");
                ensure!(n <= free.len(), "this fraction is {n} genes, but only {} are still null", free.len());
                free.shuffle(stream);
                free.truncate(n);
                (free, draw_changes(n, options, stream)?)
            }
        };
        self.ensure_genes(&genes)?;
        for (&gene, &change) in genes.iter().zip(&changes) {
            let name = &self.genes[gene];
            ensure!(
                change.abs() <= MAX_LOG2_FOLD_CHANGE,
                "the log2 fold change of {name:?} must lie within ±{MAX_LOG2_FOLD_CHANGE}, not {change:?}"
            );
            // Clearing the flag also catches a gene that is named twice.
            ensure!(
                std::mem::take(&mut is_expressed[gene]) || change == 0.0,
                "gene {name:?} is named twice, or is never expressed in these cell types and so cannot change"
            );
        }
        Ok((genes, changes.into_iter().map(|change| change * LN_2).collect()))
    }

    /// Each gene's share of the counts of treated cells of a type.
    fn treated_shares(&self, cell_type: usize, genes: &[usize], planted: &Effect) -> Vec<f64> {
        let (of_type, changes) = (&self.cell_types[cell_type], planted.coefficients[cell_type].column(1));
        let total = of_type.counts_per_cell().max(f64::MIN_POSITIVE);
        let share = |at: usize| of_type.genes[at].marginal.mean() * f64::from(changes[at]).exp() / total;
        genes.iter().map(|&gene| of_type.position(gene).map_or(0.0, share)).collect()
    }
}

/// Signed log2 fold changes.
fn draw_changes(n: usize, options: &DeOptions, stream: &mut Stream) -> Result<Vec<f64>> {
    let (low, high) = options.log2_fold_change;
    ensure!(
        0.0 <= low && low <= high && high <= MAX_LOG2_FOLD_CHANGE,
        "log2_fold_change must be a size or a range of sizes from 0 to {MAX_LOG2_FOLD_CHANGE}, not ({low}, {high}); \
         `up` sets the directions"
    );
    ensure!((0.0..=1.0).contains(&options.up), "up must lie from 0 to 1, not {}", options.up);
    let n_up = (options.up * n as f64).round() as usize;
    let mut changes: Vec<f64> =
        (0..n).map(|at| stream.random_range(low..=high) * if at < n_up { 1.0 } else { -1.0 }).collect();
    changes.shuffle(stream);
    Ok(changes)
}
