//! Binomial thinning.

use pyo3::prelude::*;

use crate::arrays::{CsrArrays, RowArrays, from_csr};
use crate::work::{Threads, run};

#[pyfunction]
fn thin<'py>(
    py: Python<'py>,
    counts: RowArrays<'py>,
    fraction: f64,
    seed: u64,
    n_threads: Threads,
) -> PyResult<CsrArrays<'py>> {
    let rows = counts.rows()?;
    Ok(from_csr(py, run(py, n_threads, |control| scmimic::thin(rows, fraction, seed, control))?))
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(thin, module)?)
}
