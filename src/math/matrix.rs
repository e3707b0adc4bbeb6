//! A dense matrix that can be saved, and viewed by faer without a copy.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

/// Single-precision values, stored column by column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Matrix {
    rows: usize,
    columns: usize,
    values: Vec<f32>,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { rows, columns, values: vec![0.0; rows * columns] }
    }

    /// Calls `value(row, column)` for every entry.
    pub fn from_fn(rows: usize, columns: usize, mut value: impl FnMut(usize, usize) -> f32) -> Self {
        let mut values = Vec::with_capacity(rows * columns);
        for column in 0..columns {
            values.extend((0..rows).map(|row| value(row, column)));
        }
        Self { rows, columns, values }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn get(&self, row: usize, column: usize) -> f32 {
        self.column(column)[row]
    }

    pub fn column(&self, column: usize) -> &[f32] {
        &self.values[column * self.rows..][..self.rows]
    }

    pub fn column_mut(&mut self, column: usize) -> &mut [f32] {
        &mut self.values[column * self.rows..][..self.rows]
    }

    /// The given rows, with zeros in place of those that are `None`.
    pub(crate) fn select_rows(&self, rows: &[Option<usize>]) -> Self {
        Self::from_fn(rows.len(), self.columns, |row, column| rows[row].map_or(0.0, |row| self.get(row, column)))
    }

    pub fn into_values(self) -> Vec<f32> {
        self.values
    }

    pub(crate) fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values
    }

    pub(crate) fn view(&self) -> MatRef<'_, f32> {
        MatRef::from_column_major_slice(&self.values, self.rows, self.columns)
    }

    pub(crate) fn view_mut(&mut self) -> MatMut<'_, f32> {
        MatMut::from_column_major_slice_mut(&mut self.values, self.rows, self.columns)
    }

    /// This matrix times its transpose.
    pub(crate) fn row_products(&self) -> Self {
        let mut products = Self::zeros(self.rows, self.rows);
        matmul(products.view_mut(), Accum::Replace, self.view(), self.view().transpose(), 1.0, Par::Seq);
        products
    }

    /// Whether a decoded matrix has this many rows, all its values, and none of them beyond `limit`.
    pub(crate) fn is_sound(&self, rows: usize, limit: f32) -> bool {
        self.rows == rows
            && rows.checked_mul(self.columns) == Some(self.values.len())
            && self.values.iter().all(|value| value.abs() <= limit)
    }
}
