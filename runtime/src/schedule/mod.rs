//! Which frames start, wait or are dropped. It has no threads and no clock, so a session and a simulation share it.

mod counts;
mod error;
mod scheduler;
mod stamps;

pub use counts::{BadStamps, Counts, DropCause, SourceCounts};
pub use error::SessionError;
pub(crate) use scheduler::{Admitted, Scheduler};
