//! Waits that leave the interpreter free, and that Ctrl-C ends.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use planeflow_pipelines::{Error, ErrorKind};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::OrRaise;

const SIGNAL_POLL: Duration = Duration::from_millis(50);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Repeats `attempt` while it times out.
pub(crate) fn patiently<T: Send>(py: Python, attempt: impl Fn(Duration) -> Result<T, Error> + Sync) -> PyResult<T> {
    loop {
        match py.detach(|| attempt(SIGNAL_POLL)) {
            Err(error) if error.kind() == ErrorKind::Timeout => py.check_signals()?,
            outcome => return outcome.or_raise(),
        }
    }
}

/// For work that cannot be cut short, such as a network's build. After Ctrl-C it goes on unseen, on its own thread.
pub(crate) fn on_another_thread<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = channel();
    let receiver = Mutex::new(receiver);
    std::thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    loop {
        match py.detach(|| lock(&receiver).recv_timeout(SIGNAL_POLL)) {
            Ok(outcome) => return outcome.or_raise(),
            Err(RecvTimeoutError::Timeout) => py.check_signals()?,
            Err(RecvTimeoutError::Disconnected) => return Err(PyRuntimeError::new_err("planeflow panicked")),
        }
    }
}
