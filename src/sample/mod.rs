//! From a model to cells: a [`Plan`] fixes all that is global, and each block is then drawn on its own.

mod block;
mod collect;
mod layout;
mod means;
mod plan;
mod quantile;
mod request;
mod resequence;

pub use block::Block;
pub use layout::Group;
pub use plan::Plan;
pub use quantile::{Quantiles, Shapes};
pub use request::{CellTable, Cells, Depth, Request};
