//! What the Python module and the C library share: pipelines that take and give arrays.

mod caller;
mod logging;
mod planned;
mod recipe;
mod stream;
mod value;

pub use caller::{Caller, Found, Input};
pub use logging::start_logging;
use planeflow::profile::Profiling;
use planeflow::surface::{Format, Surface};
use planeflow::tune::{Device, Mismatch, TimingCache, Tuning};
use planeflow::{EngineKind, FrameSpec};
pub use recipe::Recipe;
pub use stream::Stream;
pub use value::{Memory, Output, Records, Value};

use crate::arrays::Expectation;
pub use crate::arrays::{Array, Number, dlpack};
use crate::{Error, RunOptions};

const MOST_THREADS: usize = 256;

/// How a pipeline is to run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    engine: Option<EngineKind>,
    threads: Option<usize>,
    /// Whether a call's results are on the GPU. By default they are where its frames are.
    wants_gpu: Option<bool>,
    /// Whether every frame is timed.
    pub is_profiled: bool,
}

impl Options {
    /// `device` is "cpu" or "cuda".
    pub fn new(engine: Option<&str>, threads: Option<i64>, device: Option<&str>) -> Result<Self, Error> {
        let unknown = |error| Error::new(format!("{error}"), "or leave it to be chosen");
        let engine = engine.filter(|&name| name != "auto").map(str::parse).transpose().map_err(unknown)?;
        if let Some(threads) = threads.filter(|threads| !(1..=MOST_THREADS as i64).contains(threads)) {
            return Err(Error::new(format!("`threads` cannot be {threads}"), format!("use 1 to {MOST_THREADS}")));
        }
        let wants_gpu = match device {
            None => None,
            Some("cpu") => Some(false),
            Some("cuda" | "cuda:0") => Some(true),
            Some(other) => return Err(Error::new(format!("`device` cannot be {other:?}"), r#"use "cpu" or "cuda""#)),
        };
        Ok(Self { engine, threads: threads.map(|threads| threads as usize), wants_gpu, is_profiled: false })
    }

    /// With no timing cache.
    pub fn untuned(&self) -> RunOptions {
        let mut options = RunOptions::default();
        options.plan.engine = self.engine;
        options.cpu.threads = self.threads;
        options.profiling = self.is_profiled.then_some(Profiling::Overlapped);
        options
    }

    /// With what `planeflow tune` has measured on this machine.
    fn tuned(&self) -> RunOptions {
        let mut options = self.untuned();
        let load = |path: std::path::PathBuf| {
            let Some(cache) = TimingCache::load(&path)? else { return Ok(None) };
            let may_use_gpu = self.engine.is_none_or(|engine| engine == EngineKind::Gpu);
            let device = if may_use_gpu { Device::this() } else { Device::this_cpu() };
            cache.check_device(&device, Mismatch::Refuse).map(|()| Some(cache)).map_err(|error| error.in_file(&path))
        };
        match TimingCache::default_path().map_or(Ok(None), load) {
            Ok(cache) => options.plan.tuning = cache.map(|cache| Tuning::new(cache, &options.cpu)),
            Err(error) => log::warn!("going on without {error}"),
        }
        options
    }
}

impl Array {
    /// A surface with a copy of it. It is a picture of `format`, or else of the one that its shape says.
    ///
    /// # Safety
    ///
    /// Its values can be read.
    pub unsafe fn to_surface(&self, format: Option<Format>) -> Result<Surface, Error> {
        // SAFETY: as our caller promises.
        unsafe { self.copy_as(&Expectation { format, ..Expectation::default() }) }
    }

    /// The same, where it must be a picture of `spec`. It gives the samples back to back.
    ///
    /// # Safety
    ///
    /// Its values can be read.
    pub unsafe fn to_samples(&self, spec: &FrameSpec) -> Result<Surface, Error> {
        let layout = planeflow::surface::Layout::packed(spec.format, spec.size)?;
        // SAFETY: as our caller promises.
        unsafe { self.copy_as(&Expectation { format: Some(spec.format), size: Some(spec.size), layout: Some(layout) }) }
    }

    unsafe fn copy_as(&self, expected: &Expectation) -> Result<Surface, Error> {
        if self.is_on_gpu {
            return Err(Error::new("the frame is on the GPU", "move it to the host"));
        }
        // SAFETY: as our caller promises.
        unsafe { self.copy(self.picture(expected)?) }
    }
}

/// JSON as TOML: a table as a whole file, or else one value.
pub fn toml_of(json: &str, is_file: bool) -> Result<String, Error> {
    let refuse = |error: &dyn std::fmt::Display| {
        Error::new(format!("a pipeline cannot hold that value: {error}"), "use numbers, text, lists and tables")
    };
    let value: toml::Value = serde_json::from_str(json).map_err(|error| refuse(&error))?;
    if is_file { toml::to_string(&value).map_err(|error| refuse(&error)) } else { Ok(value.to_string()) }
}
