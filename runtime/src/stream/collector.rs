//! Reads a device's times back on a thread of its own, since that costs as much as submitting the work.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::clock::now;
use crate::fence::Event;
use crate::hal::{Queue, spawn};
use crate::record::{BatchRecord, Observer};
use crate::sync::{PATIENCE, lock};
use crate::{Engine, EngineError, Failure, Fence};

/// An older anchor is renewed: the two clocks drift apart, and the driver's intervals have only 24 bits.
const ANCHOR_LIFE_NS: u64 = 250_000_000;
/// An event on an idle stream that takes longer than this says too little about when it passed.
const ANCHOR_SLACK_NS: u64 = 200_000;
/// How far the times may lag behind the work before the stream reads them itself.
pub(crate) const MOST_UNREAD: usize = 64;
/// The thread polls, so that submitting never has to wake it. It rests longer while it finds nothing.
const RESTS: [Duration; 2] = [Duration::from_micros(200), Duration::from_millis(25)];

/// A batch, with an event before each program. Its fence's event ends the last, which saves marking another.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) record: BatchRecord,
    pub(super) events: Vec<Box<dyn Event>>,
    pub(super) fence: Option<Fence>,
}

/// Ties the device's clock to the host's, by an event whose time on both is known.
struct Reader {
    observer: Arc<dyn Observer>,
    idle_queue: Box<dyn Queue>,
    /// The one in use, and one to try next.
    anchors: [Box<dyn Event>; 2],
    anchor_time: u64,
    renewed: u64,
    last_ended: u64,
}

impl Reader {
    /// Keeps the old anchor if the new one takes longer than `slack`.
    fn renew(&mut self, slack: u64) -> Result<(), Failure> {
        self.renewed = now();
        self.idle_queue.mark(Some(&*self.anchors[1]))?;
        let issued = now();
        while now() - issued < slack {
            if self.anchors[1].has_passed()? {
                self.anchor_time = issued.midpoint(now());
                self.anchors.swap(0, 1);
                break;
            }
        }
        Ok(())
    }

    /// Gives the batch's programs the device's times. False while it is running.
    fn resolve(&mut self, Batch { record, events, fence }: &mut Batch) -> Result<bool, Failure> {
        if record.has_failed || record.programs.is_empty() {
            return Ok(true);
        } else if now() > self.renewed + ANCHOR_LIFE_NS {
            self.renew(ANCHOR_SLACK_NS)?;
        }
        // Asking whether an event has passed costs more than reading it, which says so too.
        let mut end = fence.as_ref().and_then(Fence::event).ok_or_else(|| Failure::new("a batch has no end"))?;
        for (program, start) in record.programs.iter_mut().zip(&*events).rev() {
            let Some(execution) = end.since(&**start)? else { return Ok(false) };
            (program.execution, end) = (execution.max(0) as u64, &**start);
        }
        let Some(offset) = events[0].since(&*self.anchors[0])? else { return Ok(false) };
        record.ended = self.anchor_time.saturating_add_signed(offset).max(record.ticket.submitted);
        for program in &mut record.programs {
            program.span = [record.ended, record.ended + program.execution];
            record.ended = program.span[1];
        }
        Ok(true)
    }
}

struct Shared {
    reader: Mutex<Reader>,
    /// Those with the device, the oldest first, and those that can be used again.
    batches: Mutex<[VecDeque<Batch>; 2]>,
    is_closing: AtomicBool,
}

impl Shared {
    /// Reports the batches that have ended, and returns whether there were any at all.
    fn collect(&self) -> bool {
        let (mut reader, mut found) = (lock(&self.reader), false);
        let oldest = || lock(&self.batches)[0].pop_front();
        while let Some(mut batch) = oldest() {
            found = true;
            match reader.resolve(&mut batch) {
                Ok(false) => {
                    lock(&self.batches)[0].push_front(batch);
                    break;
                }
                resolved => batch.record.has_failed |= resolved.is_err(),
            }
            batch.record.follow(&mut reader.last_ended);
            reader.observer.observe(&batch.record);
            batch.fence = None;
            lock(&self.batches)[1].push_back(batch);
        }
        found
    }
}

pub(super) struct Collector {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Collector {
    /// `None` for an engine whose work is done when its queue returns.
    pub(super) fn new(engine: &Engine, observer: &Arc<dyn Observer>) -> Result<Option<Self>, EngineError> {
        let backend = engine.backend();
        let Some(anchors) = backend.new_event(true)?.zip(backend.new_event(true)?) else { return Ok(None) };
        let (observer, idle_queue) = (observer.clone(), backend.open_queue()?);
        let mut reader =
            Reader { observer, idle_queue, anchors: anchors.into(), anchor_time: 0, renewed: 0, last_ended: 0 };
        // The first event of a stream is slow.
        (0..2).try_for_each(|_| reader.renew(PATIENCE.as_nanos() as u64))?;
        let spare = std::iter::repeat_with(Batch::default).take(MOST_UNREAD).collect();
        let batches = Mutex::new([VecDeque::with_capacity(2 * MOST_UNREAD), spare]);
        let shared = Arc::new(Shared { reader: Mutex::new(reader), batches, is_closing: AtomicBool::new(false) });
        let theirs = shared.clone();
        let thread = spawn("collector".into(), move || {
            let mut rest = RESTS[0];
            while !theirs.is_closing.load(Ordering::Acquire) {
                std::thread::park_timeout(rest);
                rest = if theirs.collect() { RESTS[0] } else { RESTS[1].min(2 * rest) };
            }
        })?;
        Ok(Some(Self { shared, thread: Some(thread) }))
    }

    /// Takes a batch that the device has been given, and leaves another in its place.
    pub(super) fn exchange(&self, batch: &mut Batch) {
        if lock(&self.shared.batches)[1].is_empty() {
            self.collect();
        }
        let [running, spare] = &mut *lock(&self.shared.batches);
        running.push_back(std::mem::replace(batch, spare.pop_front().unwrap_or_default()));
    }

    /// Reports the batches that have ended, before it returns.
    pub(super) fn collect(&self) {
        self.shared.collect();
    }
}

impl Drop for Collector {
    fn drop(&mut self) {
        self.shared.is_closing.store(true, Ordering::Release);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            // It runs no code of the user's, so there is no result to look at.
            let _ = thread.join();
        }
    }
}
