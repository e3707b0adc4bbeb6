//! Means that vary smoothly with a cell's position: a curve along pseudotime, or a surface over a tissue.
//!
//! Both are quadratic B-splines with a difference penalty (Eilers and Marx, Statistical Science 11:89, 1996), one for
//! each gene, cell type and part. A part is a lineage or a section. Cells are pooled in small bins, and all genes
//! share one basis, ordered from smooth to rough.

mod basis;
mod gene;
mod hints;
mod knots;
mod likelihood;
mod patch;
mod positions;
mod prior;
mod reading;
mod regression;
mod shapes;
mod type_curves;

use serde::{Deserialize, Serialize};

pub(crate) use hints::hints;
pub use knots::Knots;
pub(crate) use likelihood::log_likelihood;
pub use patch::{Bounds, Patch, Point};
pub use positions::{Positions, Space};
pub(crate) use type_curves::TypeCurves;

/// What an [`Effect`](crate::model::Effect) of position holds besides its coefficients.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Smooth {
    /// Where the positions were read from, so that a table of cells can use the same names.
    pub columns: Vec<String>,
    /// The fitted range of each part.
    pub ranges: Vec<Bounds>,
    pub cell_types: Vec<TypeSmooth>,
    pub goodness: Goodness,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TypeSmooth {
    /// One for each part. Their terms follow each other among the effect's coefficients.
    pub patches: Vec<Patch>,
    /// One for each of the type's genes.
    pub curves: Vec<Curve>,
}

/// How well the marginals describe the cells that they were fitted on. Edits leave it as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Goodness {
    pub log_likelihood: f64,
    /// A curve counts as its effective degrees of freedom.
    pub n_parameters: f64,
    pub n_cells: u64,
}

/// How one gene's curve came about in one cell type, over all parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Curve {
    pub status: CurveStatus,
    /// Rao's score statistic against a flat curve, which makes it chi-square. Without degrees, there was no test.
    pub statistic: f32,
    pub degrees: u32,
    /// The effective degrees of freedom of the fitted curve, beyond its mean.
    pub edf: f32,
}

/// Of several parts, the latest in this order counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CurveStatus {
    /// Flat, because too few cells express the gene.
    #[default]
    TooRare,
    /// Flat, because the counts give no reason for a curve.
    Flat,
    /// Made flat by an edit.
    Flattened,
    Varies,
}

impl Curve {
    fn add(&mut self, other: Self) {
        self.status = self.status.max(other.status);
        self.statistic += other.statistic;
        self.degrees = self.degrees.saturating_add(other.degrees);
        self.edf += other.edf;
    }
}

impl TypeSmooth {
    /// A part's patch, and its first term.
    pub(crate) fn patch(&self, part: usize) -> (&Patch, usize) {
        (&self.patches[part], self.patches[..part].iter().map(Patch::n_terms).sum())
    }

    pub(crate) fn n_terms(&self) -> usize {
        self.patches.iter().map(Patch::n_terms).sum()
    }
}

impl Smooth {
    /// Whether it can be trusted, in a model whose types list these numbers of genes.
    pub(crate) fn is_sound(&self, n_parts: usize, n_genes: impl Iterator<Item = usize>) -> bool {
        let mut curves = self.cell_types.iter().flat_map(|of_type| &of_type.curves);
        self.ranges.len() == n_parts
            && (self.goodness.log_likelihood + self.goodness.n_parameters).is_finite()
            && curves.all(|curve| (curve.statistic + curve.edf).is_finite())
            && self.ranges.iter().all(Bounds::is_sound)
            && self.cell_types.iter().map(|of_type| of_type.curves.len()).eq(n_genes)
            && (self.cell_types.iter())
                .all(|of_type| of_type.patches.len() == n_parts && of_type.patches.iter().all(Patch::is_sound))
    }
}
