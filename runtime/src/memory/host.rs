use std::alloc::{self, Layout};
use std::ptr::NonNull;

use super::{Allocator, AllocatorInfo, Block, Ledger, MemoryError, MemoryKind, Statistics, check_physical};

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// Ordinary memory from the global allocator.
#[derive(Debug, Default)]
pub struct HostAllocator {
    ledger: Ledger,
}

fn layout(bytes: usize) -> Option<Layout> {
    // A grey 1080p frame falls just short of a huge page, and is worth padding to one.
    let bytes = if bytes >= HUGE_PAGE / 8 * 7 { bytes.max(HUGE_PAGE) } else { bytes.max(1) };
    Layout::from_size_align(bytes, if bytes >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE }).ok()
}

// SAFETY: blocks come from the global allocator, and are zeroed here.
unsafe impl Allocator for HostAllocator {
    fn allocate(&self, bytes: usize) -> Result<Block, MemoryError> {
        check_physical(bytes)?;
        // SAFETY: the layout is never empty.
        let start = layout(bytes).and_then(|layout| NonNull::new(unsafe { alloc::alloc(layout) }));
        let start = start.ok_or_else(|| MemoryError::Exhausted {
            bytes,
            kind: MemoryKind::Host,
            reason: "the system is out of memory".into(),
        })?;
        #[cfg(target_os = "linux")]
        if let Some(bytes) = layout(bytes).map(|layout| layout.size()).filter(|&bytes| bytes >= HUGE_PAGE) {
            // A frame spans thousands of small pages, more than the TLB holds. The advice may be ignored.
            // SAFETY: the range is ours and starts on a page.
            unsafe { libc::madvise(start.as_ptr().cast(), bytes, libc::MADV_HUGEPAGE) };
        }
        // Writing, unlike `alloc_zeroed`, takes the page faults now and not during the first frames.
        // SAFETY: the range was just allocated.
        unsafe { start.write_bytes(0, bytes) };
        let block = Block::new(Some(start), None, bytes);
        self.ledger.allocated(&block);
        Ok(block)
    }

    unsafe fn free(&self, block: Block) {
        self.ledger.freed(&block);
        if let (Some(start), Some(layout)) = (block.host(), layout(block.bytes())) {
            // SAFETY: `allocate` made this block with the same layout.
            unsafe { alloc::dealloc(start.as_ptr(), layout) };
        }
    }

    fn describe(&self) -> AllocatorInfo {
        AllocatorInfo::new("host", MemoryKind::Host)
    }

    fn statistics(&self) -> Statistics {
        self.ledger.statistics()
    }
}
