//! The memory behind surfaces, and the record of who is using it.

use std::any::Any;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::Fence;
use crate::memory::{Allocator, Block, MemoryKind};
use crate::sync::{AtomicUsize, Deadline, Mutex, MutexGuard, PATIENCE, Signal, lock, yield_now};

/// What keeps a block alive.
pub(crate) enum Owner {
    Allocator(Arc<dyn Allocator>),
    /// A caller's value, which frees the memory when dropped.
    Caller(#[expect(dead_code)] Box<dyn Any + Send>),
}

/// The accesses that a new one must be ordered after.
#[derive(Default)]
pub(crate) struct Hazards {
    pub(crate) writer: Option<Fence>,
    /// Since the last write. Streams are in order, so the last fence of each is enough.
    pub(crate) readers: Vec<Fence>,
    pub(crate) host_readers: usize,
    pub(crate) host_writer: bool,
    /// Accesses of a batch that is being submitted, and has yet to record its fence.
    claims: usize,
}

impl Hazards {
    pub(crate) fn host_blocks(&self, writes: bool) -> bool {
        self.host_writer || writes && self.host_readers > 0
    }

    /// The fences that come before a read or a write.
    pub(crate) fn before(&self, writes: bool) -> impl Iterator<Item = &Fence> {
        self.writer.iter().chain(self.readers.iter().filter(move |_| writes))
    }

    /// Keeps the host out until the access is recorded or unclaimed. False if the host is already in the way.
    pub(crate) fn claim(&mut self, writes: bool) -> bool {
        let is_free = !self.host_blocks(writes);
        self.claims += usize::from(is_free);
        is_free
    }

    pub(crate) fn unclaim(&mut self) {
        self.claims -= 1;
    }

    pub(crate) fn record(&mut self, writes: bool, fence: &Fence) {
        self.unclaim();
        if writes {
            self.readers.clear();
            self.writer = Some(fence.clone());
        } else {
            self.readers.retain(|reader| reader.stream() != fence.stream() && !reader.is_known_passed());
            self.readers.push(fence.clone());
        }
    }
}

pub(crate) struct Buffer {
    pub(crate) block: Block,
    pub(crate) kind: MemoryKind,
    owner: Mutex<Option<Owner>>,
    hazards: Mutex<Hazards>,
    /// Counts [`Handle`]s. The `Arc`'s own count falls too late to be told to a waiting pool.
    handles: AtomicUsize,
    /// Notified when only the pool's handle is left.
    returned: Option<Arc<Signal>>,
}

impl Buffer {
    pub(crate) fn hazards(&self) -> MutexGuard<'_, Hazards> {
        lock(&self.hazards)
    }

    /// The hazards, at a moment when no batch is half submitted.
    pub(crate) fn unclaimed(&self) -> MutexGuard<'_, Hazards> {
        loop {
            let hazards = self.hazards();
            if hazards.claims == 0 {
                return hazards;
            }
            drop(hazards);
            yield_now();
        }
    }

    /// Waits until no submitted work is before a read or a write, and keeps it so while the guard lives.
    pub(crate) fn settled(&self, writes: bool, deadline: Deadline) -> Option<MutexGuard<'_, Hazards>> {
        loop {
            let hazards = self.unclaimed();
            let Some(pending) = hazards.before(writes).find(|fence| !fence.is_known_passed()).cloned() else {
                return Some(hazards);
            };
            drop(hazards);
            if !pending.settle(deadline) {
                return None;
            }
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let owner = lock(&self.owner).take();
        // The GPU may still be working on commands whose surfaces the stream has let go.
        if self.settled(true, Deadline::after(PATIENCE)).is_none() {
            log::error!("an engine still uses a dropped surface after {PATIENCE:?}; its memory is not freed");
            std::mem::forget(owner);
        } else if let Some(Owner::Allocator(allocator)) = owner {
            // SAFETY: the block came from this allocator, and no handle or engine uses it any more.
            unsafe { allocator.free(std::mem::replace(&mut self.block, Block::new(None, None, 0))) };
        }
    }
}

/// A counted reference to a [`Buffer`].
pub(crate) struct Handle(Arc<Buffer>);

impl Handle {
    pub(crate) fn new(block: Block, kind: MemoryKind, owner: Owner, returned: Option<Arc<Signal>>) -> Self {
        // Room for a reader on each stream of a session, so that recording one does not allocate.
        let hazards = Mutex::new(Hazards { readers: Vec::with_capacity(4), ..Hazards::default() });
        let (owner, handles) = (Mutex::new(Some(owner)), AtomicUsize::new(1));
        Self(Arc::new(Buffer { block, kind, owner, hazards, handles, returned }))
    }

    pub(crate) fn is_only(&self) -> bool {
        self.handles.load(Ordering::Acquire) == 1
    }

    pub(crate) fn same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Deref for Handle {
    type Target = Buffer;

    fn deref(&self) -> &Buffer {
        &self.0
    }
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        self.handles.fetch_add(1, Ordering::AcqRel);
        Self(self.0.clone())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let (2, Some(returned)) = (self.handles.fetch_sub(1, Ordering::AcqRel), &self.returned) {
            returned.notify();
        }
    }
}
