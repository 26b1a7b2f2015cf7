//! A stage's own time, which follows the frames' timestamps and never goes back.

use bytemuck::{Pod, Zeroable};
use planeflow::Stamp;

/// Between frames, until their timestamps have told.
const USUAL_STEP: u64 = 1_000_000_000 / 30;
/// A longer step counts as this, so that no timestamp can make the time overflow.
const LONGEST_STEP: u64 = 86_400 * 1_000_000_000;

/// In nanoseconds.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::ops) struct Clock {
    /// It is 1 at the first frame.
    pub(in crate::ops) now: u64,
    timestamp: u64,
    step: u64,
    step_before: u64,
}

pub(in crate::ops) fn seconds(nanoseconds: u64) -> f32 {
    (nanoseconds as f64 / 1e9) as f32
}

impl Clock {
    /// Returns the seconds since the last frame. A timestamp that stands still or goes back moves on as the last did.
    pub(in crate::ops) fn advance(&mut self, stamp: Stamp) -> f32 {
        let timestamp = stamp.timestamp.as_nanos() as u64;
        let step = timestamp.saturating_sub(std::mem::replace(&mut self.timestamp, timestamp)).min(LONGEST_STEP);
        if self.now == 0 {
            self.now = 1;
            return 0.0;
        }
        self.step_before = self.step;
        self.step = [step, self.step].into_iter().find(|&step| step > 0).unwrap_or(USUAL_STEP);
        self.now = self.now.saturating_add(self.step);
        seconds(self.step)
    }

    pub(in crate::ops) fn since(&self, time: u64) -> f32 {
        seconds(self.now - time)
    }

    /// Whether the camera was away for over `least` seconds, and is not just slow.
    pub(super) fn has_leapt(&self, least: f32) -> bool {
        seconds(self.step) > least && self.step_before > 0 && self.step > 8 * self.step_before
    }
}
