//! What the self-test tries on a board: its cameras, codecs, routes and inference providers. No picture is kept.

use std::path::Path;
use std::time::{Duration, Instant};

use planeflow::profile::Profiling;
use planeflow_board::v4l2::{CameraError, Device};
use planeflow_pipelines::ops::OnnxRuntime;
use planeflow_pipelines::{Error, Pipeline, RunOptions, has_gstreamer_element};
use serde::Serialize;

const FRAMES: u64 = 30;
const PATIENCE: Duration = Duration::from_secs(60);
const SCENE: &str = "[[source]]\nuri = 'pattern:'\nformat = 'nv12'\nsize = [1280, 720]\n";
/// A kernel for every format, so that the frames go to the GPU.
const TO_NOTHING: &str = "[[stage]]\nop = 'crop'\nsize = [64, 64]\n[[sink]]\nuri = 'null:'\n";
/// The mean error, in levels, that a lossy codec may leave.
const MOST_CODEC_ERROR: f64 = 4.0;
const MOST_NETWORK_ERROR: f32 = 1e-2;

#[derive(Serialize)]
pub(super) struct Trial {
    pub(super) name: String,
    /// What was seen, a fact to a line.
    pub(super) findings: Vec<String>,
    pub(super) fault: Option<String>,
}

impl Trial {
    fn new(name: impl Into<String>, outcome: Result<Vec<String>, Error>) -> Self {
        let fault = outcome.as_ref().err().map(ToString::to_string);
        Self { name: name.into(), findings: outcome.unwrap_or_default(), fault }
    }
}

/// Runs a few frames of the pipeline `text`, and tells their routes, losses and latency.
fn run(folder: &Path, text: &str) -> Result<Vec<String>, Error> {
    let mut options = RunOptions::default();
    options.frames = Some(FRAMES);
    options.profiling = Some(Profiling::Overlapped);
    let start = Instant::now();
    let watch = |_| {
        if start.elapsed() > PATIENCE {
            options.control.stop();
        }
    };
    let summary = Pipeline::parse(text, &folder.join("trial.toml"))?.run(&options, &watch)?;
    let mut findings: Vec<String> = crate::plan::routes(&summary.plan).collect();
    findings.extend(summary.plan.steps().iter().filter_map(|step| Some(format!("ran on {}", step.runner()?))));
    let profile = options.control.profile();
    for (profile, counts) in profile.iter().zip(&summary.counts.sources) {
        let lost = counts.captured - summary.sinks[0].frames;
        let latency = crate::units::time(profile.sinks[0].latency.p50_ns as f64);
        findings.push(format!(
            "{} frames of {}, {lost} lost, {} copied besides; latency {latency}",
            counts.captured, profile.sources[0].picture, counts.copied
        ));
        findings.extend(profile.notes.iter().cloned());
    }
    Ok(findings)
}

fn read(folder: &Path, name: &str) -> Result<Vec<u8>, Error> {
    std::fs::read(folder.join(name))
        .map_err(|error| Error::new(format!("{name} was not written: {error}"), "see the other trials"))
}

fn wrong(message: String) -> Error {
    Error::new(message, "send this file to planeflow's maintainers")
}

fn cameras(folder: &Path) -> Vec<Trial> {
    let is_camera = |path: &std::path::PathBuf| !matches!(Device::open(path), Err(CameraError::NotACamera(_)));
    let own = Device::paths().into_iter().filter(is_camera).map(|path| format!("v4l2:{}", path.display()));
    let has_sensor = Device::paths().iter().any(|path| Device::open(path).is_ok_and(|device| device.is_tegra()));
    let argus =
        (has_sensor && has_gstreamer_element("nvarguscamerasrc")).then(|| "gst:nvarguscamerasrc ! nvvidconv".into());
    let trial = |uri: String| {
        Trial::new(format!("camera {uri}"), run(folder, &format!("[[source]]\nuri = '{uri}'\n{TO_NOTHING}")))
    };
    own.chain(argus).map(trial).collect()
}

/// Writes a film and reads it back, which must give nearly the same samples.
fn codecs(folder: &Path) -> Result<Vec<String>, Error> {
    let planar =
        |name| format!("[[stage]]\nop = 'convert'\nformat = 'i420'\ncolor = 'bt709'\n[[sink]]\nuri = 'raw:{name}'\n");
    run(folder, &format!("{SCENE}{}", planar("before")))?;
    let mut findings = run(folder, &format!("{SCENE}[[sink]]\nuri = 'film.mp4'\n"))?;
    findings.extend(run(folder, &format!("[[source]]\nuri = 'film.mp4'\n{}", planar("after")))?);
    let before = read(folder, "before")?;
    let after = read(folder, "after")?;
    let error = before.iter().zip(&after).map(|(one, other)| f64::from(one.abs_diff(*other))).sum::<f64>()
        / before.len() as f64;
    if before.len() != after.len() || error > MOST_CODEC_ERROR {
        return Err(wrong(format!(
            "{} bytes came back of {}, with a mean error of {error:.2}",
            after.len(),
            before.len()
        )));
    }
    findings.push(format!("the mean error is {error:.2} levels"));
    Ok(findings)
}

/// Reads the same frames in place and by copies, which must give the same bytes.
fn nvmm(folder: &Path) -> Result<Vec<String>, Error> {
    let frames = "videotestsrc horizontal-speed=4 ! video/x-raw,format=NV12,width=1280,height=720 ! nvvidconv";
    let through = |zero_copy: bool| {
        let source = format!(
            "[[source]]\nuri = 'gst:{frames} ! video/x-raw(memory:NVMM) ! nvvidconv'\nformat = 'nv12'\nzero_copy = {zero_copy}\n"
        );
        let findings = run(
            folder,
            &format!("{source}[[stage]]\nop = 'flip'\ndirection = 'vertical'\n[[sink]]\nuri = 'raw:{zero_copy}'\n"),
        )?;
        Ok::<_, Error>((findings, read(folder, &zero_copy.to_string())?))
    };
    let (findings, in_place) = through(true)?;
    if in_place == through(false)?.1 {
        Ok(findings)
    } else {
        Err(wrong("frames in place differ from their copies".into()))
    }
}

/// Runs one convolution, which must give what the CPU's provider does.
fn provider(folder: &Path, name: &str) -> Result<Vec<String>, Error> {
    std::fs::write(folder.join("layer.onnx"), include_bytes!("layer.onnx"))
        .map_err(|error| wrong(error.to_string()))?;
    let through = |name: &str| {
        let stages =
            format!("[[stage]]\nop = 'tensor'\n[[stage]]\nop = 'infer'\nmodel = 'layer.onnx'\nprovider = '{name}'\n");
        let text = format!(
            "[[source]]\nuri = 'pattern:'\nformat = 'rgb8'\nsize = [64, 64]\n{stages}[[sink]]\nuri = '{name}.npy'\n"
        );
        Ok::<_, Error>((run(folder, &text)?, read(folder, &format!("{name}.npy"))?))
    };
    let (findings, found) = through(name)?;
    let (_, expected) = through("cpu")?;
    // The files' headers are the same bytes, and a whole number of floats.
    let is_near = |(one, other): (&[u8; 4], &[u8; 4])| {
        one == other || (f32::from_le_bytes(*one) - f32::from_le_bytes(*other)).abs() <= MOST_NETWORK_ERROR
    };
    let agrees = found.len() == expected.len() && found.as_chunks().0.iter().zip(expected.as_chunks().0).all(is_near);
    if agrees { Ok(findings) } else { Err(wrong("it gives other results than the CPU's provider".into())) }
}

/// Those that this machine has the parts for. `folder` takes their files.
pub(super) fn all(folder: &Path) -> Vec<Trial> {
    let mut trials = cameras(folder);
    if has_gstreamer_element("nvvidconv") || planeflow_pipelines::ffmpeg_version().is_ok() {
        trials.push(Trial::new("H.264, written and read", codecs(folder)));
    }
    if has_gstreamer_element("nvvidconv") {
        trials.push(Trial::new("NVMM against its copies", nvmm(folder)));
    }
    for name in
        OnnxRuntime::find().iter().flat_map(|found| &found.providers).map(|name| name.to_string().to_lowercase())
    {
        trials.push(Trial::new(format!("the {name} provider"), provider(folder, &name)));
    }
    trials
}
