//! Where the time goes.
//!
//! | To time | Use |
//! |---|---|
//! | A stretch of a stream | [`Timer`](crate::Timer) |
//! | A closure, warmed up and repeated | [`TimeEvaluator`] |
//! | Everything that a stream runs | [`ProfilingContext`] |
//! | Every frame of a pipeline | [`Session::start_profiled`](crate::Session::start_profiled), which gives a [`Profile`] |
//!
//! ```
//! use std::time::Duration;
//! use planeflow::profile::ProfilingContext;
//! use planeflow::{Command, CpuOptions, Engine, EngineKind};
//!
//! let context = ProfilingContext::new();
//! let engine = Engine::open(EngineKind::Cpu, &CpuOptions::default())?;
//! let stream = engine.profiling_stream(&context, Duration::from_secs(10))?;
//! stream.submit([Command::call(|| Ok(std::thread::sleep(Duration::from_millis(2))))])?;
//! assert!(context.batches().execution.min_ns >= 2_000_000);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod budget;
mod ceiling;
mod evaluator;
mod link;
mod simulated;
mod summary;
mod tally;
mod telemetry;
mod timeline;

pub use budget::{Budget, Measure, Verdict};
pub(crate) use ceiling::ceiling;
pub use evaluator::{Lap, TimeEvaluator};
pub use link::{Link, Peer};
pub use simulated::{Basis, Load, Simulated, StepCost};
pub use summary::{
    Drops, MemoryProfile, Modelled, Pool, Profile, ProfileError, Profiling, SinkProfile, SourceProfile, StepProfile,
    StreamProfile,
};
pub(crate) use tally::{Capture, Fates, Profiler, Receipt};
pub use telemetry::{Quantity, Readings, Sensor, Telemetry};
pub use timeline::{FrameTrace, Span};

pub use crate::hal::ProgramId;
pub use crate::record::{BatchStatistics, ProfilingContext, ProgramStatistics, Statistics, Stretch};
