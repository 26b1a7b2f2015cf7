//! A `planeflow` command with three stages of its own: one of primitives, one in Rust and one in CUDA.
//!
//! `cargo run --release --example own_stages -- run tools/examples/own_stages/pipeline.toml --profile profile`

mod dither;
mod solarize;
mod zebra;

use std::process::ExitCode;

use planeflow::primitive::{Picture, StageError};
use planeflow::surface::Format;
use planeflow_pipelines::Error;
use planeflow_pipelines::ops::register;

fn require_gray8(input: &Picture) -> Result<(), StageError> {
    let refusal =
        || StageError::new(format!("it takes gray8, not {}", input.spec.format), "`convert` the picture first");
    (input.spec.format == Format::Gray8).then_some(()).ok_or_else(refusal)
}

fn main() -> Result<ExitCode, Error> {
    register::<solarize::Solarize>("solarize")?;
    register::<dither::Dither>("dither")?;
    register::<zebra::Zebra>("zebra")?;
    Ok(planeflow_cli::main())
}
