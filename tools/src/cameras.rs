//! `planeflow cameras`.

use std::path::PathBuf;

use clap::Args;
use planeflow_board::v4l2::{CameraError, Control, Device, Mode};

use crate::Diagnostic;
use crate::units::plain;

#[derive(Args)]
pub(crate) struct Arguments {
    /// Shows only this camera, with its controls
    device: Option<PathBuf>,
    /// Sets a control, even while a run is using the camera
    #[arg(long, value_name = "NAME=NUMBER", requires = "device", value_parser = setting)]
    set: Vec<(String, i64)>,
}

fn setting(text: &str) -> Result<(String, i64), &'static str> {
    let parts = text.split_once('=').and_then(|(name, value)| Some((name.into(), value.parse().ok()?)));
    parts.ok_or("write it as gain=16")
}

fn modes(device: &Device) -> String {
    let mode = |Mode { size, rates, .. }: &Mode| {
        let fastest =
            rates.iter().copied().reduce(f64::max).map(|rate| format!(" to {} fps", (rate * 100.0).round() / 100.0));
        format!("{size}{}", fastest.unwrap_or_default())
    };
    let line = |modes: &[Mode]| {
        format!("  {}: {}\n", modes[0].encoding, modes.iter().map(mode).collect::<Vec<_>>().join(", "))
    };
    device.modes().chunk_by(|a, b| a.encoding == b.encoding).map(line).collect()
}

pub(crate) fn run(Arguments { device, set }: &Arguments) -> Result<String, Diagnostic> {
    let describe = |path: &PathBuf, device: &Device| {
        format!("v4l2:{}  {}\n{}", path.display(), plain(&device.describe()), modes(device))
    };
    let Some(path) = device else {
        let listed = |path: &PathBuf| match Device::open(path) {
            Ok(device) => describe(path, &device),
            Err(CameraError::NotACamera(_)) => String::new(),
            Err(error) => format!("{error}\n"),
        };
        let text: String = Device::paths().iter().map(listed).collect();
        return Ok(if text.is_empty() { "no camera was found among /dev/video*\n".into() } else { text });
    };
    let device = Device::open(path)?;
    if !set.is_empty() {
        return set
            .iter()
            .try_for_each(|(name, value)| device.set_control(name, *value))
            .map(|()| String::new())
            .map_err(Diagnostic::from);
    }
    let control = |Control { name, range, default, .. }: &Control| {
        format!("  {name}: {} to {}, by default {default}\n", range.start(), range.end())
    };
    Ok(format!("{}controls:\n{}", describe(path, &device), device.controls().iter().map(control).collect::<String>()))
}
