//! Edits of a model. Each returns a new [`Model`](crate::Model) that has passed the validator.

mod balance;
mod contrast;
mod covariates;
mod differential;
mod flat;
mod marginals;
mod new_levels;
mod path;
mod subset;

pub use differential::{DeGenes, DeOptions};
pub use marginals::MarginalChange;
pub use new_levels::{BatchOptions, DonorOptions};
pub use path::PathOptions;
