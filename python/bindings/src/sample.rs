//! Python's handle on a plan, and the sampler's quantiles.

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};
use scmimic::{Marginal, Request};

use crate::arrays::{CsrArrays, from_csr, from_matrix};
use crate::model::Model;
use crate::work::{Threads, run};

type Codes<'py> = Bound<'py, PyArray1<u32>>;

#[derive(IntoPyObject)]
struct Block<'py> {
    counts: CsrArrays<'py>,
    cell_type: Codes<'py>,
    levels: Vec<Codes<'py>>,
    size_factor: Bound<'py, PyArray1<f32>>,
    /// Two values a cell, or none.
    position: Bound<'py, PyArray1<f64>>,
}

#[pyclass(frozen, module = "scmimic._core")]
struct Plan(scmimic::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(py: Python<'_>, model: &Model, request: &Bound<'_, PyAny>, seed: u64, n_threads: Threads) -> PyResult<Self> {
        let request: Request = depythonize(request)?;
        run(py, n_threads, |control| scmimic::Plan::new(&model.0, &request, seed, control)).map(Self)
    }

    #[getter]
    fn n_cells(&self) -> u64 {
        self.0.n_cells()
    }

    #[getter]
    fn n_blocks(&self) -> usize {
        self.0.n_blocks()
    }

    #[getter]
    fn cells_per_block(&self) -> u64 {
        self.0.cells_per_block()
    }

    #[getter]
    fn depth_factor(&self) -> f64 {
        self.0.depth_factor()
    }

    fn runs(&self) -> Vec<(u64, usize)> {
        self.0.runs().to_vec()
    }

    fn groups<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, self.0.groups())?)
    }

    fn expected_counts<'py>(
        &self,
        py: Python<'py>,
        start: usize,
        stop: usize,
        genes: Vec<usize>,
        n_threads: Threads,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        from_matrix(py, run(py, n_threads, |control| self.0.expected_counts(start..stop, &genes, control))?)
    }

    fn collect<'py>(&self, py: Python<'py>, start: usize, stop: usize, n_threads: Threads) -> PyResult<Block<'py>> {
        let block = run(py, n_threads, |control| self.0.collect_blocks(start..stop, control))?;
        Ok(Block {
            counts: from_csr(py, block.counts),
            cell_type: block.cells.cell_type.into_pyarray(py),
            levels: block.cells.levels.into_iter().map(|levels| levels.into_pyarray(py)).collect(),
            size_factor: block.cells.size_factor.into_pyarray(py),
            position: block.cells.position.into_flattened().into_pyarray(py),
        })
    }
}

/// The counts that the sampler gives at these normal scores.
#[pyfunction]
fn sampled_quantiles(scores: Vec<f32>, mu: f64, theta: f64, pi: f64) -> Vec<u32> {
    Marginal { mu, theta, pi }.sampled_quantiles(&scores)
}

/// The same in double precision, at probabilities.
#[pyfunction]
fn exact_quantiles(probabilities: Vec<f64>, mu: f64, theta: f64, pi: f64) -> Vec<u32> {
    probabilities.into_iter().map(|probability| Marginal { mu, theta, pi }.quantile(probability)).collect()
}

/// Raises MemoryError unless the cells fit in memory, without the pass over them that an exact total takes.
#[pyfunction]
fn ensure_room(py: Python<'_>, model: &Model, request: &Bound<'_, PyAny>, n_threads: Threads) -> PyResult<()> {
    let request: Request = depythonize(request)?;
    run(py, n_threads, |control| scmimic::Plan::ensure_room_for(&model.0, &request, control))
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(ensure_room, module)?)?;
    module.add_class::<Plan>()?;
    module.add_function(wrap_pyfunction!(sampled_quantiles, module)?)?;
    module.add_function(wrap_pyfunction!(exact_quantiles, module)?)
}
