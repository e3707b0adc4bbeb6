//! The statistics of an evaluation.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use scmimic::Matrix;
use scmimic::compare::{self, Moments};

use crate::arrays::{RowArrays, from_matrix};
use crate::work::{Threads, run};

#[pyfunction]
fn moments<'py>(py: Python<'py>, counts: RowArrays<'py>) -> PyResult<Bound<'py, PyDict>> {
    let rows = counts.rows()?;
    let moments = run(py, Threads::ALL, |_| Moments::new(rows))?;
    let columns = [
        ("gene_mean", moments.gene_mean),
        ("gene_variance", moments.gene_variance),
        ("gene_zeros", moments.gene_zeros),
        ("cell_zeros", moments.cell_zeros),
        ("library_size", moments.library_size),
    ];
    columns.map(|(name, values)| (name, values.into_pyarray(py))).into_py_dict(py)
}

#[pyfunction]
fn pearson<'py>(py: Python<'py>, counts: RowArrays<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let rows = counts.rows()?;
    from_matrix(py, run(py, Threads::ALL, |_| compare::pearson(rows))?)
}

#[pyfunction]
fn kendall<'py>(py: Python<'py>, counts: RowArrays<'py>, n_threads: Threads) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let rows = counts.rows()?;
    from_matrix(py, run(py, n_threads, |control| compare::kendall(rows, control))?)
}

#[pyfunction]
fn lisi<'py>(
    py: Python<'py>,
    points: PyReadonlyArray2<'py, f64>,
    labels: PyReadonlyArray1<'py, u32>,
    perplexity: f64,
    n_threads: Threads,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (points, labels) = (points.as_array(), labels.as_slice()?);
    if points.ncols() != 2 {
        return Err(PyValueError::new_err("LISI takes points with two coordinates"));
    }
    let points: Vec<_> = points.outer_iter().map(|point| [point[0], point[1]]).collect();
    Ok(run(py, n_threads, |control| compare::lisi(&points, labels, perplexity, control))?.into_pyarray(py))
}

#[pyfunction]
fn out_of_bag_votes<'py>(
    py: Python<'py>,
    features: PyReadonlyArray2<'py, f32>,
    labels: PyReadonlyArray1<'py, bool>,
    seed: u64,
    n_threads: Threads,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (features, labels) = (features.as_array(), labels.as_slice()?);
    let features = Matrix::from_fn(features.nrows(), features.ncols(), |row, column| features[[row, column]]);
    Ok(run(py, n_threads, |control| compare::out_of_bag_votes(&features, labels, seed, control))?.into_pyarray(py))
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(moments, module)?)?;
    module.add_function(wrap_pyfunction!(pearson, module)?)?;
    module.add_function(wrap_pyfunction!(kendall, module)?)?;
    module.add_function(wrap_pyfunction!(out_of_bag_votes, module)?)?;
    module.add_function(wrap_pyfunction!(lisi, module)?)
}
