//! A user's allocator, budgets and pools.

use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use planeflow::memory::{
    Allocator, AllocatorInfo, Block, Budget, HostAllocator, Ledger, MemoryError, MemoryKind, Statistics,
};
use planeflow::surface::{Format, Pool, Surface};
use planeflow::{Rect, Size, WaitError};
use planeflow_tests::{TIMEOUT, packed, samples_of};

#[derive(Default)]
struct Boxes {
    ledger: Ledger,
    events: Arc<Mutex<Vec<&'static str>>>,
}

// SAFETY: each block is a zeroed box of its own.
unsafe impl Allocator for Boxes {
    fn allocate(&self, bytes: usize) -> Result<Block, MemoryError> {
        let block = Block::new(Some(NonNull::from(Box::leak(vec![0u8; bytes].into_boxed_slice())).cast()), None, bytes);
        self.ledger.allocated(&block);
        self.events.lock().unwrap().push("allocate");
        Ok(block)
    }

    unsafe fn free(&self, block: Block) {
        self.ledger.freed(&block);
        self.events.lock().unwrap().push("free");
        // SAFETY: `allocate` leaked this box.
        drop(unsafe { Box::from_raw(NonNull::slice_from_raw_parts(block.host().unwrap(), block.bytes()).as_ptr()) });
    }

    fn describe(&self) -> AllocatorInfo {
        AllocatorInfo::new("boxes", MemoryKind::Host)
    }

    fn statistics(&self) -> Statistics {
        self.ledger.statistics()
    }
}

impl Drop for Boxes {
    fn drop(&mut self) {
        self.events.lock().unwrap().push("drop");
    }
}

#[test]
fn a_users_allocator_outlives_its_allocations() {
    let allocator = Arc::new(Boxes::default());
    let events = allocator.events.clone();
    let whole = Surface::allocate(allocator.clone(), packed(Format::Gray8, 4, 3)).unwrap();
    let view = whole.view(Rect::new(0, 0, Size::new(2, 1))).unwrap();
    assert_eq!(allocator.statistics().in_use, 12);
    drop((allocator, whole));
    assert_eq!((samples_of(&view), events.lock().unwrap().clone()), (vec![0, 0], vec!["allocate"]));
    drop(view);
    assert_eq!(*events.lock().unwrap(), ["allocate", "free", "drop"]);
}

#[test]
fn a_budget_refuses_the_byte_past_it_until_one_is_freed() {
    let budget = Arc::new(Budget::new(Arc::new(HostAllocator::default()), 100));
    let allocate = |bytes| Surface::allocate(budget.clone(), packed(Format::Gray8, bytes, 1));
    let (first, _second) = (allocate(60).unwrap(), allocate(40).unwrap());
    assert_eq!(allocate(1).err(), Some(MemoryError::OverBudget { bytes: 1, in_use: 100, limit: 100 }));
    drop(first);
    let _third = allocate(1).unwrap();
    let Statistics { limit, in_use, peak, total, largest, count, .. } = budget.statistics();
    assert_eq!((limit, in_use, peak, total, largest, count), (Some(100), 41, 100, 101, 60, 3));
}

#[test]
fn a_pool_that_does_not_fit_frees_what_it_took() {
    let budget = Arc::new(Budget::new(Arc::new(HostAllocator::default()), 100));
    assert!(Pool::new(budget.clone(), &packed(Format::Gray8, 40, 1), 3).is_err());
    assert_eq!(budget.statistics().in_use, 0);
}

#[test]
fn a_pool_lends_a_surface_again_once_its_last_clone_is_dropped() {
    let (allocator, moment) = (Arc::new(HostAllocator::default()), Duration::from_millis(10));
    let pool = Pool::new(allocator.clone(), &packed(Format::Gray8, 1, 1), 2).unwrap();
    let (first, _second) = (pool.acquire(TIMEOUT).unwrap(), pool.acquire(TIMEOUT).unwrap());
    first.write(TIMEOUT).unwrap()[0] = 7;
    let clone = first.clone();
    drop(first);
    assert_eq!(pool.acquire(moment).err(), Some(WaitError::TimedOut(moment)));
    std::thread::spawn(move || drop(clone));
    assert_eq!(samples_of(&pool.acquire(TIMEOUT).unwrap()), [7]);
    assert_eq!(allocator.statistics().count, 2);
}
