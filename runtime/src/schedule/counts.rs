//! What has become of a session's frames.

use std::fmt;
use std::time::Duration;

use crate::plan::Place;

/// Why a frame was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DropCause {
    /// Its sequence number was skipped, so it never reached the session.
    Lost,
    Replaced,
    QueueFull,
    BranchBusy,
    Unmatched,
    PartnerEnded,
    Stopped,
}

impl fmt::Display for DropCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Lost => "the source skipped its sequence number",
            Self::Replaced => "a newer frame took its place",
            Self::QueueFull => "the queue was full",
            Self::BranchBusy => "the branch was still busy",
            Self::Unmatched => "no partner was within the tolerance",
            Self::PartnerEnded => "its partner had ended",
            Self::Stopped => "the run was stopped",
        })
    }
}

/// Stamps that should be on the monotonic clock, and cannot be. Such a frame's latency counts from its push.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadStamps {
    /// They were zero.
    pub zero: u64,
    /// They were before the one before.
    pub backward: u64,
    /// They were well in the future, or more than five seconds old.
    pub off_clock: u64,
    /// How far the last of those was from the clock.
    pub offset: Duration,
}

/// One source's frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceCounts {
    /// Those that were pushed, and those whose sequence numbers were skipped.
    pub captured: u64,
    /// Those whose steps were submitted.
    pub started: u64,
    /// By kind.
    pub bad_stamps: BadStamps,
    /// The nearest that one of its unmatched frames came to a partner.
    pub nearest_miss: Option<Duration>,
    /// Those that came in memory which the plan did not expect, and were copied before their first step.
    pub copied: u64,
}

/// A session's frames so far. The lists are in the plan's order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// For each source.
    pub sources: Vec<SourceCounts>,
    /// For each sink, the frames that were pulled.
    pub pulled: Vec<u64>,
    /// For each sink, the frames that were not of its rate, or found its gate shut. They are not drops.
    pub skipped: Vec<u64>,
    /// At a source or a sink, for a cause.
    pub drops: Vec<(Place, DropCause, u64)>,
}

impl Counts {
    /// The frames that were dropped at `edge`, for any cause.
    pub fn dropped(&self, edge: Place) -> u64 {
        self.drops.iter().filter(|(place, ..)| *place == edge).fold(0, |all, (.., count)| all.saturating_add(*count))
    }

    /// The frames that were dropped at `edge` for `cause`.
    pub fn dropped_for(&self, edge: Place, cause: DropCause) -> u64 {
        self.drops.iter().find(|known| (known.0, known.1) == (edge, cause)).map_or(0, |known| known.2)
    }

    pub(crate) fn drop_frames(&mut self, edge: Place, cause: DropCause, count: u64) {
        match self.drops.iter_mut().find(|known| (known.0, known.1) == (edge, cause)) {
            Some((.., total)) => *total = total.saturating_add(count),
            None => self.drops.extend((count > 0).then_some((edge, cause, count))),
        }
    }
}
