//! Matrix products whose bits do not depend on the number of threads.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use rayon::prelude::*;

/// Rows of the product that one task computes.
const STRIP: usize = 512;

pub(crate) fn product(left: MatRef<'_, f32>, right: MatRef<'_, f32>) -> Mat<f32> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    let (mut strips, mut rest) = (Vec::new(), product.as_mut());
    while rest.nrows() > 0 {
        let rows = STRIP.min(rest.nrows());
        let (strip, later) = rest.split_at_row_mut(rows);
        strips.push(strip);
        rest = later;
    }
    strips.into_par_iter().enumerate().for_each(|(index, strip)| {
        let left = left.subrows(index * STRIP, strip.nrows());
        matmul(strip, Accum::Replace, left, right, 1.0, Par::Seq);
    });
    product
}
