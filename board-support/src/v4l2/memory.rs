//! The memory that a driver captures into.

use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::MmapRaw;
use planeflow::memory::{Allocator, Block, MemoryError, MemoryKind};

/// Drivers take only whole pages, and this is the largest that Linux has on Arm.
const PAGE: usize = 64 << 10;
/// What our buffers start out full of. A row that still begins so was never written.
pub(super) const UNWRITTEN: [u8; 16] = *b"\xA5never\x5A\xC3written\x3C";

/// One of our buffers.
pub(super) struct Lent {
    allocator: Arc<dyn Allocator>,
    block: Block,
    /// The bytes before its first page.
    skipped: usize,
    bytes: usize,
}

impl Lent {
    pub(super) fn new(allocator: &Arc<dyn Allocator>, bytes: usize) -> Result<Self, MemoryError> {
        let bytes = bytes.next_multiple_of(PAGE);
        let block = allocator.allocate(bytes + PAGE)?;
        // Managed memory is handed over by its first byte, and starts on a page anyway.
        let may_skip = allocator.describe().kind != MemoryKind::Managed;
        let skipped = block.host().filter(|_| may_skip).map_or(0, |start| start.align_offset(PAGE));
        let this = Self { allocator: allocator.clone(), block, skipped, bytes };
        if let Some(start) = this.part().host() {
            // SAFETY: the bytes are ours alone, and are a whole number of patterns.
            unsafe { std::slice::from_raw_parts_mut(start.as_ptr().cast(), bytes / UNWRITTEN.len()) }.fill(UNWRITTEN);
        }
        Ok(this)
    }

    fn part(&self) -> Block {
        // SAFETY: the block has a page more than it was asked for.
        let host = self.block.host().map(|start| unsafe { start.add(self.skipped) });
        Block::new(host, self.block.device().map(|start| start + self.skipped as u64), self.bytes)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        // SAFETY: it came from this allocator, and the driver has stopped.
        unsafe { self.allocator.free(std::mem::replace(&mut self.block, Block::new(None, None, 0))) };
    }
}

pub(super) enum Memory {
    Driver(MmapRaw),
    Ours(Lent),
}

impl Memory {
    pub(super) fn block(&self) -> (Block, MemoryKind) {
        match self {
            Self::Driver(map) => (Block::new(NonNull::new(map.as_mut_ptr()), None, map.len()), MemoryKind::Host),
            Self::Ours(lent) => (lent.part(), lent.allocator.describe().kind),
        }
    }

    /// Its address and its length, which the driver is told each time if it is ours.
    pub(super) fn place(&self) -> Option<(u64, u32)> {
        let Self::Ours(lent) = self else { return None };
        Some((lent.part().host()?.as_ptr().expose_provenance() as u64, lent.bytes as u32))
    }
}
