//! The built-in engines, and the list of all that a process has.

mod cpu;
pub mod cuda;
pub mod pva;
mod registry;
mod simd;
mod workers;

pub(crate) use cpu::{kernel_threads, useful_threads};
pub(crate) use registry::Targets;
pub use registry::register_engine;
