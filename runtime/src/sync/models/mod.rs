//! Loom runs each model in every order of its threads. No wait times out in a model, so a lost wake-up is a deadlock.

mod fence;
mod launch;
mod pool;

use std::sync::Arc;
use std::time::Duration;

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicBool, Ordering};

use crate::fence::Event;
use crate::{Failure, Fence};

const FOREVER: Duration = Duration::MAX;

/// For three threads, whose orders are too many to try in full.
fn model_with_few_preemptions(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(model);
}

/// Stands for a surface's bytes. Loom fails two accesses of which neither happens before the other.
#[derive(Clone, Default)]
struct Pixels(Arc<UnsafeCell<u32>>);

impl Pixels {
    fn get(&self) -> u32 {
        // SAFETY: loom panics before a racing access.
        self.0.with(|value| unsafe { *value })
    }

    fn increment(&self) {
        // SAFETY: as in `get`.
        self.0.with_mut(|value| unsafe { *value += 1 });
    }
}

/// An engine's event, which the model marks.
#[derive(Clone, Default)]
struct Marker {
    is_marked: Arc<AtomicBool>,
    fault: Option<Failure>,
}

impl Marker {
    fn fence(&self, stream: u64) -> Fence {
        Fence::new(stream, Some(Box::new(self.clone())))
    }

    fn mark(&self) {
        self.is_marked.store(true, Ordering::Release);
    }
}

impl Event for Marker {
    fn has_passed(&self) -> Result<bool, Failure> {
        if self.is_marked.load(Ordering::Acquire) { self.fault.clone().map_or(Ok(true), Err) } else { Ok(false) }
    }

    fn since(&self, _: &dyn Event) -> Result<Option<i64>, Failure> {
        Ok(None)
    }
}
