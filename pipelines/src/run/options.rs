//! What a run is given, and what it tells.

use std::path::PathBuf;
use std::time::Duration;

use planeflow::profile::{Link, Profiling};
use planeflow::{Counts, CpuOptions, Plan, PlanOptions};

use super::Control;
use crate::io::{Delivery, Rotation};
use crate::ops::Total;

/// How to run a pipeline.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// For the planner.
    pub plan: PlanOptions,
    /// For the CPU engine.
    pub cpu: CpuOptions,
    /// The most frames to read from each source, in place of its `frames`.
    pub frames: Option<u64>,
    /// Times every frame, for [`Control::profile`] and [`Control::status`].
    pub profiling: Option<Profiling>,
    /// Also times a plain copy on each engine afterwards, for the profile.
    pub measures_ceilings: bool,
    /// An MCAP file to keep the frames that the stages take in, with their stamps and every parameter change. As a
    /// source, it gives the same outputs again.
    pub record: Option<PathBuf>,
    /// When the recording starts a new file, and how many earlier ones it keeps.
    pub record_rotation: Rotation,
    /// Compresses the recording without loss. That takes about a core for a 1080p camera.
    pub record_compressed: bool,
    /// Lets a live view look at its stages, and record a few seconds.
    #[doc(hidden)]
    pub is_watched: bool,
    /// Keep a clone, to stop, update or watch the run.
    pub control: Control,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Frames that the first sink has taken.
    pub done: u64,
    /// Frames that it will take, if that is known.
    pub total: Option<u64>,
}

/// What one sink took.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SinkSummary {
    /// The sink's name.
    pub name: String,
    /// Where its frames went.
    pub uri: String,
    /// How many there were, or how many batches.
    pub frames: u64,
    /// The format and size of the last.
    pub picture: String,
}

/// What a recording holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordingSummary {
    /// The file.
    pub path: PathBuf,
    /// Its frames, of all sources.
    pub frames: u64,
    /// The frames that the stages took and it lacks, because its disk was behind.
    pub skipped: u64,
}

/// What a run did.
#[derive(Clone)]
#[non_exhaustive]
pub struct Summary {
    /// The plan of the last frames.
    pub plan: Plan,
    /// What became of those, by the plan's sources and sinks.
    pub counts: Counts,
    /// The engines that ran it.
    pub engines: Vec<String>,
    /// In the file's order.
    pub sinks: Vec<SinkSummary>,
    /// Of its `count` stages.
    pub totals: Vec<Total>,
    /// Of its MQTT sinks and its clips.
    pub deliveries: Vec<Delivery>,
    /// Of its ROS topics and Zenoh keys.
    pub links: Vec<Link>,
    /// If one was asked for.
    pub recording: Option<RecordingSummary>,
    /// From the first frame's read to the last one's write, without planning and compiling.
    pub elapsed: Duration,
}
