//! NumPy arrays to and from the engine's matrices, without copying the counts.

use numpy::ndarray::{Array2, ShapeBuilder};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use scmimic::Matrix;
use scmimic::counts::{Csr, Rows};

use crate::work::to_python;

/// `scmimic._counts.Rows`: the arrays of a CSR matrix, and its number of columns.
#[derive(FromPyObject)]
pub(crate) struct RowArrays<'py>(
    PyReadonlyArray1<'py, usize>,
    PyReadonlyArray1<'py, i32>,
    PyReadonlyArray1<'py, i32>,
    usize,
);

impl RowArrays<'_> {
    pub(crate) fn rows(&self) -> PyResult<Rows<'_>> {
        let Self(indptr, genes, counts, n_genes) = self;
        // A negative value becomes one beyond the largest allowed, which `Rows::new` refuses.
        let (genes, counts) = (bytemuck::cast_slice(genes.as_slice()?), bytemuck::cast_slice(counts.as_slice()?));
        Rows::new(*n_genes, indptr.as_slice()?, genes, counts).map_err(to_python)
    }
}

pub(crate) type CsrArrays<'py> =
    (Bound<'py, PyArray1<usize>>, Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<i32>>, usize);

pub(crate) fn from_csr(py: Python<'_>, matrix: Csr) -> CsrArrays<'_> {
    let n_genes = matrix.rows().n_genes();
    let (indptr, genes, counts) = matrix.into_parts();
    let signed = |values| bytemuck::cast_vec::<u32, i32>(values).into_pyarray(py);
    (indptr.into_pyarray(py), signed(genes), signed(counts), n_genes)
}

pub(crate) fn from_matrix(py: Python<'_>, matrix: Matrix) -> PyResult<Bound<'_, PyArray2<f32>>> {
    let array = Array2::from_shape_vec((matrix.rows(), matrix.columns()).f(), matrix.into_values());
    Ok(array.map_err(|error| PyValueError::new_err(error.to_string()))?.into_pyarray(py))
}
