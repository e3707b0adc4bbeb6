//! Fitting, from blocks of rows that Python reads.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pythonize::depythonize;
use scmimic::counts::{RowBlocks, Rows};
use scmimic::{Error, FitOptions, Labels, Pilot};

use crate::arrays::RowArrays;
use crate::model::Model;
use crate::smooth::PositionArrays;
use crate::work::{Threads, run, to_python};

/// An object that gives its blocks anew each time it is iterated.
struct PythonBlocks(Py<PyAny>);

impl RowBlocks for PythonBlocks {
    fn read(&self, visit: &mut (dyn FnMut(Rows<'_>) -> scmimic::Result<()> + Send)) -> scmimic::Result<()> {
        let read = |py: Python<'_>| {
            for block in self.0.bind(py).try_iter()? {
                let arrays: RowArrays<'_> = block?.extract()?;
                let rows = arrays.rows()?;
                py.detach(|| visit(rows)).map_err(to_python)?;
            }
            PyResult::Ok(())
        };
        Python::attach(read).map_err(|cause| Error::Source(Box::new(cause)))
    }
}

/// `scmimic._labels.Labels`: the names, and each cell's position among them.
#[derive(FromPyObject)]
pub(crate) struct LabelArrays<'py>(Vec<String>, PyReadonlyArray1<'py, u32>);

impl From<LabelArrays<'_>> for Labels {
    fn from(LabelArrays(names, codes): LabelArrays<'_>) -> Self {
        Self { names, codes: codes.as_array().to_vec() }
    }
}

#[pyfunction]
#[expect(clippy::too_many_arguments)]
fn fit(
    py: Python<'_>,
    blocks: Py<PyAny>,
    genes: Vec<String>,
    cell_types: LabelArrays<'_>,
    covariates: [Option<LabelArrays<'_>>; 3],
    positions: Option<PositionArrays<'_>>,
    options: &Bound<'_, PyAny>,
    n_threads: Threads,
) -> PyResult<Model> {
    let (blocks, mut pilot) = (PythonBlocks(blocks), Pilot::new(genes, cell_types.into()));
    [pilot.conditions, pilot.batches, pilot.donors] = covariates.map(|labels| labels.map(Into::into));
    pilot.positions = positions.map(Into::into);
    let options: FitOptions = depythonize(options)?;
    run(py, n_threads, |control| scmimic::fit(&blocks, &pilot, &options, control)).map(Model)
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit, module)?)
}
