//! What all engines have in common, and what a crate implements to add one. Nothing here knows one of them.
//!
//! A [`Target`] answers the planner, and opens a [`Backend`]. That compiles each [`Bound`] program to [`Code`], and
//! gives each stream a [`Queue`]. An engine that runs behind its queue tells of its progress through [`Event`]s.

mod backend;
mod command;
mod engine;
mod error;
mod figures;
mod kernel;
mod label;
mod mark;
mod shape;
mod target;

pub(crate) use backend::spawn;
pub use backend::{Backend, Code, Executed, Queue};
pub(crate) use command::Action;
pub use command::{Command, CommandError};
pub use engine::Engine;
pub use error::EngineError;
pub use figures::{Limiter, Occupancy, Timing};
pub use kernel::{Bound, Kernel};
pub(crate) use label::Label;
pub use label::ProgramId;
pub(crate) use mark::Mark;
pub use shape::Shape;
pub use target::{CpuOptions, FusionLimits, GpuMemory, Needs, Prepared, Target, Task};

pub use crate::fence::Event;
#[doc(hidden)]
pub use crate::frame::Occasion;
