//! When a lost camera is tried again.

use std::time::Duration;

/// Waits that double from the first to the longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(hidden)]
pub struct BackOff {
    next: Duration,
    longest: Duration,
}

impl BackOff {
    /// Neither may be zero.
    pub const fn new([first, longest]: [Duration; 2]) -> Self {
        Self { next: first, longest }
    }

    /// How long to wait before the next attempt.
    pub fn wait(&mut self) -> Duration {
        let wait = self.next;
        self.next = self.longest.min(wait.saturating_mul(2)).max(wait);
        wait
    }

    /// The nanoseconds from a loss to the first attempt that falls after an outage of so many.
    pub(crate) fn outlast(mut self, outage: u64) -> u64 {
        let nanoseconds = |wait: Duration| u64::try_from(wait.as_nanos()).unwrap_or(u64::MAX);
        let mut attempt = nanoseconds(self.wait());
        while attempt < outage && self.next < self.longest {
            attempt = attempt.saturating_add(nanoseconds(self.wait()));
        }
        let wait = nanoseconds(self.wait());
        attempt.saturating_add(outage.saturating_sub(attempt).div_ceil(wait).saturating_mul(wait))
    }
}
