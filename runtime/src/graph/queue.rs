/// What happens to a frame that meets a full queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// It waits, and so does all that is before it. Nothing is lost.
    #[default]
    Block,
    /// The oldest frame in the queue is dropped.
    KeepLatest,
    /// It is dropped.
    DropNewest,
}

/// The queue after a source, or before a sink. Between stages there are only pools, which block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Queue {
    /// Block by default.
    pub policy: Policy,
    /// From 1 to 64. By default the frames in flight; when keeping the latest, 1 at a source and 2 at a sink.
    pub depth: Option<usize>,
}

impl Queue {
    /// Of the default depth.
    pub fn new(policy: Policy) -> Self {
        Self { policy, depth: None }
    }

    pub(crate) fn is_lossy(self) -> bool {
        self.policy != Policy::Block
    }
}

/// What a source's stamps are good for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stamping {
    /// Whether they are on this host's `CLOCK_MONOTONIC`, so that latency can be counted from them.
    pub is_monotonic: bool,
    /// Whether its sequence numbers skip frames that were not lost, as those of a slow stage's results do.
    pub may_skip: bool,
    /// Pairs its frames with other sources' by timestamp, within this much, and not by order.
    pub tolerance: Option<std::time::Duration>,
}
