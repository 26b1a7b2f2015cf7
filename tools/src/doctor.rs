//! `planeflow doctor`.

use std::path::PathBuf;

use clap::Args;
use planeflow::cuda::{Nvrtc, Precompiled, cache_folder};
use planeflow::{CpuOptions, Engine, EngineError, EngineKind};
use planeflow_board::Identity;
use planeflow_pipelines::{Error, ffmpeg_version};

use crate::{Diagnostic, self_test};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Also checks every engine's bytes against the plain reference, and exits with 3 on a fault
    #[arg(long)]
    self_test: bool,
    /// Where the self-test writes its results
    #[arg(long, value_name = "FILE", requires = "self_test", default_value = "planeflow-self-test.json")]
    output: PathBuf,
}

pub(crate) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    let machine = describe_machine();
    if arguments.self_test { self_test::run(&machine, &arguments.output) } else { Ok(machine) }
}

fn found_or_why(found: Result<String, EngineError>) -> String {
    match found {
        Ok(description) => description,
        Err(EngineError::Unavailable { reason, cure, .. }) => format!("missing: {reason}\n        help: {cure}"),
        Err(other) => format!("missing: {other}"),
    }
}

fn describe_machine() -> String {
    let board = Identity::read(&crate::telemetry::system_root())
        .map_or("none (no device tree)".into(), |board| board.to_string());
    let mut lines = vec![format!("planeflow {}", env!("CARGO_PKG_VERSION")), format!("board:  {board}")];
    for &kind in EngineKind::ALL {
        let engine = Engine::open(kind, &CpuOptions::default());
        lines.push(format!("{kind}:    {}", found_or_why(engine.map(|engine| engine.describe()))));
    }
    lines.push(format!("nvrtc:  {}", found_or_why(Nvrtc::get().map(Nvrtc::version))));
    let missing =
        |error: Error| format!("missing: {}\n        help: {}", error.message(), error.help().unwrap_or_default());
    lines.push(format!("ffmpeg: {}", ffmpeg_version().unwrap_or_else(missing)));
    lines.extend(Precompiled::from_environment().map(|kernels| format!("kernels: {}", kernels.path().display())));
    let cache = cache_folder()
        .map_or("none; set PLANEFLOW_CACHE to keep compiled kernels".into(), |folder| folder.display().to_string());
    lines.push(format!("cache:  {cache}\n"));
    lines.join("\n")
}
