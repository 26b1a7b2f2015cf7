//! Keeping standard output for results, although NVIDIA's elements print to it.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

static IS_WANTED: AtomicBool = AtomicBool::new(false);
static SAVED: OnceLock<Option<OwnedFd>> = OnceLock::new();

/// Says that this process writes its results only through [`standard_output`] or a sink.
pub fn keep_stdout_clean() {
    IS_WANTED.store(true, Ordering::Relaxed);
}

/// If that was said, sends all else that is printed to standard error.
pub(in crate::io) fn divert_stdout() {
    if IS_WANTED.load(Ordering::Relaxed) {
        // SAFETY: it only changes what a descriptor names.
        let divert = |_: &OwnedFd| _ = unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };
        SAVED.get_or_init(|| std::io::stdout().as_fd().try_clone_to_owned().ok().inspect(divert));
    }
}

/// The descriptor that now names what `number` did when the process started.
pub(super) fn original(number: RawFd) -> RawFd {
    SAVED.get().and_then(Option::as_ref).filter(|_| number == libc::STDOUT_FILENO).map_or(number, AsRawFd::as_raw_fd)
}

/// The standard output that the process started with.
pub fn standard_output() -> std::io::Result<File> {
    SAVED
        .get()
        .and_then(Option::as_ref)
        .map_or_else(|| std::io::stdout().as_fd().try_clone_to_owned(), OwnedFd::try_clone)
        .map(File::from)
}
