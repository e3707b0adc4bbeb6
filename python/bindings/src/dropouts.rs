//! The dropouts that the mixture imputer fills in.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::arrays::RowArrays;
use crate::work::{Threads, run};

type Dropouts<'py> = (Bound<'py, PyArray1<usize>>, Bound<'py, PyArray1<bool>>);

#[pyfunction]
fn dropouts<'py>(py: Python<'py>, arrays: RowArrays<'_>, n_threads: Threads) -> PyResult<Dropouts<'py>> {
    let rows = arrays.rows()?;
    let (genes, cells) = run(py, n_threads, |control| scmimic::zeros::dropouts(rows, control))?;
    Ok((genes.into_pyarray(py), cells.into_pyarray(py)))
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(dropouts, module)?)
}
