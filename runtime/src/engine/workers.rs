//! Threads that share one kernel at a time. Unlike a general pool's, starting them allocates nothing.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use super::simd::Scratch;
use crate::Failure;
use crate::clock::now;
use crate::error::explanation;
use crate::hal::{EngineError, Executed, spawn};
use crate::sync::{Deadline, Signal, lock};

/// Called with a band's number, and its thread's scratch memory.
type BandFn<'a> = dyn Fn(usize, &mut Scratch) + Sync + 'a;

enum Order {
    Run(&'static BandFn<'static>),
    Stop,
}

#[derive(Default)]
struct Member {
    scratch: Mutex<Scratch>,
    order: Mutex<Option<Order>>,
    ordered: Signal,
}

struct Shared {
    /// Member 0 is whichever thread calls [`Workers::run`].
    members: Vec<Member>,
    running: AtomicUsize,
    finished: Signal,
    /// When the first band of this run started, and when the last ended.
    started: AtomicU64,
    ended: AtomicU64,
    panicked: AtomicBool,
}

impl Shared {
    fn run_band(&self, band: usize, work: &BandFn) {
        self.started.fetch_min(now(), Ordering::Relaxed);
        if catch_unwind(AssertUnwindSafe(|| work(band, &mut lock(&self.members[band].scratch)))).is_err() {
            self.panicked.store(true, Ordering::Release);
        }
        self.ended.fetch_max(now(), Ordering::Relaxed);
    }

    fn serve(&self, band: usize) {
        let member = &self.members[band];
        while let Some(Order::Run(work)) = member.ordered.wait_for(Deadline::never(), || lock(&member.order).take()) {
            self.run_band(band, work);
            if self.running.fetch_sub(1, Ordering::AcqRel) == 1 {
                self.finished.notify();
            }
        }
    }

    fn order(&self, band: usize, order: Order) {
        *lock(&self.members[band].order) = Some(order);
        self.members[band].ordered.notify();
    }
}

pub(super) struct Workers {
    shared: Arc<Shared>,
    /// Streams take turns.
    turn: Mutex<()>,
    helpers: Vec<JoinHandle<()>>,
}

impl Workers {
    pub(super) fn new(threads: usize) -> Result<Self, EngineError> {
        let shared = Arc::new(Shared {
            members: (0..threads).map(|_| Member::default()).collect(),
            running: AtomicUsize::new(0),
            finished: Signal::default(),
            started: AtomicU64::new(0),
            ended: AtomicU64::new(0),
            panicked: AtomicBool::new(false),
        });
        let mut workers = Self { shared, turn: Mutex::default(), helpers: Vec::new() };
        for band in 1..threads {
            let shared = workers.shared.clone();
            workers.helpers.push(spawn(format!("cpu-{band}"), move || shared.serve(band))?);
        }
        Ok(workers)
    }

    pub(super) fn threads(&self) -> usize {
        self.shared.members.len()
    }

    /// Gives every thread at least `bytes` of scratch memory.
    pub(super) fn reserve(&self, bytes: usize) {
        self.shared.members.iter().for_each(|member| lock(&member.scratch).reserve(bytes));
    }

    /// Runs `work` once for each of `bands`, at most one per thread, and returns when all are done.
    pub(super) fn run(&self, bands: usize, work: &BandFn) -> Result<Executed, Failure> {
        let shared = &self.shared;
        let _turn = lock(&self.turn);
        assert!((1..=self.threads()).contains(&bands));
        // SAFETY: nothing below unwinds, and we return only after every helper has finished with `work`.
        let lasting = unsafe { std::mem::transmute::<&BandFn, &'static BandFn<'static>>(work) };
        shared.started.store(u64::MAX, Ordering::Relaxed);
        shared.running.store(bands - 1, Ordering::Release);
        (1..bands).for_each(|band| shared.order(band, Order::Run(lasting)));
        shared.run_band(0, work);
        shared.finished.wait_for(Deadline::never(), || (shared.running.load(Ordering::Acquire) == 0).then_some(()));
        if shared.panicked.swap(false, Ordering::AcqRel) {
            return Err(explanation!(
                Internal,
                "a CPU kernel panicked, which is a fault in planeflow",
                "please report it"
            )
            .into());
        }
        Ok(Executed {
            on_host: Some([&shared.started, &shared.ended].map(|time| time.load(Ordering::Relaxed))),
            modelled: None,
        })
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        for (band, helper) in (1..).zip(self.helpers.drain(..)) {
            self.shared.order(band, Order::Stop);
            // Helpers catch their panics, so there is no result to look at.
            let _ = helper.join();
        }
    }
}
