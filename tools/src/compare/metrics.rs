//! What two runs are compared by.

use std::path::{Path, PathBuf};

use planeflow::profile::{Profile, Statistics, Stretch};
use serde::Deserialize;

use crate::Diagnostic;
use crate::report::{PROFILE_FILE, parse_profile, read_text, step_name};
use crate::units::{bytes, plain, time};

/// More stretches of one run would be more of the same noise, and not more evidence.
const STRETCHES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// Nanoseconds, for each stretch of frames.
    Measured,
    /// Nanoseconds, which have no noise.
    Modelled,
    Bytes,
    /// For each run, the frames that were lost and those that were delivered.
    Losses,
}

impl Kind {
    pub(super) fn show(self, value: f64) -> String {
        match self {
            Self::Measured | Self::Modelled => time(value),
            Self::Bytes => bytes(value as u64),
            Self::Losses => format!("{:.2}%", value * 100.0),
        }
    }

    pub(super) fn is_timed(self) -> bool {
        matches!(self, Self::Measured | Self::Modelled)
    }
}

/// Less is better.
pub(super) struct Metric {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) values: Vec<f64>,
}

/// Of one or more runs.
#[derive(Default)]
pub(super) struct Results {
    /// The hardware, and how it was profiled.
    pub(super) setting: String,
    pub(super) is_simulated: bool,
    pub(super) metrics: Vec<Metric>,
}

#[derive(Deserialize)]
struct BenchFile {
    format: String,
    version: u32,
    hardware: Vec<String>,
    timings_us: Vec<f64>,
    pva_modelled_us: Option<f64>,
}

/// A value for each of a few stretches of the run.
fn stretches(times: &Statistics, of: fn(&[Stretch]) -> f64) -> Vec<f64> {
    times.history.chunks(times.history.len().div_ceil(STRETCHES).max(1)).map(of).collect()
}

fn mean(stretches: &[Stretch]) -> f64 {
    let sum = |of: fn(&Stretch) -> u64| stretches.iter().map(|stretch| of(stretch) as f64).sum::<f64>();
    sum(|stretch| stretch.total_ns) / sum(|stretch| stretch.count).max(1.0)
}

/// The files of the runs at `path`.
fn files(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    let of_run = |path: &Path| if path.is_dir() { path.join(PROFILE_FILE) } else { path.into() };
    if !path.is_dir() || of_run(path).exists() {
        return Ok(vec![of_run(path)]);
    }
    let entries = path
        .read_dir()
        .map_err(|error| Diagnostic::new(format!("cannot read {path:?}: {error}"), "check its permissions"))?;
    let mut files: Vec<PathBuf> = entries.flatten().map(|entry| of_run(&entry.path())).collect();
    files.retain(|file| file.is_file() && file.extension().is_some_and(|extension| extension == "json"));
    files.sort();
    if files.is_empty() {
        return Err(Diagnostic::new(format!("{path:?} holds no profile"), "make one with `planeflow run --profile`"));
    }
    Ok(files)
}

impl Results {
    pub(super) fn load(path: &Path) -> Result<Self, Diagnostic> {
        let mut results = Self::default();
        for file in files(path)? {
            let text = read_text(&file)?;
            let bench = serde_json::from_str::<BenchFile>(text.trim_start_matches('\u{feff}')).ok();
            match bench.filter(|bench| bench.format == "planeflow-bench" && bench.version <= crate::bench::VERSION) {
                Some(bench) => results.add_bench(bench),
                None => results.add_profile(&parse_profile(&file, &text)?),
            }
        }
        Ok(results)
    }

    pub(super) fn find(&self, name: &str) -> Option<&Metric> {
        self.metrics.iter().find(|metric| metric.name == name)
    }

    fn add(&mut self, name: String, kind: Kind, values: Vec<f64>) {
        match self.metrics.iter_mut().find(|metric| metric.name == name) {
            Some(known) => known.values.extend(values),
            None => self.metrics.push(Metric { name, kind, values }),
        }
    }

    fn add_bench(&mut self, bench: BenchFile) {
        self.setting = bench.hardware.join("; ");
        match bench.pva_modelled_us {
            Some(modelled) => self.add("modelled time on the PVA".into(), Kind::Modelled, vec![modelled * 1e3]),
            None => self.add(
                "time for a frame".into(),
                Kind::Measured,
                bench.timings_us.iter().map(|time| time * 1e3).collect(),
            ),
        }
    }

    fn add_profile(&mut self, profile: &Profile) {
        let mut engines: Vec<&str> = profile.streams.iter().map(|stream| stream.engine.as_str()).collect();
        engines.dedup();
        self.setting = format!("{}, {:?}", engines.join("; "), profile.profiling);
        self.is_simulated |= profile.simulation.is_some();
        // Where the PVA's model ran, whole frames' times are mostly the model's own cost.
        let is_measured = profile.steps.iter().all(|step| step.modelled.is_none());
        for sink in &profile.sinks {
            let name = plain(&sink.name);
            if is_measured {
                self.add(format!("{name}: time between frames"), Kind::Measured, stretches(&sink.interval, mean));
                self.add(format!("{name}: latency"), Kind::Measured, stretches(&sink.latency, mean));
            }
            self.add(
                format!("{name}: frames lost"),
                Kind::Losses,
                vec![sink.dropped as f64 + sink.failed as f64, sink.delivered as f64],
            );
        }
        for (index, step) in profile.steps.iter().enumerate().filter(|(_, step)| !step.primes) {
            let name = format!("{} ({})", step_name(profile, index), step.lane);
            match &step.modelled {
                Some(model) => {
                    self.add(format!("{name}, modelled"), Kind::Modelled, vec![crate::report::modelled_ns(model)])
                }
                None => self.add(name, Kind::Measured, stretches(&step.phases.execution, mean)),
            }
        }
        self.add("planned memory".into(), Kind::Bytes, vec![profile.memory.planned_bytes as f64]);
    }
}
