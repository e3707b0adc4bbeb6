//! The leading principal components of cells, by subspace iteration.

use faer::{Mat, MatRef, Side};

use crate::math::products::product;
use crate::random::{Stream, WideStream};
use crate::{Control, Result};

/// Directions that are iterated. Those beyond the wanted ones speed up convergence.
const WIDTH: usize = 24;

pub(super) struct Components {
    /// Cells x components, orthonormal.
    pub(super) directions: Mat<f32>,
    /// The sum of squares along each, descending.
    pub(super) strengths: Vec<f32>,
}

/// Of `scores` (cells x genes) times the genes' `weights`, without the direction `removed`, of length one or zero.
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
    let weigh = |mut genes: Mat<f32>| {
        for column in 0..genes.ncols() {
            genes.col_as_slice_mut(column).iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight);
        }
        genes
    };
    let mut normals = vec![0.0; n_genes * width];
    WideStream::new(&mut stream).fill_normal(&mut normals);
    let mut genes = MatRef::from_column_major_slice(&normals, n_genes, width).to_owned();
    let mut cells = Mat::zeros(n_cells, 0);
    for _ in 0..rounds {
        control.check()?;
        cells = product(scores, weigh(genes).as_ref());
        for column in 0..cells.ncols() {
            let column = cells.col_as_slice_mut(column);
            let along: f32 = column.iter().zip(removed).map(|(value, direction)| value * direction).sum();
            column.iter_mut().zip(removed).for_each(|(value, direction)| *value -= along * direction);
        }
        let (axes, strengths) = principal_axes(cells.as_ref());
        let whitening =
            Mat::from_fn(axes.nrows(), axes.ncols(), |row, axis| axes[(row, axis)] / strengths[axis].sqrt());
        cells = product(cells.as_ref(), whitening.as_ref());
        genes = weigh(product(scores.transpose(), cells.as_ref()));
    }
    let (axes, strengths) = principal_axes(genes.as_ref());
    Ok(Components { directions: product(cells.as_ref(), axes.as_ref()), strengths })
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
