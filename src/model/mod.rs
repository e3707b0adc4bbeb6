//! The model: immutable parameters that have passed the validator.

mod cell_type;
mod effect;
mod file;
mod inspect;
mod validate;

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use cell_type::{CellType, Gene};
pub use effect::{Covariate, Effect, Sample};
pub use inspect::{Summary, TypeSummary};

use crate::error::position_of;
use crate::{FitOptions, Result};

/// Everything that a model holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameters {
    pub options: FitOptions,
    /// The names of the input's genes, in its order.
    pub genes: Vec<String>,
    pub cell_types: Vec<CellType>,
    pub covariates: Vec<Covariate>,
    /// Where simulated cells come from. A model without covariates has one sample.
    pub samples: Vec<Sample>,
    pub effects: Vec<Effect>,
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
}
