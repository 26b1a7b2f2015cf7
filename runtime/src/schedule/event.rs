//! What a session tells of its frames, as it happens.

use std::sync::Arc;

use super::DropCause;
use crate::Stamp;

/// Sources and sinks go by their places in the plan. An `arrival` counts a source's pushed frames from 0, and each is
/// either `Taken` or `Dropped`, once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SessionEvent {
    /// A frame was pushed.
    Arrived { source: usize, arrival: u64, stamp: Stamp },
    /// It left its queue without starting.
    Dropped { source: usize, arrival: u64, cause: DropCause },
    /// It left its queue to start. Its partners are taken too before `Started`.
    Taken { source: usize, arrival: u64 },
    /// The frames that were just taken run, with the parameters of that generation.
    Started { generation: u64 },
    /// A started frame will not come out of this sink.
    Missed { sink: usize, cause: DropCause },
    /// A started frame is not of this sink's rate.
    Skipped { sink: usize },
    /// Frames that start from now on have the parameters of that generation.
    Updated { generation: u64 },
}

/// Hears a session's events, in order. It is called with the session locked, so it must be quick and not call that.
pub type Observer = Arc<dyn Fn(SessionEvent) + Send + Sync>;
