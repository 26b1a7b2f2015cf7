//! `planeflow doctor`.

use std::path::PathBuf;

use clap::Args;
use planeflow::cuda::{Chip, Nvrtc, Precompiled, cache_folder};
use planeflow::{CpuOptions, Engine, EngineError, EngineKind};
use planeflow_board::Identity;
use planeflow_pipelines::ops::OnnxRuntime;
use planeflow_pipelines::{Error, ffmpeg_version};

use crate::{Diagnostic, self_test};

#[derive(Args)]
pub(crate) struct Arguments {
    /// Also checks every engine's bytes against the plain reference, tries a board's cameras, codecs and providers, and exits with 3 on a fault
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

/// Where to get an ONNX Runtime that uses this machine's GPU. Each JetPack has its own CUDA, and so its own build.
fn gpu_build(identity: Option<&Identity>) -> &'static str {
    match identity.and_then(|identity| identity.jetpack()).and_then(|release| release.split([' ', '.']).next()) {
        Some("4") => "no build for JetPack 4 is as new as 1.17, which is the oldest that works",
        Some("5") => {
            "for JetPack 5, build 1.17 from source with --use_tensorrt and --build_shared_lib, and set ORT_DYLIB_PATH"
        }
        Some("6") => "for JetPack 6, `pip install onnxruntime-gpu` from the Jetson AI Lab's index, and not from PyPI",
        Some(_) => {
            "from JetPack 7.2, `pip install onnxruntime-gpu` has CUDA; for TensorRT or 7.0 and 7.1, build from source"
        }
        None => "`pip install onnxruntime-gpu[cuda,cudnn]` for a GPU, or `pip install onnxruntime` for the CPU",
    }
}

fn describe_onnx_runtime(identity: Option<&Identity>) -> String {
    let help = format!("\n        help: {}", gpu_build(identity));
    let found = match OnnxRuntime::find() {
        Ok(found) => found,
        Err(error) => return format!("missing: {}{help}", error.message()),
    };
    let providers: Vec<String> = found.providers.iter().map(ToString::to_string).collect();
    let line = format!("ONNX Runtime {} at {}, with {}", found.version, found.path.display(), providers.join(", "));
    let has_gpu = identity.is_some_and(|identity| identity.soc.is_some()) || Chip::installed().is_ok();
    match found.gpu_fault.filter(|_| has_gpu) {
        Some(fault) => format!("{line}\n        not on the GPU: {fault}{help}"),
        None => line,
    }
}

fn describe_machine() -> String {
    let identity = Identity::read(&planeflow_board::system_root());
    let board = identity.as_ref().map_or("none (no device tree)".into(), ToString::to_string);
    let mut lines = vec![format!("planeflow {}", env!("CARGO_PKG_VERSION")), format!("board:  {board}")];
    for &kind in EngineKind::ALL {
        let engine = Engine::open(kind, &CpuOptions::default());
        lines.push(format!("{kind}:    {}", found_or_why(engine.map(|engine| engine.describe()))));
    }
    lines.push(format!("nvrtc:  {}", found_or_why(Nvrtc::get().map(Nvrtc::version))));
    let missing =
        |error: Error| format!("missing: {}\n        help: {}", error.message(), error.help().unwrap_or_default());
    lines.push(format!("ffmpeg: {}", ffmpeg_version().unwrap_or_else(missing)));
    lines.push(format!("gst:    {}", planeflow_pipelines::describe_gstreamer().unwrap_or_else(missing)));
    lines.push(format!("onnx:   {}", describe_onnx_runtime(identity.as_ref())));
    lines.extend(Precompiled::from_environment().map(|kernels| format!("kernels: {}", kernels.path().display())));
    lines.extend(
        planeflow_board::telemetry::advice(&planeflow_board::system_root())
            .iter()
            .map(|advice| format!("note:   {advice}")),
    );
    let cache = cache_folder()
        .map_or("none; set PLANEFLOW_CACHE to keep compiled kernels".into(), |folder| folder.display().to_string());
    lines.push(format!("cache:  {cache}\n"));
    lines.join("\n")
}
