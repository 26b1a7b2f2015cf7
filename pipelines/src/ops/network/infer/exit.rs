//! Keeps a process's exit from tearing ONNX Runtime and CUDA down under a thread that is inside them.
//!
//! A run that fails does not wait for its frames, so a model may be running or closing when `main` returns.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// A model that is stuck must not keep the process alive.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

static USERS: AtomicUsize = AtomicUsize::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Held during each call into the library. Once the process is exiting, making one never returns.
pub(super) struct InUse;

impl InUse {
    pub(super) fn new() -> Self {
        USERS.fetch_add(1, SeqCst);
        if IS_EXITING.load(SeqCst) {
            USERS.fetch_sub(1, SeqCst);
            loop {
                std::thread::park();
            }
        }
        Self
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        USERS.fetch_sub(1, SeqCst);
    }
}

extern "C" fn wait_for_users() {
    let start = Instant::now();
    let is_first = !IS_EXITING.swap(true, SeqCst);
    while is_first && USERS.load(SeqCst) > 0 && start.elapsed() < LONGEST_WAIT {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Handlers run in reverse order, so call this after each step that may have loaded more libraries.
pub(super) fn guard() {
    // SAFETY: the handler is a plain function of this program.
    unsafe { libc::atexit(wait_for_users) };
}
