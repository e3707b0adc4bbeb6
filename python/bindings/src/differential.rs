//! Tests of differential expression.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pythonize::depythonize;
use scmimic::differential::{self, Groups};

use crate::arrays::RowArrays;
use crate::work::{Threads, run};

#[pyfunction]
fn p_values<'py>(
    counts: RowArrays<'py>,
    is_second: PyReadonlyArray1<'py, bool>,
    donors: PyReadonlyArray1<'py, u32>,
    test: &Bound<'py, PyAny>,
    n_threads: Threads,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, rows, test) = (test.py(), counts.rows()?, depythonize(test)?);
    let groups = Groups { is_second: is_second.as_slice()?, donors: donors.as_slice()? };
    Ok(run(py, n_threads, |control| differential::p_values(rows, groups, test, control))?.into_pyarray(py))
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(p_values, module)?)
}
