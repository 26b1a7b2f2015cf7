//! `planeflow doctor`.

use std::path::Path;

use planeflow::cuda::{Nvrtc, cache_folder};
use planeflow::{CpuOptions, Engine, EngineError, EngineKind};
use planeflow_board::Identity;

fn found_or_why(found: Result<String, EngineError>) -> String {
    match found {
        Ok(description) => description,
        Err(EngineError::Unavailable { reason, cure, .. }) => format!("missing: {reason}\n        help: {cure}"),
        Err(other) => format!("missing: {other}"),
    }
}

pub(crate) fn run() -> String {
    let board = Identity::read(Path::new("/")).map_or("none (no device tree)".into(), |board| board.to_string());
    let mut lines = vec![format!("planeflow {}", env!("CARGO_PKG_VERSION")), format!("board:  {board}")];
    for &kind in EngineKind::ALL {
        let engine = Engine::open(kind, &CpuOptions::default());
        lines.push(format!("{kind}:    {}", found_or_why(engine.map(|engine| engine.describe()))));
    }
    lines.push(format!("nvrtc:  {}", found_or_why(Nvrtc::get().map(Nvrtc::version))));
    let cache = cache_folder()
        .map_or("none; set PLANEFLOW_CACHE to keep compiled kernels".into(), |folder| folder.display().to_string());
    lines.push(format!("cache:  {cache}\n"));
    lines.join("\n")
}
