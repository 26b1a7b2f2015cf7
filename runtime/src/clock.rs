//! The clock that streams and profiles share.

use std::sync::LazyLock;
use std::time::Instant;

/// Nanoseconds on a monotonic clock that the whole process shares.
pub(crate) fn now() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}
