//! Masking, and the simulator of molecules.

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

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(mask, module)?)?;
    module.add_function(wrap_pyfunction!(simulate_stages, module)?)
}
