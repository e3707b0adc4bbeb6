//! A matrix laid out once for very many products with a few columns each.
//!
//! A general routine would pack it anew for each product, which at a rank of ten costs more than the arithmetic.

use fearless_simd::prelude::*;

use super::Matrix;
use super::lanes::LANES;
use super::simd::{Floats, load, store, vectorised};

/// The columns of a product are computed this many at a time, so that their sums stay in registers.
pub(crate) const GROUP: usize = 4;

/// For each `LANES` rows, an offset and then the columns up to the last that is not zero there.
#[derive(Debug, Default)]
pub(crate) struct Panels {
    columns: Vec<[f32; LANES]>,
    ends: Vec<usize>,
}

impl Panels {
    /// Stands for offset + scale · matrix, where `affine` gives the offset and the scale of a row.
    pub(crate) fn new(matrix: &Matrix, affine: impl Fn(usize) -> [f32; 2]) -> Self {
        let mut panels = Self::default();
        for first in (0..matrix.rows()).step_by(LANES) {
            let rows = first..matrix.rows().min(first + LANES);
            let [mut offsets, mut scales] = [[0.0; LANES]; 2];
            rows.clone().enumerate().for_each(|(lane, row)| [offsets[lane], scales[lane]] = affine(row));
            let column = |column: usize| &matrix.column(column)[rows.clone()];
            let last = (0..matrix.columns()).rfind(|&at| column(at).iter().any(|&value| value != 0.0));
            panels.columns.push(offsets);
            panels.columns.extend((0..last.map_or(0, |last| last + 1)).map(|at| {
                let mut scaled = scales;
                scaled.iter_mut().zip(column(at)).for_each(|(scale, value)| *scale *= value);
                scaled
            }));
            panels.ends.push(panels.columns.len());
        }
        panels
    }

    /// The rows of a product, which end in zeros.
    pub(crate) fn padded_rows(&self) -> usize {
        self.ends.len() * LANES
    }

    /// `right` holds `GROUP` columns row by row, then the next `GROUP`. `product` is filled column by column.
    pub(crate) fn multiply(&self, right: &[[f32; GROUP]], product: &mut [f32]) {
        if !product.is_empty() {
            vectorised!(multiply(self, right, product));
        }
    }
}

#[inline(always)]
fn multiply<S: Simd>(simd: S, panels: &Panels, right: &[[f32; GROUP]], product: &mut [f32]) {
    let rows = panels.padded_rows();
    let n_groups = product.len() / (GROUP * rows);
    let (mut start, depth) = (0, right.len() / n_groups);
    for (panel, &end) in panels.ends.iter().enumerate() {
        for group in 0..n_groups {
            let mut sums = [load(simd, &panels.columns[start], 0); GROUP];
            for (column, weights) in panels.columns[start + 1..end].iter().zip(&right[group * depth..]) {
                let column: Floats<S> = load(simd, column, 0);
                for at in 0..GROUP {
                    sums[at] = column.mul_add(weights[at], sums[at]);
                }
            }
            for (at, sum) in sums.into_iter().enumerate() {
                store(sum, product, (group * GROUP + at) * rows + panel * LANES);
            }
        }
        start = end;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_with_a_triangle_matches_the_plain_sums() {
        let value = |row: usize, column: usize| ((row * 31 + column * 17) % 13) as f32 - 6.0;
        let matrix = Matrix::from_fn(37, 20, |row, column| if column <= row { value(row, column) } else { 0.0 });
        let panels = Panels::new(&matrix, |row| [row as f32, 2.0]);
        let right: Vec<_> = (0..40).map(|at| [0, 1, 2, 3].map(|lane| value(at % 20, at / 20 * GROUP + lane))).collect();
        let mut product = vec![f32::NAN; 8 * panels.padded_rows()];
        panels.multiply(&right, &mut product);
        for (column, product) in product.chunks(48).enumerate() {
            let sum = |row| (0..20).map(|inner| matrix.get(row, inner) * value(inner, column)).sum::<f32>();
            assert!((0..48).all(|row| product[row] == if row < 37 { row as f32 + 2.0 * sum(row) } else { 0.0 }));
        }
    }
}
