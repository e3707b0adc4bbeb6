//! What to simulate.

use serde::{Deserialize, Serialize};

use crate::smooth::Point;

/// The covariates of cells, column by column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CellTable {
    /// Positions among the model's cell types.
    pub cell_type: Vec<u32>,
    /// A column of levels for each of the model's covariates.
    pub levels: Vec<Vec<u32>>,
    /// Multiplies the mean of every gene. In a request, leave it empty to have it drawn.
    pub size_factor: Vec<f32>,
    /// Empty unless the model has positions. In a request, leave it empty to have them drawn.
    pub position: Vec<Point>,
}

impl CellTable {
    pub(super) fn append(&mut self, other: &Self) {
        self.cell_type.extend(&other.cell_type);
        self.levels.iter_mut().zip(&other.levels).for_each(|(column, more)| column.extend(more));
        self.size_factor.extend(&other.size_factor);
        self.position.extend(&other.position);
    }
}

/// Which cells. Unless a table lists them, they come sample by sample, and within a sample type by type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cells {
    Total {
        n_cells: u64,
        /// Shares by type name, which add up to one, in place of the model's.
        proportions: Option<Vec<(String, f64)>>,
        /// Round the shares to whole cells. Otherwise the types are drawn from a multinomial.
        exact_shares: bool,
    },
    /// A number of cells by type name.
    PerType(Vec<(String, u64)>),
    /// Exactly these cells, in this order.
    Table(CellTable),
}

/// Every mean is multiplied by the one factor that makes this the expected depth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Depth {
    /// A factor of one.
    #[default]
    Fitted,
    CountsPerCell(f64),
    TotalCounts(f64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub cells: Cells,
    pub depth: Depth,
    /// Multinomial resequencing: draw exactly the expected total from Gamma expression levels.
    pub exact_total: bool,
}

impl Request {
    /// At the fitted depth.
    pub fn new(cells: Cells) -> Self {
        Self { cells, depth: Depth::Fitted, exact_total: false }
    }

    /// This many cells, with types drawn by the model's shares.
    pub fn cells(n_cells: u64) -> Self {
        Self::new(Cells::Total { n_cells, proportions: None, exact_shares: false })
    }
}
