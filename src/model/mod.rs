//! The model: immutable parameters that have passed the validator.

mod cell_type;
mod effect;
mod file;
mod inspect;
mod sequencing;
mod truth;
mod validate;

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use cell_type::{CellType, Gene};
pub use effect::{BATCH, CONDITION, Covariate, DONOR, Effect, PLANTED, RESPONSE, Sample, Spread};
pub use inspect::{Summary, TypeSummary};
pub use truth::FoldChanges;

use crate::error::{ensure, position_of};
use crate::{FitOptions, Result};

/// Everything that a model holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    pub options: FitOptions,
    /// The names of the input's genes, in its order.
    pub genes: Vec<String>,
    pub cell_types: Vec<CellType>,
    /// The mean over all cells of the pilot, whichever types are kept later.
    #[serde(default)]
    pub library_size: f64,
    pub covariates: Vec<Covariate>,
    /// Where simulated cells come from. A model without covariates has one sample.
    pub samples: Vec<Sample>,
    pub effects: Vec<Effect>,
    /// Two cell types whose differences are the ground truth: the reference, and the other.
    pub contrast: Option<[String; 2]>,
    /// The name and the seed of each random edit, in their order.
    #[serde(default)]
    pub edit_seeds: Vec<(String, u64)>,
}

/// A handle on valid [`Parameters`], to which it dereferences. Cloning is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct Model(Arc<Parameters>);

impl Model {
    pub fn new(parameters: Parameters) -> Result<Self> {
        parameters.validate()?;
        Ok(Self(Arc::new(parameters)))
    }

    /// A new model with changed parameters.
    pub fn edit(&self, change: impl FnOnce(&mut Parameters) -> Result<()>) -> Result<Self> {
        let mut parameters = Parameters::clone(self);
        change(&mut parameters)?;
        Self::new(parameters)
    }

    /// An [`edit`](Self::edit) that records the seed of its random draws.
    pub(crate) fn random_edit(
        &self,
        name: &str,
        seed: u64,
        change: impl FnOnce(&mut Parameters) -> Result<()>,
    ) -> Result<Self> {
        self.edit(|model| {
            model.edit_seeds.push((name.into(), seed));
            change(model)
        })
    }
}

impl Deref for Model {
    type Target = Parameters;

    fn deref(&self) -> &Parameters {
        &self.0
    }
}

impl Parameters {
    pub fn cell_type_index(&self, name: &str) -> Result<usize> {
        position_of("cell type", name, self.cell_types.iter().map(|cell_type| cell_type.name.as_str()))
    }

    pub fn covariate(&self, name: &str) -> Option<usize> {
        self.covariates.iter().position(|covariate| covariate.name == name)
    }

    pub fn effect(&self, name: &str) -> Result<&Effect> {
        Ok(&self.effects[position_of("effect", name, self.effects.iter().map(|effect| effect.name.as_str()))?])
    }

    /// Each cell type's share of all cells.
    pub fn type_shares(&self) -> Vec<f64> {
        let share = |index: usize| self.samples.iter().map(|sample| sample.share * sample.composition[index]).sum();
        (0..self.cell_types.len()).map(share).collect()
    }

    /// For one name or more, all different.
    pub(crate) fn cell_type_indices(&self, names: &[String]) -> Result<Vec<usize>> {
        ensure!(!names.is_empty(), "at least one cell type must be named");
        validate::ensure_distinct("cell type", names.iter())?;
        names.iter().map(|name| self.cell_type_index(name)).collect()
    }

    pub(crate) fn ensure_genes(&self, genes: &[usize]) -> Result<()> {
        ensure!(genes.iter().all(|&gene| gene < self.genes.len()), "the model has only {} genes", self.genes.len());
        Ok(())
    }
}

/// Keeps the items at these positions, in this order.
pub(crate) fn keep<T: Clone>(items: &mut Vec<T>, kept: &[usize]) {
    *items = kept.iter().map(|&at| items[at].clone()).collect();
}
