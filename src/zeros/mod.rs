//! Where zeros come from, and how to add more (Jiang, Sun, Song and Li, Genome Biology 23:31, 2022).

mod dropouts;
mod keys;
mod mask;
mod mechanism;
mod threshold;

pub use dropouts::dropouts;
pub use mask::{Masked, Scheme, mask};
pub use mechanism::{GeneKinetics, Protocol, Stages, simulate_stages};
