//! Statistics by which synthetic cells are compared with real ones.

mod forest;
mod kendall;
mod lisi;
mod moments;

pub use forest::out_of_bag_votes;
pub use kendall::kendall;
pub use lisi::lisi;
pub use moments::{Moments, pearson};

use crate::counts::Rows;
use crate::{Result, memory};

/// Correlations hold every cell of every gene, and every pair of genes.
fn ensure_room_for_pairs(rows: Rows<'_>) -> Result<()> {
    let bytes = 8.0 * rows.n_genes() as f64 * (rows.n_cells() + rows.n_genes()) as f64;
    memory::ensure_room(bytes, "the correlations of gene pairs", "use fewer cells or genes")
}
