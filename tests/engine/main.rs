//! The engine through its public API, as a Rust program uses it.

mod common;
mod factor;
mod files;
mod fitting;
mod fuzz_findings;
mod sampling;
