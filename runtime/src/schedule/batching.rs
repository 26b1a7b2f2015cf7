//! When a batch is complete. Times are nanoseconds on any clock.

/// How a batch stands.
pub(crate) enum Gathered {
    /// It lacks frames. Once it has one, it waits until that time at the latest.
    Waiting(Option<u64>),
    Complete,
    /// Every slot has ended.
    Ended,
}

pub(crate) struct Batching {
    patience: u64,
    due: Option<u64>,
}

impl Batching {
    /// A batch waits for its late slots for `patience` after its first frame.
    pub(crate) fn new(patience: u64) -> Self {
        Self { patience, due: None }
    }

    /// Judges a batch that has `frames`, and `open` slots that may still get one. After `Complete`, the next begins.
    pub(crate) fn judge(&mut self, now: u64, frames: usize, open: usize) -> Gathered {
        if frames == 0 {
            return if open == 0 { Gathered::Ended } else { Gathered::Waiting(None) };
        }
        let due = *self.due.get_or_insert(now.saturating_add(self.patience));
        if open > 0 && now < due {
            return Gathered::Waiting(Some(due));
        }
        self.due = None;
        Gathered::Complete
    }
}
