//! Adding zeros by masking or thinning, and telling where they come from.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use pythonize::depythonize;
use scmimic::zeros::{self, GeneKinetics, Stages};

use crate::arrays::{CsrArrays, RowArrays, from_csr};
use crate::work::{Threads, run};

/// The counts that are kept, and those that are removed.
#[pyfunction]
fn mask<'py>(
    py: Python<'py>,
    arrays: RowArrays<'_>,
    scheme: &Bound<'_, PyAny>,
    proportion: f64,
    seed: u64,
    n_threads: Threads,
) -> PyResult<(CsrArrays<'py>, CsrArrays<'py>)> {
    let (rows, scheme) = (arrays.rows()?, depythonize(scheme)?);
    let masked = run(py, n_threads, |control| zeros::mask(rows, scheme, proportion, seed, control))?;
    Ok((from_csr(py, masked.kept), from_csr(py, masked.removed)))
}

/// The mRNA, cDNA, amplified copies and reads, each cell by cell.
#[pyfunction]
fn simulate_stages<'py>(
    py: Python<'py>,
    genes: &Bound<'_, PyAny>,
    protocol: &Bound<'_, PyAny>,
    seed: u64,
    n_threads: Threads,
) -> PyResult<[Bound<'py, PyArray1<i64>>; 4]> {
    let (genes, protocol): (Vec<GeneKinetics>, _) = (depythonize(genes)?, depythonize(protocol)?);
    let stages = run(py, n_threads, |control| zeros::simulate_stages(&genes, protocol, seed, control))?;
    let column =
        |of: fn(&Stages) -> u64| stages.iter().map(|entry| of(entry) as i64).collect::<Vec<_>>().into_pyarray(py);
    Ok([
        column(|entry| entry.mrna),
        column(|entry| entry.cdna),
        column(|entry| entry.amplified),
        column(|entry| entry.reads),
    ])
}

type Dropouts<'py> = (Bound<'py, PyArray1<usize>>, Bound<'py, PyArray1<bool>>);

#[pyfunction]
fn dropouts<'py>(py: Python<'py>, arrays: RowArrays<'_>, n_threads: Threads) -> PyResult<Dropouts<'py>> {
    let rows = arrays.rows()?;
    let (genes, cells) = run(py, n_threads, |control| zeros::dropouts(rows, control))?;
    Ok((genes.into_pyarray(py), cells.into_pyarray(py)))
}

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
    module.add_function(wrap_pyfunction!(thin, module)?)?;
    module.add_function(wrap_pyfunction!(dropouts, module)?)?;
    module.add_function(wrap_pyfunction!(mask, module)?)?;
    module.add_function(wrap_pyfunction!(simulate_stages, module)?)
}
