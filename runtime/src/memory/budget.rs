use std::sync::{Arc, Mutex};

use super::{Allocator, AllocatorInfo, Block, Ledger, MemoryError, Statistics};
use crate::sync::lock;

/// An allocator that refuses requests which would take more than a limit from another.
pub struct Budget {
    inner: Arc<dyn Allocator>,
    limit: usize,
    /// Locked from the check to the booking, so that two threads cannot both take the last bytes.
    ledger: Mutex<Ledger>,
}

impl Budget {
    /// Lets at most `limit` bytes of `inner`'s be in use through this allocator.
    pub fn new(inner: Arc<dyn Allocator>, limit: usize) -> Self {
        Self { inner, limit, ledger: Mutex::default() }
    }
}

// SAFETY: blocks pass through unchanged.
unsafe impl Allocator for Budget {
    fn allocate(&self, bytes: usize) -> Result<Block, MemoryError> {
        let ledger = lock(&self.ledger);
        let in_use = ledger.statistics().in_use;
        if bytes > self.limit.saturating_sub(in_use) {
            return Err(MemoryError::OverBudget { bytes, in_use, limit: self.limit });
        }
        self.inner.allocate(bytes).inspect(|block| ledger.allocated(block))
    }

    unsafe fn free(&self, block: Block) {
        lock(&self.ledger).freed(&block);
        // SAFETY: the block came from `inner`.
        unsafe { self.inner.free(block) };
    }

    fn describe(&self) -> AllocatorInfo {
        self.inner.describe()
    }

    fn statistics(&self) -> Statistics {
        Statistics { limit: Some(self.limit), ..lock(&self.ledger).statistics() }
    }
}
