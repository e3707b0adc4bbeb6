//! The leading principal components of cells, by subspace iteration.

use faer::{Mat, MatRef, Side};

use crate::math::products::product;
use crate::random::{Stream, WideStream};
use crate::{Control, Result};

/// Directions that are iterated. Those beyond the wanted ones speed up convergence.
const WIDTH: usize = 24;
/// A sample has from this many cells to twice as many.
const SAMPLED_CELLS: usize = 1000;

pub(super) struct Components {
    /// Cells x components, orthonormal.
    pub(super) directions: Mat<f32>,
    /// The sum of squares along each, descending.
    pub(super) strengths: Vec<f32>,
}

/// Of `scores` (cells x genes) times the genes' `weights`, without the direction `removed`, of length one or zero.
///
/// Two rounds on a sample of the cells find a start for `rounds` more on all of them.
pub(super) fn leading(
    scores: MatRef<'_, f32>,
    weights: &[f32],
    removed: &[f32],
    rounds: usize,
    mut stream: Stream,
    control: &Control,
) -> Result<Components> {
    let (n_cells, n_genes) = scores.shape();
    let width = WIDTH.min(n_cells).min(n_genes);
    let mut normals = vec![0.0; n_genes * width];
    WideStream::new(&mut stream).fill_normal(&mut normals);
    let mut genes = MatRef::from_column_major_slice(&normals, n_genes, width).to_owned();

    let stride = (n_cells / SAMPLED_CELLS).max(1);
    let sample =
        (stride > 1).then(|| Mat::from_fn(n_cells / stride, n_genes, |cell, gene| scores[(cell * stride, gene)]));
    let mut cells = Mat::zeros(n_cells, 0);
    for round in 0..2 + rounds {
        control.check()?;
        let (scores, removed) = match &sample {
            Some(sample) if round < 2 => (sample.as_ref(), &[][..]),
            _ => (scores, removed),
        };
        cells = product(scores, weighted(genes, weights).as_ref());
        for column in 0..cells.ncols() {
            let column = cells.col_as_slice_mut(column);
            let along: f32 = column.iter().zip(removed).map(|(value, direction)| value * direction).sum();
            column.iter_mut().zip(removed).for_each(|(value, direction)| *value -= along * direction);
        }
        let (axes, strengths) = principal_axes(cells.as_ref());
        let whitening =
            Mat::from_fn(axes.nrows(), axes.ncols(), |row, axis| axes[(row, axis)] / strengths[axis].sqrt());
        cells = product(cells.as_ref(), whitening.as_ref());
        genes = weighted(product(scores.transpose(), cells.as_ref()), weights);
    }
    let (axes, strengths) = principal_axes(genes.as_ref());
    Ok(Components { directions: product(cells.as_ref(), axes.as_ref()), strengths })
}

fn weighted(mut genes: Mat<f32>, weights: &[f32]) -> Mat<f32> {
    for column in 0..genes.ncols() {
        genes.col_as_slice_mut(column).iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight);
    }
    genes
}

/// The eigenvectors and descending eigenvalues of matrixᵀ · matrix, without those that are rounding noise.
fn principal_axes(matrix: MatRef<'_, f32>) -> (Mat<f32>, Vec<f32>) {
    let n = matrix.ncols();
    let precise = Mat::from_fn(matrix.nrows(), n, |row, column| f64::from(matrix[(row, column)]));
    let Some(Ok(eigen)) = (n > 0).then(|| (precise.transpose() * &precise).self_adjoint_eigen(Side::Lower)) else {
        return (Mat::zeros(n, 0), Vec::new());
    };
    let values = (0..n).rev().map(|axis| eigen.S()[axis] as f32);
    let strengths: Vec<f32> = values.take_while(|&value| value > 1e-9 * eigen.S()[n - 1] as f32 + 1e-12).collect();
    (Mat::from_fn(n, strengths.len(), |row, axis| eigen.U()[(row, n - 1 - axis)] as f32), strengths)
}
