//! What profiles know a piece of work by.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

/// One kernel or PVA program, with its clones. Programs of one executable share its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ProgramId(u64);

#[derive(Clone)]
pub(crate) struct Label {
    pub(crate) program: ProgramId,
    pub(crate) executable: Arc<str>,
}

impl Label {
    /// A new program of `executable`.
    pub(crate) fn new(executable: &str) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self { program: ProgramId(NEXT.fetch_add(1, Ordering::Relaxed)), executable: executable.into() }
    }

    pub(crate) fn copy() -> &'static Self {
        static COPY: LazyLock<Label> = LazyLock::new(|| Label::new("copy"));
        &COPY
    }

    pub(crate) fn call() -> &'static Self {
        static CALL: LazyLock<Label> = LazyLock::new(|| Label::new("call"));
        &CALL
    }
}
