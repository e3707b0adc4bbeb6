//! Python's handle on a model.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use pythonize::pythonize;
use scmimic::model::Gene;
use serde::Serialize;

use crate::arrays::from_matrix;
use crate::work::{Threads, run};

#[pyclass(frozen, module = "scmimic._core")]
pub(crate) struct Model(pub(crate) scmimic::Model);

#[pymethods]
impl Model {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run(py, Threads::ALL, |_| scmimic::Model::load(path)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run(py, Threads::ALL, |_| self.0.save(path))
    }

    #[new]
    fn from_bytes(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        run(py, Threads::ALL, |_| scmimic::Model::from_reader(bytes)).map(Self)
    }

    /// Pickling sends the bytes of the model file.
    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &run(py, Threads::ALL, |_| self.0.to_bytes())?),))
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    fn genes(&self) -> &[String] {
        &self.0.genes
    }

    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(pythonize(py, &self.0.summary())?)
    }

    /// Columns with a row for each gene of each type. Enumerations come as (names, codes).
    fn marginals<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let genes: Vec<Gene> = (0..self.0.cell_types.len()).flat_map(|cell_type| self.0.genes_of(cell_type)).collect();
        let numbers = |of: fn(&Gene) -> f64| genes.iter().map(of).collect::<Vec<_>>().into_pyarray(py);
        let columns = PyDict::new(py);
        columns.set_item("family", categories(py, genes.iter().map(|gene| gene.marginal.family()))?)?;
        columns.set_item("mu", numbers(|gene| gene.marginal.mu))?;
        columns.set_item("theta", numbers(|gene| gene.marginal.theta))?;
        columns.set_item("pi", numbers(|gene| gene.marginal.pi))?;
        columns.set_item("mean", numbers(|gene| gene.marginal.mean()))?;
        columns.set_item("status", categories(py, genes.iter().map(|gene| gene.status))?)?;
        columns.set_item("chi_square", numbers(|gene| gene.chi_square.statistic.into()))?;
        let degrees: Vec<i32> = genes.iter().map(|gene| gene.chi_square.degrees.into()).collect();
        columns.set_item("chi_square_df", degrees.into_pyarray(py))?;
        Ok(columns)
    }

    fn correlation<'py>(
        &self,
        py: Python<'py>,
        cell_type: &str,
        genes: Vec<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        from_matrix(py, run(py, Threads::ALL, |_| self.0.correlation(cell_type, &genes))?)
    }

    fn loadings<'py>(
        &self,
        py: Python<'py>,
        cell_type: &str,
        genes: Vec<usize>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        from_matrix(py, run(py, Threads::ALL, |_| self.0.loadings(cell_type, &genes))?)
    }
}

/// The serialised names of the distinct values, and each value's position among them.
pub(crate) fn categories<T: PartialEq + Serialize>(
    py: Python<'_>,
    values: impl Iterator<Item = T>,
) -> PyResult<Bound<'_, PyAny>> {
    let mut names = Vec::new();
    let code_of = |value| {
        names.iter().position(|name| *name == value).unwrap_or_else(|| {
            names.push(value);
            names.len() - 1
        }) as u8
    };
    let codes: Vec<u8> = values.map(code_of).collect();
    Ok((pythonize(py, &names)?, codes.into_pyarray(py)).into_pyobject(py)?.into_any())
}

/// Mu and sigma, with a row for each gene of each type. Genes that are always zero have NaN.
#[pyfunction]
fn log_expression<'py>(py: Python<'py>, model: &Model) -> (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>) {
    let genes = (0..model.0.cell_types.len()).flat_map(|cell_type| model.0.expression_of(cell_type));
    let (mu, sigma): (Vec<f64>, Vec<f64>) =
        genes.map(|gene| gene.map_or((f64::NAN, f64::NAN), |gene| (gene.mu, gene.sigma))).unzip();
    (mu.into_pyarray(py), sigma.into_pyarray(py))
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(log_expression, module)?)?;
    module.add_class::<Model>()
}
