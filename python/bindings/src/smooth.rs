//! Positions of cells, and the curves along them.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::pythonize;
use scmimic::smooth::{Curve, Point, Positions, Space};

use crate::arrays::from_matrix;
use crate::fit::LabelArrays;
use crate::model::{Model, categories};
use crate::work::{Threads, run, to_python};

/// `scmimic._positions.Positions`.
#[derive(FromPyObject)]
pub(crate) struct PositionArrays<'py>(String, PyReadonlyArray2<'py, f64>, Option<LabelArrays<'py>>, Vec<String>);

impl From<PositionArrays<'_>> for Positions {
    fn from(PositionArrays(space, points, parts, columns): PositionArrays<'_>) -> Self {
        let space = if space == Space::Spatial.name() { Space::Spatial } else { Space::Pseudotime };
        Self { space, points: to_points(&points), parts: parts.map(Into::into), columns }
    }
}

fn to_points(points: &PyReadonlyArray2<'_, f64>) -> Vec<Point> {
    points.as_array().rows().into_iter().map(|row| [0, 1].map(|axis| row.get(axis).copied().unwrap_or(0.0))).collect()
}

/// The effect's name, the source columns, the bounds of each type in each part, and the goodness of fit.
#[pyfunction]
fn smooth_summary<'py>(py: Python<'py>, model: &Model) -> PyResult<Bound<'py, PyAny>> {
    let summary = model.0.smooth().map(|(effect, smooth)| {
        let bounds: Vec<Vec<_>> = smooth
            .cell_types
            .iter()
            .map(|of_type| of_type.patches.iter().map(|patch| patch.bounds).collect())
            .collect();
        (&effect.name, &smooth.columns, bounds, smooth.goodness)
    });
    Ok(pythonize(py, &summary)?)
}

#[pyfunction]
fn curves<'py>(
    py: Python<'py>,
    model: &Model,
    labels: [PyReadonlyArray1<'py, usize>; 2],
    points: PyReadonlyArray2<'py, f64>,
    genes: Vec<usize>,
    relative: bool,
) -> PyResult<Bound<'py, PyArray2<f32>>> {
    let (cell_types, parts) = (labels[0].as_array(), labels[1].as_array());
    let places = cell_types.iter().zip(parts).zip(to_points(&points));
    let places: Vec<_> = places.map(|((&cell_type, &part), point)| (cell_type, part, point)).collect();
    from_matrix(py, run(py, Threads::ALL, |_| model.0.curves(&places, &genes, relative))?)
}

#[pyfunction]
fn curve_tests<'py>(py: Python<'py>, model: &Model, cell_type: Option<&str>) -> PyResult<Bound<'py, PyDict>> {
    let curves = model.0.curve_tests(cell_type).map_err(to_python)?;
    let numbers = |of: fn(&Curve) -> f64| curves.iter().map(of).collect::<Vec<_>>().into_pyarray(py);
    let columns = PyDict::new(py);
    columns.set_item("status", categories(py, curves.iter().map(|curve| curve.status))?)?;
    columns.set_item("edf", numbers(|curve| curve.edf.into()))?;
    columns.set_item("statistic", numbers(|curve| curve.statistic.into()))?;
    columns.set_item("df", numbers(|curve| curve.degrees.into()))?;
    Ok(columns)
}

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(smooth_summary, module)?)?;
    module.add_function(wrap_pyfunction!(curves, module)?)?;
    module.add_function(wrap_pyfunction!(curve_tests, module)?)
}
