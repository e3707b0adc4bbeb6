//! The engine through its public API, as a Rust program uses it.

mod common;
mod files;
mod fitting;
mod sampling;
