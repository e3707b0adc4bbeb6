//! The private extension module `scmimic._core`. It converts values and holds no statistics.

mod arrays;
mod compare;
mod differential;
mod edit;
mod fit;
mod model;
mod sample;
mod smooth;
mod work;
mod zeros;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    differential::register(module)?;
    edit::register(module)?;
    zeros::register(module)?;
    compare::register(module)?;
    fit::register(module)?;
    smooth::register(module)?;
    model::register(module)?;
    sample::register(module)
}
