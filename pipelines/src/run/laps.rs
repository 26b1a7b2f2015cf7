//! A file that starts again when it ends.

use std::time::Duration;

use planeflow::Stamp;

use crate::file::Source;

pub(super) struct Laps {
    pub(super) source: Source,
    last: Option<Stamp>,
    /// What this lap's sequence numbers and times are raised by, once it has had a frame.
    offsets: Option<(u64, Duration)>,
}

impl Laps {
    pub(super) fn new(source: &Source) -> Self {
        Self { source: source.clone(), last: None, offsets: None }
    }

    /// False if the lap that has ended had no frame.
    pub(super) fn begin(&mut self) -> bool {
        self.offsets.take().is_some()
    }

    /// `stamp`, as it goes on from the laps before at `rate`.
    pub(super) fn follow(&mut self, mut stamp: Stamp, [frames, seconds]: [u32; 2]) -> Stamp {
        let period = Duration::from_secs(seconds.into()) / frames.max(1);
        let after = |last: Stamp| {
            let is_behind = stamp.timestamp <= last.timestamp;
            let time = if is_behind { last.timestamp + period - stamp.timestamp } else { Duration::ZERO };
            ((last.sequence + 1).saturating_sub(stamp.sequence), time)
        };
        let (count, time) = *self.offsets.get_or_insert(self.last.map(after).unwrap_or_default());
        stamp.sequence += count;
        stamp.timestamp += time;
        *self.last.insert(stamp)
    }
}
