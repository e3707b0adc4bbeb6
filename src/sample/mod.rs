//! From a model to cells: a [`Plan`] fixes all that is global, and each block is then drawn on its own.

mod block;
mod collect;
mod expected;
mod layout;
mod means;
mod places;
mod plan;
mod quantile;
mod request;
mod resequence;

pub use block::Block;
pub use layout::Group;
pub(crate) use layout::shares_by_type;
pub use plan::Plan;
pub use request::{CellTable, Cells, Depth, Request};
