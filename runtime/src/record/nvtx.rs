//! Ranges for NVIDIA's Nsight tools.

use std::sync::LazyLock;

/// A range on this thread, which ends when it is dropped.
pub(crate) struct Range(());

impl Range {
    /// `None` unless a tool is listening, because naming a range allocates.
    pub(crate) fn open(name: &str) -> Option<Self> {
        static IS_LISTENING: LazyLock<bool> = LazyLock::new(|| std::env::var_os("NVTX_INJECTION64_PATH").is_some());
        IS_LISTENING.then(|| {
            nvtx::range_push!("{name}");
            Self(())
        })
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        nvtx::range_pop!();
    }
}
