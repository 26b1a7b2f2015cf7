//! In-order queues of work on one engine.

mod collector;
mod job;
mod ordering;
mod recorder;
mod timer;

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

pub(crate) use collector::MOST_UNREAD;
use crossbeam::queue::ArrayQueue;
use job::{Job, Worker};
pub(crate) use job::{execute, panic_message};
pub(crate) use ordering::{Dependency, order};
use recorder::Recorder;
pub use timer::{StoppedTimer, Timer};

use crate::clock::now;
use crate::record::{Observer, ProfilingContext, Ticket};
use crate::sync::{Deadline, PATIENCE, Signal, lock};
use crate::{Command, CommandError, Engine, EngineError, Fence, WaitError};

/// Batches that may wait for the stream's thread before `submit` blocks.
const DEPTH: usize = 16;
/// Fences made in advance: the queued batches', and those that surfaces and frames still name.
const FENCES: usize = 4 * DEPTH;

/// Runs batches of commands in order on one engine, behind the caller's back.
///
/// A batch also waits for earlier work on its surfaces, on any stream, and fails if what it reads was written by a
/// batch that failed. The stream itself stays usable after a failure. Dropping it waits for its work.
pub struct Stream {
    engine: Engine,
    id: u64,
    is_recording: bool,
    /// Whether a batch runs on the thread that submits it, however long it takes.
    pub(crate) is_inline: bool,
    /// How long a synchronous stream's `submit` waits.
    synchronous: Option<Duration>,
    fences: Mutex<Fences>,
    longest_batch: AtomicUsize,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Fences {
    all: Vec<Fence>,
    next: usize,
    last: Option<Fence>,
}

struct Shared {
    worker: Mutex<Worker>,
    idle_jobs: ArrayQueue<Job>,
    job_returned: Signal,
    waiting_jobs: ArrayQueue<Job>,
    job_waiting: Signal,
    /// Jobs that are waiting or with the worker.
    backlog: AtomicUsize,
    closing: AtomicBool,
}

impl Shared {
    fn work(&self) {
        let next = || self.waiting_jobs.pop().map(Some).or(self.closing.load(Ordering::Acquire).then_some(None));
        while let Some(Some(mut job)) = self.job_waiting.wait_for(Deadline::never(), next) {
            // Whoever sees the fence pass must find the stream idle, or a timer that it starts would start late.
            job.run(&mut lock(&self.worker), || _ = self.backlog.fetch_sub(1, Ordering::AcqRel));
            self.recycle(job);
        }
    }

    fn recycle(&self, mut job: Job) {
        job.commands.clear();
        // There are only as many jobs as either queue holds.
        self.idle_jobs.force_push(job);
        self.job_returned.notify();
    }
}

impl Stream {
    pub(crate) fn new(engine: &Engine) -> Result<Self, EngineError> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let shared = Arc::new(Shared {
            worker: Mutex::new(Worker { queue: engine.backend().open_queue()?, recorder: None }),
            idle_jobs: ArrayQueue::new(DEPTH),
            job_returned: Signal::default(),
            waiting_jobs: ArrayQueue::new(DEPTH),
            job_waiting: Signal::default(),
            backlog: AtomicUsize::new(0),
            closing: AtomicBool::new(false),
        });
        (0..DEPTH).for_each(|_| shared.recycle(Job::new()));
        let theirs = shared.clone();
        let thread = Some(crate::hal::spawn(format!("{}-stream", engine.kind()), move || theirs.work())?);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let stream = Self {
            engine: engine.clone(),
            id,
            is_recording: false,
            is_inline: false,
            synchronous: None,
            fences: Mutex::default(),
            longest_batch: AtomicUsize::new(0),
            shared,
            thread,
        };
        stream.make_fences(FENCES).map(|()| stream)
    }

    fn make_fences(&self, count: usize) -> Result<(), EngineError> {
        lock(&self.fences).all = (0..count).map(|_| self.new_fence()).collect::<Result<_, _>>()?;
        Ok(())
    }

    fn new_fence(&self) -> Result<Fence, EngineError> {
        Ok(Fence::new(self.id, self.engine.backend().new_event(self.is_recording)?))
    }

    /// The engine that it runs on.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// The same stream, whose `submit` returns when the work is done, or with an error after `timeout`.
    pub fn into_sync(mut self, timeout: Duration) -> Self {
        self.synchronous = Some(timeout);
        self
    }

    /// The same stream, recording every batch into `context`, and still running behind the caller's back.
    ///
    /// The context is up to date after [`synchronize`](Self::synchronize), and when the stream is dropped.
    pub fn into_profiling(self, context: &ProfilingContext) -> Result<Self, EngineError> {
        self.observed_by(Arc::new(context.clone()))
    }

    pub(crate) fn join_default_stream(&self) {
        lock(&self.shared.worker).queue.join_default_stream();
    }

    pub(crate) fn observed_by(mut self, observer: Arc<dyn Observer>) -> Result<Self, EngineError> {
        lock(&self.shared.worker).recorder = Some(Recorder::new(&self.engine, observer)?);
        self.is_recording = true;
        self.make_fences(FENCES + MOST_UNREAD).map(|()| self)
    }

    /// Queues a batch, and returns the fence that passes after it. Blocks only while 16 batches are waiting.
    ///
    /// On the GPU, launches that follow each other in a batch are replayed as one CUDA graph.
    pub fn submit(&self, commands: impl IntoIterator<Item = Command>) -> Result<Fence, CommandError> {
        self.submit_for(0, 0, commands)
    }

    /// As `submit`, for the steps of frame number `frame` from `first_step` on.
    pub(crate) fn submit_for(
        &self,
        frame: u64,
        first_step: usize,
        commands: impl IntoIterator<Item = Command>,
    ) -> Result<Fence, CommandError> {
        let shared = &self.shared;
        let submitted = if self.is_recording { now() } else { 0 };
        let job = shared.job_returned.wait_for(Deadline::after(PATIENCE), || shared.idle_jobs.pop());
        let mut job = job.ok_or(CommandError::Backlog(PATIENCE))?;
        job.commands.extend(commands);
        job.ticket = Ticket { submitted, frame, first_step };

        // Every job grows to the longest batch in its next turn, and not at some later one that happens to need it.
        let longest = self.longest_batch.fetch_max(job.commands.len(), Ordering::Relaxed);
        job.commands.reserve(longest.saturating_sub(job.commands.len()));

        let mut fences = lock(&self.fences);
        let fence = match self.enter(&mut job, &mut fences) {
            Ok(fence) => fence,
            Err(error) => {
                shared.recycle(job);
                return Err(error);
            }
        };
        // Waking the worker costs more than most launches, so work that cannot block is issued from here.
        let worker = (shared.backlog.load(Ordering::Acquire) == 0).then(|| lock(&shared.worker));
        if let Some(mut worker) = worker.filter(|worker| self.is_inline || job.is_prompt(&*worker.queue)) {
            job.run(&mut worker, || ());
            shared.recycle(job);
        } else {
            shared.backlog.fetch_add(1, Ordering::AcqRel);
            shared.waiting_jobs.force_push(job);
            shared.job_waiting.notify();
        }
        drop(fences);
        if let Some(timeout) = self.synchronous {
            self.wait(&fence, timeout)?;
        }
        Ok(fence)
    }

    fn enter(&self, job: &mut Job, fences: &mut Fences) -> Result<Fence, CommandError> {
        job.commands.iter().try_for_each(|command| self.engine.check(command))?;
        // The search starts after the last one taken, where the longest unused are.
        let count = fences.all.len();
        let from = fences.next;
        let free = (from..count).chain(0..from).find(|&index| fences.all[index].is_unshared()).unwrap_or(count);
        fences.next = free + 1;
        if free == fences.all.len() {
            fences.all.push(self.new_fence()?);
        }
        let fence = fences.all[free].clone();
        fence.rearm(fences.last.as_ref().map_or(0, Fence::value) + 1);
        job.enter(&fence)?;
        fences.last = Some(fence.clone());
        Ok(fence)
    }

    /// Waits for everything submitted so far, and returns the last batch's outcome.
    pub fn synchronize(&self, timeout: Duration) -> Result<(), WaitError> {
        self.last_fence().map_or(Ok(()), |fence| self.wait(&fence, timeout))
    }

    fn last_fence(&self) -> Option<Fence> {
        lock(&self.fences).last.clone()
    }

    fn wait(&self, fence: &Fence, timeout: Duration) -> Result<(), WaitError> {
        let outcome = fence.wait(timeout);
        // Only a device's times come in late, and without events the lock may be held for a whole later batch.
        if self.is_recording && fence.event().is_some() && !matches!(outcome, Err(WaitError::TimedOut(_))) {
            lock(&self.shared.worker).recorder.iter_mut().for_each(Recorder::collect);
        }
        outcome
    }
}

impl Engine {
    /// A new asynchronous stream.
    pub fn stream(&self) -> Result<Stream, EngineError> {
        Stream::new(self)
    }

    /// A new stream whose `submit` returns when the work is done, or with an error after `timeout`.
    pub fn sync_stream(&self, timeout: Duration) -> Result<Stream, EngineError> {
        Ok(self.stream()?.into_sync(timeout))
    }

    /// A new synchronous stream that records into `context`, so that nothing overlaps what it times.
    ///
    /// [`Stream::into_profiling`] records and leaves the overlap alone.
    pub fn profiling_stream(&self, context: &ProfilingContext, timeout: Duration) -> Result<Stream, EngineError> {
        self.sync_stream(timeout)?.into_profiling(context)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let is_stuck = matches!(self.synchronize(PATIENCE), Err(WaitError::TimedOut(_)));
        self.shared.closing.store(true, Ordering::Release);
        self.shared.job_waiting.notify();
        if is_stuck {
            log::error!("a dropped {} stream is still busy after {PATIENCE:?}; leaving its thread", self.engine.kind());
        } else if let Some(thread) =
            self.thread.take().filter(|thread| thread.thread().id() != std::thread::current().id())
        {
            // The worker catches its commands' panics, so there is no result to look at.
            let _ = thread.join();
        }
    }
}
