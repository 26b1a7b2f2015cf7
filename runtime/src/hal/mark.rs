//! Points in a stream that are timed.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::{CommandError, Engine, Queue};
use crate::Failure;
use crate::fence::Event;

/// A point in a stream whose time can be read once the stream has passed it.
pub(crate) enum Mark {
    Host(OnceLock<Instant>),
    Device(Box<dyn Event>),
}

impl Mark {
    pub(crate) fn new(engine: &Engine) -> Result<Arc<Self>, CommandError> {
        Ok(Arc::new(engine.backend().new_event(true)?.map_or(Self::Host(OnceLock::new()), Self::Device)))
    }

    pub(crate) fn set(&self, queue: &mut dyn Queue) -> Result<(), Failure> {
        match self {
            Self::Host(time) => _ = time.set(Instant::now()),
            Self::Device(event) => queue.mark(Some(&**event))?,
        }
        Ok(())
    }

    pub(crate) fn since(&self, earlier: &Self) -> Result<Duration, Failure> {
        let elapsed = match (self, earlier) {
            (Self::Device(end), Self::Device(start)) => {
                end.since(&**start)?.map(|time| Duration::from_nanos(time.max(0) as u64))
            }
            (Self::Host(end), Self::Host(start)) => end.get().zip(start.get()).map(|(end, start)| *end - *start),
            _ => None,
        };
        elapsed.ok_or_else(|| Failure::new("the timer never started"))
    }
}
