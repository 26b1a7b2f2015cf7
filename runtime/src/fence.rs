//! Points on a stream's rising counter, which any thread or stream can wait for.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::error::{ErrorKind, Explain, Explanation, display_explanation, explanation};
use crate::sync::{Arc, Deadline, Mutex, Signal, lock, sleep, yield_now};

/// Sleeping overshoots by tens of microseconds, which is longer than most kernels run.
const SPIN: Duration = Duration::from_micros(200);
const NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(1);

thread_local! {
    /// This thread's last waits for an event. The shortest is the least that the next is expected to take.
    static WAITS: Cell<[Duration; 4]> = const { Cell::new([Duration::ZERO; 4]) };
}

/// Passes the time between two looks at an event. One that waits for a network in every frame would else keep a core busy.
fn rest(waited: Duration) {
    let expected = WAITS.get().into_iter().min().unwrap_or_default();
    if waited.max(expected) < SPIN {
        yield_now();
    } else {
        sleep((expected.saturating_sub(waited) / 2).clamp(NAP, LONGEST_NAP));
    }
}

/// Why submitted work did not complete. Work that depends on it fails with the same value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Failure(std::sync::Arc<Explanation>);

impl Explain for Failure {
    fn explain(&self) -> Explanation {
        Explanation::clone(&self.0)
    }
}

display_explanation!(Failure);

impl Failure {
    /// A failure that is reported as `message`.
    pub fn new(message: impl fmt::Display) -> Self {
        Explanation::new(ErrorKind::Failed, message).into()
    }

    /// A failure that keeps the kind, message and help of `error`.
    pub fn caused_by(error: impl Explain) -> Self {
        error.explain().into()
    }
}

impl From<Explanation> for Failure {
    fn from(explanation: Explanation) -> Self {
        Self(explanation.into())
    }
}

/// A wait that did not end with the work done.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WaitError {
    /// The deadline passed. The work goes on, and can be waited for again.
    TimedOut(Duration),
    /// The work, or work that it depends on, failed.
    Failed(#[from] Failure),
}

impl Explain for WaitError {
    fn explain(&self) -> Explanation {
        match self {
            Self::TimedOut(time) => {
                explanation!(Timeout, "the work was not done after {time:?}", "wait again, or allow more time")
            }
            Self::Failed(error) => error.explain(),
        }
    }
}

display_explanation!(WaitError);

/// An engine's own marker in its queue, for engines that run behind the thread that feeds them.
pub trait Event: Any + Send + Sync {
    /// Whether the work before it has ended. An error says that the work ended badly.
    fn has_passed(&self) -> Result<bool, Failure>;
    /// Nanoseconds from the other, which may be the later one. Both are timed events. `None` until both have passed.
    fn since(&self, _other: &dyn Event) -> Result<Option<i64>, Failure> {
        Ok(None)
    }
}

/// A sync file or a DMA-BUF, which can be read once the work that writes has ended.
pub(crate) struct Readable(pub(crate) OwnedFd);

impl Event for Readable {
    fn has_passed(&self) -> Result<bool, Failure> {
        let mut asked = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one entry, and its descriptor is open.
        unsafe { libc::poll(&mut asked, 1, 0) };
        match asked.revents {
            0 => Ok(false),
            events if events & libc::POLLIN != 0 => Ok(true),
            _ => Err(Failure::new("the producer's fence was closed or is in error")),
        }
    }
}

/// Passes a [pending](Fence::pending) fence. Dropped unused, it fails the fence, so that nothing waits for ever.
pub struct Signaller(Option<Fence>);

impl Signaller {
    /// Says how the work ended.
    pub fn signal(mut self, outcome: Result<(), Failure>) {
        if let Some(fence) = self.0.take() {
            fence.issue(outcome.err());
        }
    }
}

impl Drop for Signaller {
    fn drop(&mut self) {
        if let Some(fence) = self.0.take() {
            fence.issue(Some(Failure::new("the producer gave the frame up")));
        }
    }
}

/// Passes when a batch, and everything before it on its stream, is done. Clones name the same point.
#[derive(Clone)]
pub struct Fence(Arc<Point>);

struct Point {
    stream: u64,
    event: Option<Box<dyn Event>>,
    state: Mutex<State>,
    changed: Signal,
}

#[derive(Clone)]
struct State {
    value: u64,
    progress: Progress,
    failure: Option<Failure>,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Queued,
    /// With the engine, which will mark the event.
    Issued,
    Passed,
}

impl Fence {
    /// The stream's counter at this point: 1 for its first batch.
    pub fn value(&self) -> u64 {
        self.state().value
    }

    /// Blocks until the work is done or `timeout` has passed. A zero timeout only looks.
    pub fn wait(&self, timeout: Duration) -> Result<(), WaitError> {
        self.wait_until(Deadline::after(timeout))
    }

    /// A fence for work outside planeflow, which passes with `event`.
    pub fn of_event(event: impl Event) -> Self {
        let fence = Self::outside(Some(Box::new(event)));
        fence.issue(None);
        fence
    }

    /// A fence that passes when a Linux sync file is signalled.
    pub fn of_sync_file(file: OwnedFd) -> Self {
        Self::of_event(Readable(file))
    }

    /// A fence that the caller passes, from any thread.
    pub fn pending() -> (Self, Signaller) {
        let fence = Self::outside(None);
        (fence.clone(), Signaller(Some(fence)))
    }

    /// Such fences are on no stream, and no two have one value.
    fn outside(event: Option<Box<dyn Event>>) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let fence = Self::new(0, event);
        fence.rearm(MADE.fetch_add(1, Ordering::Relaxed) + 1);
        fence
    }

    pub(crate) fn new(stream: u64, event: Option<Box<dyn Event>>) -> Self {
        let state = State { value: 0, progress: Progress::Queued, failure: None };
        Self(Arc::new(Point { stream, event, state: Mutex::new(state), changed: Signal::default() }))
    }

    pub(crate) fn stream(&self) -> u64 {
        self.0.stream
    }

    pub(crate) fn event(&self) -> Option<&dyn Event> {
        self.0.event.as_deref()
    }

    pub(crate) fn is_unshared(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    /// Makes an unshared fence stand for a new batch.
    pub(crate) fn rearm(&self, value: u64) {
        *lock(&self.0.state) = State { value, progress: Progress::Queued, failure: None };
    }

    /// Hands the fence over to its event, or passes it if there is none.
    pub(crate) fn issue(&self, failure: Option<Failure>) {
        let mut state = lock(&self.0.state);
        state.failure = failure;
        state.progress = if self.0.event.is_some() { Progress::Issued } else { Progress::Passed };
        drop(state);
        self.0.changed.notify();
    }

    pub(crate) fn is_issued(&self) -> bool {
        self.state().progress != Progress::Queued
    }

    /// Whether the host has seen it pass. Does not ask the engine.
    pub(crate) fn is_known_passed(&self) -> bool {
        self.state().progress == Progress::Passed
    }

    pub(crate) fn failure(&self) -> Option<Failure> {
        self.state().failure
    }

    pub(crate) fn wait_issued(&self, deadline: Deadline) -> bool {
        self.0.changed.wait_for(deadline, || self.is_issued().then_some(())).is_some()
    }

    /// Waits for the work to end, well or badly. False if the deadline came first.
    pub(crate) fn settle(&self, deadline: Deadline) -> bool {
        if !self.wait_issued(deadline) {
            return false;
        }
        let Some(event) = self.event() else { return true };
        let start = Instant::now();
        let mut has_waited = false;
        while !self.is_known_passed() {
            match event.has_passed() {
                Ok(false) if deadline.left().is_zero() => return false,
                Ok(false) => {
                    has_waited = true;
                    rest(start.elapsed());
                }
                outcome => {
                    let mut state = lock(&self.0.state);
                    state.progress = Progress::Passed;
                    state.failure = state.failure.take().or(outcome.err());
                }
            }
        }
        if has_waited {
            let [_, a, b, c] = WAITS.get();
            // A nap's overshoot is no reason to take another next time.
            WAITS.set([a, b, c, start.elapsed().saturating_sub(2 * NAP)]);
        }
        true
    }

    pub(crate) fn wait_until(&self, deadline: Deadline) -> Result<(), WaitError> {
        if !self.settle(deadline) {
            return Err(WaitError::TimedOut(deadline.timeout));
        }
        self.failure().map_or(Ok(()), |failure| Err(failure.into()))
    }

    fn state(&self) -> State {
        lock(&self.0.state).clone()
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fence").field("stream", &self.stream()).field("value", &self.value()).finish()
    }
}
