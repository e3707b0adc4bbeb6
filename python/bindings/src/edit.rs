//! Edits of a model, and the ground truth that they leave in it.

use numpy::PyArray2;
use pyo3::prelude::*;
use pythonize::depythonize;
use scmimic::edit::{BatchOptions, DeOptions, DonorOptions, MarginalChange, PathOptions};
use scmimic::mixture::NewGenes;
use serde::Deserialize;

use crate::arrays::from_matrix;
use crate::model::Model;
use crate::work::{Threads, run, to_python};

type Table<'py> = Bound<'py, PyArray2<f32>>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Edit {
    CellTypes(Vec<String>),
    Genes(Vec<usize>),
    Marginals(Vec<MarginalChange>),
    NoZeroInflation,
    NoCorrelation,
    Without(String),
    De(DeOptions),
    TopDifferences(String, String, usize),
    Batches(BatchOptions),
    Donors(DonorOptions),
    Path(PathOptions),
    NewGenes(String, NewGenes, u64),
    Flat(Vec<usize>),
}

#[pyfunction]
fn edited(py: Python<'_>, model: &Model, edit: &Bound<'_, PyAny>) -> PyResult<Model> {
    let (model, edit) = (&model.0, depythonize(edit)?);
    let apply = |_: &_| match edit {
        Edit::CellTypes(names) => model.with_cell_types(&names),
        Edit::Genes(genes) => model.with_genes(&genes),
        Edit::Marginals(changes) => model.with_marginals(&changes),
        Edit::NoZeroInflation => model.without_zero_inflation(),
        Edit::NoCorrelation => model.without_correlation(),
        Edit::Without(name) => model.without(&name),
        Edit::De(options) => model.with_de(&options),
        Edit::TopDifferences(reference, other, n_genes) => model.with_top_differences(&reference, &other, n_genes),
        Edit::Batches(options) => model.with_batches(&options),
        Edit::Donors(options) => model.with_donors(&options),
        Edit::Path(options) => model.with_path(&options),
        Edit::NewGenes(cell_type, genes, seed) => model.with_new_genes(&cell_type, &genes, seed),
        Edit::Flat(genes) => model.with_flat(&genes),
    };
    run(py, Threads::ALL, apply).map(Model)
}

#[pyfunction]
fn fold_changes<'py>(py: Python<'py>, model: &Model) -> PyResult<Vec<(Option<String>, Table<'py>)>> {
    model.0.fold_changes().into_iter().map(|table| Ok((table.condition, from_matrix(py, table.values)?))).collect()
}

#[pyfunction]
fn log2_effect<'py>(py: Python<'py>, model: &Model, effect: &str, cell_type: &str) -> PyResult<Table<'py>> {
    from_matrix(py, model.0.log2_effect(effect, cell_type).map_err(to_python)?)
}

#[pyfunction]
fn log2_spread<'py>(py: Python<'py>, model: &Model, effect: &str) -> PyResult<Option<Table<'py>>> {
    model.0.log2_spread(effect).map_err(to_python)?.map(|spread| from_matrix(py, spread)).transpose()
}

#[pyfunction]
fn path_steps<'py>(py: Python<'py>, model: &Model) -> PyResult<Option<Table<'py>>> {
    model.0.path_steps().map(|steps| from_matrix(py, steps)).transpose()
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(path_steps, module)?)?;
    module.add_function(wrap_pyfunction!(edited, module)?)?;
    module.add_function(wrap_pyfunction!(fold_changes, module)?)?;
    module.add_function(wrap_pyfunction!(log2_effect, module)?)?;
    module.add_function(wrap_pyfunction!(log2_spread, module)?)
}
