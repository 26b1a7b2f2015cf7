//! What all engines have in common. Nothing here knows one of them.

mod backend;
mod command;
mod engine;
mod error;
mod figures;
mod kernel;
mod label;
mod mark;
mod shape;

pub(crate) use backend::{Backend, Code, Executed, FusionLimits, Queue, spawn};
pub(crate) use command::Action;
pub use command::{Command, CommandError};
pub use engine::Engine;
pub use error::EngineError;
pub use figures::{Limiter, Occupancy, Timing};
pub(crate) use kernel::Bound;
pub use kernel::Kernel;
pub(crate) use label::Label;
pub use label::ProgramId;
pub(crate) use mark::Mark;
pub use shape::Shape;
