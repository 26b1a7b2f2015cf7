//! Whether a camera's timestamps can be believed.

use std::time::Duration;

use super::BadStamps;
use crate::Stamp;

/// No camera takes this long to hand a frame over, and no wrong clock is likely to be this nearly right.
const OLDEST: Duration = Duration::from_secs(5);
/// Some drivers stamp a frame with the time at which it should end, and hand it over before that.
const EARLIEST: Duration = Duration::from_millis(250);

impl Stamp {
    /// The time on `CLOCK_MONOTONIC`, which V4L2 stamps its frames with.
    pub fn monotonic_now() -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the clock exists, and there is room for the result.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

impl BadStamps {
    /// How long before `now` a frame was taken, unless its stamp is one to count here.
    pub(crate) fn age(&mut self, stamp: Duration, previous: Option<Duration>, now: Duration) -> Option<Duration> {
        let age = Some(now.saturating_sub(stamp)).filter(|&age| age <= OLDEST && stamp <= now + EARLIEST);
        if stamp.is_zero() {
            self.zero += 1;
        } else if previous.is_some_and(|previous| stamp < previous) {
            self.backward += 1;
        } else if age.is_none() {
            self.off_clock += 1;
            self.offset = now.abs_diff(stamp);
        } else {
            return age;
        }
        None
    }
}
