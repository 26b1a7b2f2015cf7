//! `planeflow._native`. The package beside it has the types, the docstrings and all that needs no speed.

mod arrays;
mod errors;
mod pipeline;
mod results;
mod run;
mod simulation;
mod stage;
mod waiting;

use std::ffi::OsString;
use std::path::PathBuf;

use errors::OrRaise;
use planeflow::profile::Profile;
use planeflow_cli::embed as reports;
use planeflow_pipelines::embed;
use pyo3::prelude::*;

#[pyfunction]
fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| planeflow_cli::main_with(arguments))
}

#[pyfunction]
fn toml_of(json: &str, is_file: bool) -> PyResult<String> {
    embed::toml_of(json, is_file).or_raise()
}

#[pyfunction]
fn profile_text(json: &str) -> PyResult<String> {
    Ok(reports::profile_text(&Profile::from_json(json).or_raise()?))
}

#[pyfunction]
fn save_profile(py: Python, json: &str, folder: PathBuf) -> PyResult<()> {
    py.detach(|| reports::save_profile(&Profile::from_json(json)?, &folder)).or_raise()
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    embed::start_logging();
    let folders = module.py().import("sys")?.getattr("path")?.extract().unwrap_or_default();
    planeflow_pipelines::ops::PYTHON_PATH.get_or_init(|| folders);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<pipeline::Pipeline>()?;
    module.add_class::<results::DeviceArray>()?;
    module.add_class::<run::Run>()?;
    module.add_class::<simulation::Simulated>()?;
    module.add_function(wrap_pyfunction!(main, module)?)?;
    module.add_function(wrap_pyfunction!(toml_of, module)?)?;
    module.add_function(wrap_pyfunction!(profile_text, module)?)?;
    module.add_function(wrap_pyfunction!(save_profile, module)?)?;
    module.add_function(wrap_pyfunction!(simulation::compare_golden, module)?)
}
