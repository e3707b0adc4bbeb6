//! Learning how condition, batch and donor move each gene, from the pseudobulks of the pilot's samples.
//!
//! Each effect is a factor on the mean with a variance of its own. Variances are estimated from the finest
//! effect to the coarsest, so that a condition is judged against the spread of its donors. They then shrink
//! the factors, which keeps noise from passing for an effect.

mod assemble;
mod design;
mod groupings;
mod pseudobulk;
mod type_effects;
mod variances;

pub(crate) use assemble::assemble;
pub(crate) use design::Design;
pub(crate) use type_effects::TypeEffects;
