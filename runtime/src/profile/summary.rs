//! A run's profile, as it is stored.

use serde::{Deserialize, Serialize};

use super::{BatchStatistics, FrameTrace, ProgramStatistics, Simulated, Statistics, Telemetry, Verdict};
use crate::cuda::Occupancy;
use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::plan::{Lane, Place};
use crate::stored::{self, FormatError};

const FORMAT: stored::Format = stored::Format { name: "planeflow-profile", noun: "profile", version: 1 };

/// How a session is profiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Profiling {
    /// Steps overlap as they do without it.
    #[default]
    Overlapped,
    /// Each batch ends before the next starts, so that no step disturbs another's time.
    Synchronous,
}

/// Where frames went in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceProfile {
    /// Its name in the graph.
    pub name: String,
    /// How its frames cross, if it says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<crate::Route>,
    /// The format and size.
    pub picture: String,
    /// Whether its frames come at their own pace.
    #[serde(default)]
    pub is_live: bool,
    /// Frames that were pushed, or whose sequence numbers were skipped.
    pub captured: u64,
    /// From lending a surface to its being pushed: reading, decoding, or waiting for a camera.
    pub fill: Statistics,
    /// From capture to the frame's start, which waits for partners and for room at the sinks.
    pub wait: Statistics,
}

/// What the PVA's model says of a step. None of it is measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Modelled {
    pub setup_ns: u64,
    pub execution_ns: u64,
    pub teardown_ns: u64,
    pub dma_warnings: Vec<String>,
}

/// One kernel or copy. Fused stages have no times of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StepProfile {
    /// The stream that it ran on.
    pub lane: Lane,
    /// The sink whose branch it is on, if it is on one. Past the last sink, it is a branch that several share.
    #[serde(default)]
    pub branch: Option<usize>,
    /// The source whose own stream that is. The first source's streams have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub camera: Option<usize>,
    /// As [`Step::section`](crate::plan::Step::section).
    #[serde(default, skip_serializing_if = "is_zero")]
    pub section: usize,
    /// Their names. None for a copy that the planner inserted.
    pub stages: Vec<String>,
    /// For each of those, the user's stage that it is a pass of. Older profiles have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<String>,
    /// What ran it, if it is a network.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// Whether it is a routine that has code for no other engine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_bound_to_engine: bool,
    /// As [`Step::primes`](crate::plan::Step::primes).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub primes: bool,
    /// Whether it only moves bytes.
    pub is_copy: bool,
    /// Why its result is stored.
    pub cut: Option<String>,
    /// What it reads.
    pub inputs: Vec<Place>,
    /// The format and size that it writes.
    pub picture: String,
    /// For each frame: the rows and tables that it reads and the samples that it writes, or what crosses the bus.
    pub bytes_moved: u64,
    /// Measured. For a step on the PVA, this is the host running the model.
    pub phases: ProgramStatistics,
    /// From its inputs being ready to its having the engine.
    pub wait: Statistics,
    /// For a step on the PVA.
    pub modelled: Option<Modelled>,
    /// For a kernel on the GPU.
    pub occupancy: Option<Occupancy>,
}

/// Where frames came out. Each captured frame is counted once here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SinkProfile {
    /// Its name in the graph.
    pub name: String,
    /// How its frames cross, if it says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub route: Option<crate::Route>,
    /// What it reads.
    pub input: Place,
    /// Frames that it took and gave back.
    pub delivered: u64,
    /// Frames that were given up on their way to it.
    pub dropped: u64,
    /// Frames that were not of its rate, or found its gate shut.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub skipped: u64,
    /// Frames whose work failed.
    pub failed: u64,
    /// Frames that had not ended when the profile was taken.
    pub in_flight: u64,
    /// From capture to the frame being both computed and pulled.
    pub latency: Statistics,
    /// The part of that after it was computed.
    pub wait: Statistics,
    /// From there to its being dropped: writing it, or whatever else is done with it.
    pub hold: Statistics,
    /// From one frame to the next.
    pub interval: Statistics,
}

impl SinkProfile {
    /// The share of ended frames that were dropped or failed, if any have ended.
    pub fn drop_rate(&self) -> Option<f64> {
        let lost = self.dropped as f64 + self.failed as f64;
        (lost > 0.0 || self.delivered > 0).then(|| lost / (lost + self.delivered as f64))
    }
}

/// One of the session's streams.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StreamProfile {
    /// Which it is.
    pub lane: Lane,
    /// The sink whose branch it serves, if it serves one. Past the last sink, it is a branch that several share.
    #[serde(default)]
    pub branch: Option<usize>,
    /// The source whose own stream that is. The first source's streams have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub camera: Option<usize>,
    /// That of its steps.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub section: usize,
    /// Its engine's hardware and software.
    pub engine: String,
    /// The time in which a step had it.
    pub busy_ns: u64,
    /// Its batches.
    pub batches: BatchStatistics,
    /// The bytes a second of a large plain copy on it, if that was measured.
    pub ceiling: Option<f64>,
}

impl StreamProfile {
    /// Whether `step` is one of its steps.
    pub fn runs(&self, step: &StepProfile) -> bool {
        (self.lane, self.branch, self.camera, self.section) == (step.lane, step.branch, step.camera, step.section)
    }
}

/// Frames that were given up at one edge, for one cause.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drops {
    /// The source that the edge leaves, or the sink that it enters.
    pub edge: Place,
    /// Why.
    pub cause: String,
    /// How many.
    pub count: u64,
}

/// One of the plan's pools.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Pool {
    pub name: String,
    pub picture: String,
    pub memory: String,
    pub surfaces: usize,
    pub bytes: u64,
}

/// What the run took.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MemoryProfile {
    /// The pools, the tables and the networks.
    pub planned_bytes: u64,
    /// The most that the whole process has had in the host's memory.
    pub peak_resident_bytes: Option<u64>,
    /// The pools.
    pub pools: Vec<Pool>,
}

/// Where a run's time went. Its size does not grow with the run's length.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// What ran, such as the pipeline file's name. A session leaves it empty.
    pub title: String,
    /// The planeflow that ran it.
    pub release: String,
    /// How.
    pub profiling: Profiling,
    /// From the first frame's filling to the last one's release.
    pub elapsed_ns: u64,
    /// What a reader should know, such as the plan's warnings.
    pub notes: Vec<String>,
    /// In the plan's order, as are the steps and the sinks.
    pub sources: Vec<SourceProfile>,
    /// The work of a frame.
    pub steps: Vec<StepProfile>,
    /// The ends.
    pub sinks: Vec<SinkProfile>,
    /// The streams that have a step.
    pub streams: Vec<StreamProfile>,
    /// By edge and cause.
    pub drops: Vec<Drops>,
    /// Planned and measured.
    pub memory: MemoryProfile,
    /// The limits that it was held to. A session leaves it empty.
    pub budgets: Vec<Verdict>,
    /// Up to the first 100 frames, the last 100, and the 10 slowest between.
    pub timeline: Vec<FrameTrace>,
    /// The board's sensors. A session leaves it empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub telemetry: Option<Telemetry>,
    /// If it is there, every time is a model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulation: Option<Simulated>,
    /// The host whose part of a pipeline ran. A session leaves it empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// What crossed to and from other processes. A session leaves it empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<super::Link>,
}

/// Text that is not a profile which this release reads.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ProfileError(FormatError);

impl Explain for ProfileError {
    fn explain(&self) -> Explanation {
        let Self(fault) = self;
        explanation!(
            Invalid,
            "{fault}",
            "make it again with `planeflow run --profile`, or use the release that wrote it"
        )
    }
}

display_explanation!(ProfileError);

impl Profile {
    /// With its format's name and version.
    pub fn to_json(&self) -> String {
        FORMAT.write(self)
    }

    /// Reads what [`to_json`](Self::to_json) of this or an earlier release wrote.
    pub fn from_json(text: &str) -> Result<Self, ProfileError> {
        let profile: Self = FORMAT.read(text).map_err(ProfileError)?;
        if profile.telemetry.as_ref().is_some_and(|telemetry| !telemetry.is_plausible()) {
            return Err(ProfileError(FORMAT.damaged("a sensor's reading is out of range")));
        }
        let is_whole = profile.is_whole().then_some(profile);
        is_whole.ok_or_else(|| ProfileError(FORMAT.damaged("its parts do not refer to each other")))
    }

    fn is_whole(&self) -> bool {
        let is_before = |place: &Place, step| match *place {
            Place::Source(index) => index < self.sources.len(),
            Place::Step(index) => index < step,
            Place::Sink(_) => false,
        };
        let has_stream = |step: &StepProfile| self.streams.iter().any(|stream| stream.runs(step));
        let spans = || self.timeline.iter().flat_map(|frame| &frame.spans);
        let mut places = spans().map(|span| span.place).chain(self.drops.iter().map(|drops| drops.edge));
        self.steps
            .iter()
            .enumerate()
            .all(|(at, step)| has_stream(step) && step.inputs.iter().all(|input| is_before(input, at)))
            && self.sinks.iter().all(|sink| is_before(&sink.input, self.steps.len()))
            && places.all(|place| {
                is_before(&place, self.steps.len()) || matches!(place, Place::Sink(at) if at < self.sinks.len())
            })
            && self.simulation.as_ref().is_none_or(|simulation| simulation.costs.len() == self.steps.len())
            && spans().all(|span| span.start_ns <= span.end_ns)
    }
}

fn is_zero<T: Default + PartialEq>(count: &T) -> bool {
    *count == T::default()
}
