use std::sync::Arc;
use std::time::Duration;

use super::{Layout, Surface};
use crate::WaitError;
use crate::memory::{Allocator, MemoryError};
use crate::sync::{Deadline, Mutex, Signal, lock};

/// A fixed set of like surfaces, lent again and again without allocating.
///
/// A surface is back when its last clone is dropped and the work on it has ended. It keeps its old contents.
pub struct Pool {
    surfaces: Vec<Surface>,
    /// Lending in turn gives each surface's work the longest time to end.
    next: Mutex<usize>,
    returned: Arc<Signal>,
}

impl Pool {
    /// Allocates all `count` surfaces now.
    pub fn new(allocator: Arc<dyn Allocator>, layout: &Layout, count: usize) -> Result<Self, MemoryError> {
        Self::notifying(allocator, layout, count, Arc::default())
    }

    /// A pool that notifies `returned` whenever a surface comes back.
    pub(crate) fn notifying(
        allocator: Arc<dyn Allocator>,
        layout: &Layout,
        count: usize,
        returned: Arc<Signal>,
    ) -> Result<Self, MemoryError> {
        let surface = |_| Surface::pooled(allocator.clone(), layout.clone(), Some(returned.clone()));
        Ok(Self { surfaces: (0..count).map(surface).collect::<Result<_, _>>()?, next: Mutex::new(0), returned })
    }

    /// Lends a surface, waiting for one to come back if all are out.
    pub fn acquire(&self, timeout: Duration) -> Result<Surface, WaitError> {
        let deadline = Deadline::after(timeout);
        let surface = self.returned.wait_for(deadline, || self.take());
        let settled = surface.filter(|surface| surface.buffer.settled(true, deadline).is_some());
        settled.ok_or(WaitError::TimedOut(timeout))
    }

    /// A surface that nobody holds. An engine may still be working on it, and streams will order after that.
    pub(crate) fn take(&self) -> Option<Surface> {
        let mut next = lock(&self.next);
        let count = self.surfaces.len();
        let index =
            (*next..*next + count).map(|index| index % count).find(|&index| self.surfaces[index].buffer.is_only())?;
        *next = index + 1;
        Some(self.surfaces[index].clone())
    }

    /// Adds a surface. Once there are `most`, it replaces the oldest, which stays valid for whoever holds it.
    pub(crate) fn make_room(&mut self, allocator: Arc<dyn Allocator>, most: usize) -> Result<(), MemoryError> {
        let surface = Surface::pooled(allocator, self.surfaces[0].layout().clone(), Some(self.returned.clone()))?;
        if self.surfaces.len() >= most {
            self.surfaces.remove(0);
        }
        self.surfaces.push(surface);
        Ok(())
    }

    /// Has the first free surface lent next.
    pub(crate) fn start_over(&self) {
        *lock(&self.next) = 0;
    }

    pub(crate) fn has_free(&self) -> bool {
        self.surfaces.iter().any(|surface| surface.buffer.is_only())
    }

    pub(crate) fn surfaces(&self) -> &[Surface] {
        &self.surfaces
    }
}
