use std::sync::Arc;

use super::{Heard, Profiler};

/// Travels with a frame, and tells the profiler when its sink lets go of it.
pub(crate) struct Receipt {
    profiler: Option<Arc<Profiler>>,
    frame: u64,
    sink: usize,
    pulled: Option<u64>,
}

impl Receipt {
    pub(crate) fn new(profiler: Option<&Arc<Profiler>>, frame: u64, sink: usize) -> Self {
        Self { profiler: profiler.cloned(), frame, sink, pulled: None }
    }

    /// The profiler's number for the frame.
    pub(crate) fn number(&self) -> u64 {
        self.frame
    }

    /// The sink's gate was shut.
    pub(crate) fn skip(mut self) {
        if let Some(profiler) = self.profiler.take() {
            profiler.release(self.frame, self.sink, Heard::Skipped, None);
        }
    }

    pub(crate) fn mark_pulled(&mut self) {
        self.pulled = self.profiler.as_ref().map(|profiler| profiler.now());
    }
}

/// A frame ends once, so a clone's receipt reports nothing.
impl Clone for Receipt {
    fn clone(&self) -> Self {
        Self::new(None, self.frame, self.sink)
    }
}

impl std::fmt::Debug for Receipt {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Receipt").finish_non_exhaustive()
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        if let Some(profiler) = &self.profiler {
            let heard = if self.pulled.is_some() { Heard::Released } else { Heard::Dropped };
            profiler.release(self.frame, self.sink, heard, self.pulled.map(|pulled| [pulled, profiler.now()]));
        }
    }
}
