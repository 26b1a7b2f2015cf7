//! A runtime for camera pipelines that gives the same bytes on every engine.
//!
//! Describe a [`Graph`] of operations, make a [`Plan`] of it, and push frames through a [`Session`]. The planner fuses
//! stages into single passes, and derives the copies and the memory that they need. The `planeflow-pipelines` crate
//! has the operations, pipeline files, and a whole example.
//!
//! The layer below is usable without a graph: [`surface`]s from [`memory`], and [`Command`]s on an [`Engine`]'s
//! [`Stream`]s, joined by [`Fence`]s.
//!
//! ```
//! use std::time::Duration;
//! use planeflow::surface::{Format, Layout, Surface, Tiling};
//! use planeflow::{Command, CpuOptions, Engine, EngineKind, Size};
//!
//! let (size, second) = (Size::new(64, 2), Duration::from_secs(1));
//! let rows = Surface::wrap((0..128).collect::<Vec<u8>>(), Layout::packed(Format::Gray8, size)?)?;
//! let tiles = Surface::new(Layout::new(Format::Gray8, size, Tiling::BlockLinear { gobs: 1 })?)?;
//!
//! let stream = Engine::open(EngineKind::Cpu, &CpuOptions::default())?.stream()?;
//! stream.submit([Command::copy(&rows, &tiles)?])?;
//! // Reading waits for the copy. The second row starts 16 bytes into the tile.
//! assert_eq!(tiles.read(second)?[16], 64);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(target_endian = "big")]
compile_error!("planeflow's kernels read samples as little-endian words");

// Each of these groups imports only from those above it.
mod clock;
mod dot;
mod engine_kind;
pub mod error;
mod geometry;
mod isa;
mod stored;
mod sync;

mod fence;
mod frame;
pub mod memory;
pub mod surface;

mod graph;
pub mod payload;
pub mod primitive;
pub mod routine;

pub mod hal;
mod record;
mod stream;

mod engine;
mod inspect;
mod options;
pub mod plan;
mod timings;

pub mod profile;
mod reference;
mod schedule;
mod session;

mod model;
pub mod sim;
pub mod tune;

pub use dot::dot_label;
pub use engine::{cuda, pva, register_engine};
pub use engine_kind::EngineKind;
pub use fence::{Failure, Fence, Signaller, WaitError};
pub use frame::{
    Camera, CameraError, ColorMatrix, ColorRange, Content, Distortion, FrameSpec, Geometry, Intrinsics, Meaning,
    Parallax, RawColors, Scan, SensorSettings, Stamp, Tags,
};
pub use geometry::{MAX_SIDE, Rect, Size, SizeError};
pub use graph::{Graph, GraphError, MAX_STAGES, NodeId, Policy, Queue, Route, StageOptions, Stamping};
pub use hal::{Command, CommandError, CpuOptions, Engine, EngineError, Kernel};
pub use isa::Isa;
pub use plan::{Plan, PlanError, PlanOptions};
pub use reference::Reference;
pub use schedule::{BackOff, BadStamps, Counts, DropCause, Observer, SessionError, SessionEvent, SourceCounts};
pub use session::{Bench, Frame, Session, SessionOptions, SinkPool};
pub use stream::{StoppedTimer, Stream, Timer};
