//! What is particular to scDesign: mixtures, new genes and paths.

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use pythonize::depythonize;
use scmimic::edit::Path;
use scmimic::mixture::NewGenes;
use scmimic::{Plan, Request};

use crate::arrays::from_matrix;
use crate::model::Model;
use crate::work::{Threads, run};

type Column<'py> = Bound<'py, PyArray1<f64>>;

/// Mu and sigma, with a row for each gene of each type. Genes that are always zero have NaN.
#[pyfunction]
fn log_expression<'py>(py: Python<'py>, model: &Model) -> (Column<'py>, Column<'py>) {
    let genes = (0..model.0.cell_types.len()).flat_map(|cell_type| model.0.expression_of(cell_type));
    let (mu, sigma): (Vec<f64>, Vec<f64>) =
        genes.map(|gene| gene.map_or((f64::NAN, f64::NAN), |gene| (gene.mu, gene.sigma))).unzip();
    (mu.into_pyarray(py), sigma.into_pyarray(py))
}

#[pyfunction]
fn with_new_genes(
    py: Python<'_>,
    model: &Model,
    cell_type: &str,
    genes: &Bound<'_, PyAny>,
    seed: u64,
) -> PyResult<Model> {
    let genes: NewGenes = depythonize(genes)?;
    run(py, Threads::ALL, |_| model.0.with_new_genes(cell_type, &genes, seed)).map(Model)
}

#[pyfunction]
fn with_path(py: Python<'_>, model: &Model, path: &Bound<'_, PyAny>, seed: u64) -> PyResult<Model> {
    let path: Path = depythonize(path)?;
    run(py, Threads::ALL, |_| model.0.with_path(&path, seed)).map(Model)
}

#[pyfunction]
fn path_steps<'py>(py: Python<'py>, model: &Model) -> PyResult<Option<Bound<'py, PyArray2<f32>>>> {
    model.0.path_steps().map(|steps| from_matrix(py, steps)).transpose()
}

/// Raises MemoryError unless the cells fit in memory, without the pass over them that an exact total takes.
#[pyfunction]
fn ensure_room(py: Python<'_>, model: &Model, request: &Bound<'_, PyAny>, n_threads: Threads) -> PyResult<()> {
    let request: Request = depythonize(request)?;
    run(py, n_threads, |control| Plan::ensure_room_for(&model.0, &request, control))
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(log_expression, module)?)?;
    module.add_function(wrap_pyfunction!(with_new_genes, module)?)?;
    module.add_function(wrap_pyfunction!(with_path, module)?)?;
    module.add_function(wrap_pyfunction!(path_steps, module)?)?;
    module.add_function(wrap_pyfunction!(ensure_room, module)?)
}
