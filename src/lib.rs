//! Learn a transparent model from single-cell counts, and simulate realistic cells from it.
//!
//! Each gene in each cell type has a count distribution, and a copula ties the genes together, after
//! scDesign2 (Sun, Song, Li and Li, Genome Biology 22:163, 2021).
//!
//! ```
//! use scmimic::counts::Csr;
//! use scmimic::{Control, FitOptions, Labels, Pilot, Plan, Request};
//!
//! let counts = Csr::from_dense(2, [[9, 0], [14, 1], [11, 0], [0, 5], [1, 8], [0, 3]])?;
//! let pilot = Pilot::new(["CD79A", "NKG7"], Labels::new(["B", "B", "B", "NK", "NK", "NK"]));
//! let control = Control::default();
//! let model = scmimic::fit(&counts.rows(), &pilot, &FitOptions::default(), &control)?;
//!
//! let plan = Plan::new(&model, &Request::cells(1_000), 1, &control)?;
//! assert_eq!(plan.collect(&control)?.counts.rows().n_cells(), 1_000);
//! # Ok::<(), scmimic::Error>(())
//! ```

pub mod compare;
mod control;
mod copula;
pub mod counts;
pub mod differential;
pub mod edit;
mod effects;
mod error;
mod fit;
mod marginal;
mod math;
mod memory;
pub mod mixture;
pub mod model;
mod random;
pub mod sample;
pub mod smooth;
mod thin;
pub mod zeros;

pub use control::{Control, Progress};
pub use copula::{Component, Copula, Population};
pub use error::{Error, Result};
pub use fit::{FitOptions, Labels, Method, Pilot, fit};
pub use marginal::{ChiSquare, Family, MAX_THETA, MIN_THETA, Marginal, Status};
pub use math::Matrix;
pub use model::Model;
pub use sample::{Plan, Request};
pub use thin::thin;
