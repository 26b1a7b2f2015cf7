//! What the threads of one session share.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use planeflow::{Plan, Session, SessionError};

use super::SourceStatus;
use super::results::Results;
use crate::Error;
pub(crate) use crate::lock::lock;

/// How often a waiting thread looks whether the run is ending.
pub(super) const POLL: Duration = Duration::from_millis(50);

pub(super) struct Shared {
    pub(super) session: Session,
    pub(super) sources: Mutex<Vec<SourceStatus>>,
    pub(super) sinks: Vec<String>,
    /// Whether only one frame is to be in flight. A file's next then waits outside, so that latency is a frame's own.
    pub(super) takes_one_frame: bool,
    pub(super) results: Mutex<Results>,
    /// If the run is watched.
    pub(super) view: Mutex<Option<std::sync::Arc<super::watch::View>>>,
    pub(super) errors: Mutex<Vec<Error>>,
    /// A source has ended this session for the sake of another.
    pub(super) will_replan: AtomicBool,
    /// The sources are to stop.
    is_stopping: AtomicBool,
    /// The sinks are to stop too, whatever is still on its way to them.
    is_leaving: AtomicBool,
}

impl Shared {
    pub(super) fn new(session: Session, plan: &Plan) -> Self {
        let source = |port: &planeflow::plan::Port| SourceStatus { name: port.name.clone(), is_up: true, outages: 0 };
        Self {
            session,
            sources: Mutex::new(plan.sources().iter().map(source).collect()),
            sinks: plan.sinks().iter().map(|port| port.name.clone()).collect(),
            takes_one_frame: plan.frames_in_flight() == 1,
            results: Mutex::default(),
            view: Mutex::default(),
            errors: Mutex::default(),
            will_replan: false.into(),
            is_stopping: false.into(),
            is_leaving: false.into(),
        }
    }

    pub(super) fn stop(&self) {
        self.is_stopping.store(true, Ordering::Release);
        self.session.stop();
    }

    pub(super) fn leave(&self) {
        self.is_leaving.store(true, Ordering::Release);
        self.stop();
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Acquire)
    }

    pub(super) fn is_leaving(&self) -> bool {
        self.is_leaving.load(Ordering::Acquire)
    }

    /// Repeats `attempt` while it times out. `None` if the run was left meanwhile.
    pub(super) fn patiently<T>(
        &self,
        mut attempt: impl FnMut(Duration) -> Result<T, SessionError>,
    ) -> Option<Result<T, SessionError>> {
        let mut attempts = std::iter::from_fn(|| (!self.is_leaving()).then(|| attempt(POLL)));
        attempts.find(|result| !matches!(result, Err(SessionError::TimedOut(_))))
    }

    /// Sleeps until `time`. False if the run began to stop first.
    pub(super) fn sleep_until(&self, time: Instant) -> bool {
        while let Some(left) = time.checked_duration_since(Instant::now()).filter(|_| !self.is_stopping()) {
            std::thread::sleep(left.min(POLL));
        }
        !self.is_stopping()
    }

    /// Ends the run on an error, unless that is an input which ended inside a frame: its whole frames still go through.
    pub(super) fn report(&self, outcome: Result<(), Error>) {
        if let Err(error) = outcome {
            let is_truncation = error.is_truncation();
            lock(&self.errors).push(error);
            if !is_truncation {
                self.stop();
            }
        }
    }
}
