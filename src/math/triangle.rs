//! The triangle of a QR decomposition, in steps short enough to cancel.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder;
use faer::linalg::matmul::matmul;
use faer::linalg::solvers::Qr;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Conj, Mat, MatMut, MatRef, Par, Side};
use rayon::prelude::*;

use super::Matrix;
use crate::{Control, Result};

const PANEL: usize = 32;
/// Fixed, so that the rounding does not depend on the number of threads.
const COLUMNS_PER_TASK: usize = 128;
const STRIP: usize = 96;
const ROWS_PER_STEP: usize = 4096;
const MAX_CHOLESKY: usize = 3000;

/// The transpose of R in `matrix` = QR, so that the result times its transpose is the Gram matrix.
pub(crate) fn transposed_triangle(matrix: Matrix, control: &Control) -> Result<Matrix> {
    by_cholesky(&matrix, control)?.map_or_else(|| by_householder(matrix, control), Ok)
}

/// Four times as fast, but only for independent columns, and few enough of them to factor in one step.
fn by_cholesky(matrix: &Matrix, control: &Control) -> Result<Option<Matrix>> {
    let columns = matrix.columns();
    if matrix.rows() <= columns || columns > MAX_CHOLESKY {
        return Ok(None);
    }
    let mut gram = Matrix::zeros(columns, columns);
    gram.values_mut().par_chunks_mut(STRIP * columns).with_max_len(1).enumerate().try_for_each(|(index, strip)| {
        let (first, width) = (index * STRIP, strip.len() / columns);
        let mut lower = MatMut::from_column_major_slice_mut(strip, columns, width).get_mut(first.., ..);
        for start in (0..matrix.rows()).step_by(ROWS_PER_STEP) {
            let rows = matrix.view().get(start..matrix.rows().min(start + ROWS_PER_STEP), first..);
            matmul(lower.rb_mut(), Accum::Add, rows.transpose(), rows.get(.., ..width), 1.0, Par::Seq);
            control.check()?;
        }
        Result::Ok(())
    })?;
    let factor = gram.view().llt(Side::Lower).ok();
    Ok(factor.map(|factor| Matrix::from_fn(columns, columns, |row, column| factor.L()[(row, column)])))
}

fn by_householder(mut matrix: Matrix, control: &Control) -> Result<Matrix> {
    let (rows, columns) = (matrix.rows(), matrix.columns());
    let rank = rows.min(columns);
    for start in (0..rank).step_by(PANEL) {
        let width = PANEL.min(rank - start);
        // In single precision, faer takes the columns of a tall panel for dependent and skips them.
        let qr =
            Qr::new(Mat::from_fn(rows - start, width, |i, j| f64::from(matrix.get(start + i, start + j))).as_ref());
        for column in 0..width {
            for row in 0..=column {
                matrix.column_mut(start + column)[start + row] = qr.thin_R()[(row, column)] as f32;
            }
        }
        let narrow = |wide: MatRef<'_, f64>| Matrix::from_fn(wide.nrows(), wide.ncols(), |i, j| wide[(i, j)] as f32);
        let (basis, coefficients) = (narrow(qr.Q_basis()), narrow(qr.Q_coeff()));
        matrix.values_mut()[(start + width) * rows..].par_chunks_mut(COLUMNS_PER_TASK * rows).try_for_each(|task| {
            let columns = task.len() / rows;
            let mut task = MatMut::from_column_major_slice_mut(task, rows, columns);
            let scratch = householder::apply_block_householder_sequence_transpose_on_the_left_in_place_scratch::<f32>(
                basis.rows(),
                coefficients.rows(),
                columns,
            );
            householder::apply_block_householder_sequence_transpose_on_the_left_in_place_with_conj(
                basis.view(),
                coefficients.view(),
                Conj::No,
                task.rb_mut().get_mut(start.., ..),
                Par::Seq,
                MemStack::new(&mut MemBuffer::new(scratch)),
            );
            control.check()
        })?;
    }
    Ok(Matrix::from_fn(columns, rank, |column, row| if row <= column { matrix.get(row, column) } else { 0.0 }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Streams, WideStream};

    #[test]
    fn keeps_the_gram_matrix_of_tall_wide_and_dependent_columns() {
        let shapes = [(1, 3), (40, 200), (300, 170), (90, 90), (600_000, 3)];
        for ((rows, columns), is_dependent) in shapes.into_iter().flat_map(|shape| [(shape, false), (shape, true)]) {
            let mut matrix = Matrix::zeros(rows, columns);
            WideStream::new(&mut Streams::new(0, "test").stream(0)).fill_normal(matrix.values_mut());
            if is_dependent {
                let first = matrix.column(0).to_vec();
                matrix.column_mut(1).copy_from_slice(&first);
                matrix.column_mut(35.min(columns - 1)).fill(0.0);
            }
            let root = transposed_triangle(matrix.clone(), &Control::default()).unwrap();
            let difference = matrix.view().transpose() * matrix.view() - root.view() * root.view().transpose();
            assert!(difference.norm_max() < 1e-4 * rows as f32, "{rows} x {columns}");
        }
    }
}
