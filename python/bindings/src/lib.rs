//! The private extension module `scmimic._core`. It converts values and holds no statistics.

mod arrays;
mod fit;
mod model;
mod sample;
mod work;

use pyo3::prelude::*;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    fit::register(module)?;
    model::register(module)?;
    sample::register(module)
}
