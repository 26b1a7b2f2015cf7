//! What a simulation found.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use crate::Counts;
use crate::profile::Profile;

/// What became of captured frames. Each is counted once, however many sinks it goes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// The sum of the others.
    pub captured: u64,
    /// A sink took it, and none found it failed.
    pub delivered: u64,
    /// It reached no sink, though one wanted it.
    pub dropped: u64,
    /// It was of no sink's rate, or every gate was shut.
    pub skipped: u64,
    /// A sink found it failed.
    pub failed: u64,
    /// It was waiting, running or held by a sink when the time was up.
    pub in_flight: u64,
}

/// Something that a live run would log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Event {
    pub at: Duration,
    pub text: String,
}

impl Event {
    pub(super) fn new(at: u64, text: String) -> Self {
        Self { at: Duration::from_nanos(at), text }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at {:.3} s, {}", self.at.as_secs_f64(), self.text)
    }
}

/// How things stood when the time was up. The lists are in the plan's order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// As a session's, with [`Profile::simulation`].
    pub profile: Profile,
    /// As a session's, with the losses that it had yet to notice.
    pub counts: Counts,
    /// For each source.
    pub sources: Vec<Tally>,
    /// For each sink, the longest time without a frame after its first, or the whole run if it got none.
    pub worst_gaps: Vec<Duration>,
    /// In order of time.
    pub events: Vec<Event>,
    /// The loss of a camera that is not reconnected, which ends the run early.
    pub stopped_by: Option<Event>,
    /// How long the frames that had started then took to drain, as they do after an interrupt.
    pub shutdown: Duration,
}

impl Outcome {
    /// Of all sources.
    pub fn total(&self) -> Tally {
        self.sources.iter().fold(Tally::default(), |all, one| Tally {
            captured: all.captured + one.captured,
            delivered: all.delivered + one.delivered,
            dropped: all.dropped + one.dropped,
            skipped: all.skipped + one.skipped,
            failed: all.failed + one.failed,
            in_flight: all.in_flight + one.in_flight,
        })
    }
}
