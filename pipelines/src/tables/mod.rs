//! The keys of the tables that are not operations.

mod link;
mod sink;
mod source;

pub(crate) use link::{Compression, Endpoints, HostKeys, Qos};
use planeflow::EngineKind;
use planeflow::primitive::Absent;
use schemars::JsonSchema;
use serde::Deserialize;
pub(crate) use sink::SinkKeys;
pub(crate) use source::{PairBy, Scene, SourceKeys};

use crate::keys;
use crate::schema::schema;

/// What every stage may have, beside the keys of its operation.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct StageKeys {
    /// The operation.
    pub(crate) op: String,
    /// What other tables call it. By default the operation's name, numbered if that is taken.
    pub(crate) name: Option<String>,
    /// What it reads. By default the source or stage above it.
    pub(crate) input: Option<String>,
    /// What it reads, for an operation with several inputs.
    pub(crate) inputs: Option<Vec<String>>,
    /// "cpu", "gpu" or "pva", whatever the run's engine is.
    #[serde(default, deserialize_with = "keys::some_parsed")]
    #[schemars(with = "Option<String>")]
    pub(crate) engine: Option<EngineKind>,
    /// The `[[host]]` that runs it. By default that of its first input.
    pub(crate) host: Option<String>,
    /// Runs it, and what depends only on it, on frames 0, `every`, 2 x `every` and so on. 1 by default.
    pub(crate) every: Option<u64>,
    /// Runs it only on frames in which that stage gives a list with an item, or anything else that is not all zeros.
    pub(crate) when: Option<String>,
    /// Where an input runs less often: whether to hold its last frame, take an empty one, or skip the frame.
    pub(crate) absent: Option<AbsentKey>,
    /// Lets the keys that can be live change during a run with no compiling. False by default.
    #[serde(default)]
    pub(crate) live: bool,
}

/// Those of a stage's keys that no operation may have for its own.
pub(crate) const WIRING_KEYS: [&str; 5] = ["op", "name", "input", "inputs", "engine"];

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum AbsentKey {
    Hold,
    Empty,
    Skip,
}

impl From<AbsentKey> for Absent {
    fn from(key: AbsentKey) -> Self {
        match key {
            AbsentKey::Hold => Self::Hold,
            AbsentKey::Empty => Self::Empty,
            AbsentKey::Skip => Self::Skip,
        }
    }
}

/// Limits that `run` holds the pipeline to.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct BudgetKeys {
    /// The sink whose latency and drops are meant. By default each of them.
    pub(crate) sink: Option<String>,
    /// From capture to the sink, for 99 frames in 100, in milliseconds.
    pub(crate) p99_latency_ms: Option<f64>,
    /// The share of frames that may be dropped or fail, from 0 to 1.
    pub(crate) drop_rate: Option<f64>,
    /// The most for pools and tables, such as "64MiB". A plan that needs more is refused.
    pub(crate) memory: Option<String>,
}

/// What `sim` is to take a frame's time at one place to be. A run ignores it.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct CostKeys {
    /// A stage, a source that takes time to read, or a sink that takes time over a frame, as a network does.
    pub(crate) of: String,
    /// The time with the board to itself, in milliseconds.
    pub(crate) ms: f64,
    /// What a source or a sink keeps busy: "cpu" (one core), "gpu" or "pva". By default it only waits.
    #[serde(default, deserialize_with = "keys::some_parsed")]
    #[schemars(with = "Option<String>")]
    pub(crate) on: Option<EngineKind>,
    /// The built-in board that the time is of. On others it is then scaled by the engine's size and clock.
    pub(crate) board: Option<String>,
    /// That board's power mode. By default its fastest.
    pub(crate) mode: Option<String>,
}

pub(crate) fn schemas() -> [(&'static str, serde_json::Value); 6] {
    [
        ("source", schema::<SourceKeys>()),
        ("sink", schema::<SinkKeys>()),
        ("budget", schema::<BudgetKeys>()),
        ("cost", schema::<CostKeys>()),
        ("host", schema::<HostKeys>()),
        ("stage", schema::<StageKeys>()),
    ]
}
