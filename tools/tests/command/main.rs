//! The `planeflow` binary, as a shell would call it.

mod boards;
mod live;
mod own_stages;
mod profiles;
mod recording;
mod reports;
mod run;
mod settings;
mod sim;
mod starting;
mod stored;
mod tuning;

use std::path::{Path, PathBuf};
use std::time::Duration;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use tempfile::TempDir;

/// Four 2x2 grey frames to masks, in two stages.
const MASKS: &str = "\
[[source]]
uri = 'pattern:'
format = 'gray8'
size = [2, 2]
frames = 4

[[stage]]
op = 'gamma'
curve = 'linear'

[[stage]]
op = 'threshold'
above = 5

[[sink]]
uri = 'out.raw'
";

/// A scratch folder that holds `text` as `pipeline.toml`.
fn folder_with(text: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("pipeline.toml"), text).unwrap();
    folder
}

/// The binary in `folder`, with any GPU hidden so that it behaves alike on every machine.
fn process(folder: &impl AsRef<Path>, arguments: &str) -> std::process::Command {
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_planeflow"));
    command.current_dir(folder).args(arguments.split(' '));
    command.env("CUDA_VISIBLE_DEVICES", "").env("NO_COLOR", "1").env_remove("PLANEFLOW_LOG");
    command.env("PLANEFLOW_CACHE", "cache");
    command
}

fn planeflow(folder: &impl AsRef<Path>, arguments: &str) -> Command {
    let mut command = Command::from_std(process(folder, arguments));
    command.timeout(Duration::from_secs(120));
    command
}

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn stdout(assert: &Assert) -> &str {
    str::from_utf8(&assert.get_output().stdout).unwrap()
}

fn stderr(assert: &Assert) -> &str {
    str::from_utf8(&assert.get_output().stderr).unwrap()
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "this lacks one of {parts:?}:\n{text}");
}
