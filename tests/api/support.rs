//! A scratch folder to run pipeline files in, and checks of what they say.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Mutex;

use planeflow::{Graph, Plan};
use planeflow_pipelines::{Error, Pipeline, RunOptions, Summary};
use planeflow_tests::{Target, chain_text};
use tempfile::TempDir;

/// A 64x48 camera with barrel distortion.
pub(crate) const LENS: &str = "\
image_width: 64
image_height: 48
camera_matrix: {rows: 3, cols: 3, data: [50, 0, 31.5, 0, 50, 23.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.2, 0, 0, 0, 0]}
";

/// Of every test, so each looks for its own folder's name.
static WARNINGS: Warnings = Warnings(Mutex::new(Vec::new()));

struct Warnings(Mutex<Vec<String>>);

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        // Only the first call takes effect.
        _ = log::set_logger(&WARNINGS);
        log::set_max_level(log::LevelFilter::Warn);
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// The sorted names in a subfolder, hidden ones included.
    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        let entries = self.path(name).read_dir().unwrap();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn parse(&self, text: &str) -> Result<Pipeline, Error> {
        Pipeline::parse(text, &self.path("pipeline.toml"))
    }

    pub(crate) fn run_text(&self, text: &str) -> Result<Summary, Error> {
        let mut options = RunOptions::default();
        (options.plan, options.cpu) = (Target::cpu().plan_options(), Target::cpu().cpu_options(1));
        self.parse(text)?.run(&options, &|_| ())
    }

    /// Runs a chain, as [`chain_text`] takes it.
    pub(crate) fn run(&self, source: &str, stages: &[&str], sink_uri: &str) -> Result<Summary, Error> {
        self.run_text(&chain_text(source, stages, sink_uri))
    }

    /// The frames that a source gives, packed.
    pub(crate) fn frames_of(&self, source: &str) -> Vec<u8> {
        self.run(source, &[], "frames.raw").unwrap();
        self.read("frames.raw")
    }

    /// The warnings so far that name a file in it.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let name = self.0.path().to_str().unwrap();
        WARNINGS.0.lock().unwrap().iter().filter(|warning| warning.contains(name)).cloned().collect()
    }
}

pub(crate) fn cpu_plan(graph: &Graph) -> Plan {
    Plan::new(graph, &Target::cpu().plan_options()).unwrap()
}

/// Bytes that differ from their neighbours, and from those a power of two away.
pub(crate) fn ramp(bytes: usize) -> Vec<u8> {
    (0..bytes).map(|at| (at % 251) as u8).collect()
}

#[track_caller]
pub(crate) fn assert_says(text: impl Display, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}

#[track_caller]
pub(crate) fn assert_refused<T>(result: Result<T, impl Display>, parts: &[&str]) {
    let Err(error) = result else { panic!("it was accepted, and should have said {parts:?}") };
    assert_says(error, parts);
}
