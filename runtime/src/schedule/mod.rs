//! Which frames start, wait or are dropped. It has no threads and no clock, so a session and a simulation share it.

mod back_off;
mod batching;
mod counts;
mod error;
mod event;
mod queue;
mod scheduler;
mod stamps;

pub use back_off::BackOff;
pub(crate) use batching::{Batching, Gathered};
pub use counts::{BadStamps, Counts, DropCause, SourceCounts};
pub use error::SessionError;
pub use event::{Observer, SessionEvent};
pub(crate) use scheduler::{Admitted, Flow, Scheduler};
