//! How a sink is getting on that passes its frames on in its own time.

use std::sync::{Arc, Mutex, PoisonError};

/// What has become of the messages of an MQTT sink, or of the clips of a sink that cuts them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// The sink's name.
    pub sink: String,
    /// What `sent` counts: "event", "list" or "clip".
    pub unit: &'static str,
    /// False while a broker is away.
    pub is_up: bool,
    /// Those that the broker has confirmed, or that are whole on the disk.
    pub sent: u64,
    /// Those that are queued.
    pub waiting: u64,
    /// Those that were given up. Of clips, it counts the frames that they lack.
    pub lost: u64,
}

/// A sink's own [`Delivery`], which other threads look at.
#[derive(Clone, Default)]
pub(crate) struct Progress(Arc<Mutex<Delivery>>);

impl Progress {
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Delivery) -> T) -> T {
        change(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn of(&self, sink: &str) -> Delivery {
        Delivery { sink: sink.into(), ..self.change(|delivery| delivery.clone()) }
    }

    /// Counts a loss. Returns all so far if that is worth a warning: at the first, and whenever they have grown tenfold.
    pub(super) fn lose(&self, count: u64) -> Option<u64> {
        self.change(|Delivery { lost, .. }| {
            let before = std::mem::replace(lost, *lost + count);
            (before.checked_ilog10() != lost.checked_ilog10()).then_some(*lost)
        })
    }
}
