//! Timing a stretch of a stream, on its engine's clock.

use std::sync::Arc;
use std::time::Duration;

use super::Stream;
use crate::hal::{Action, Command, CommandError, Mark};
use crate::{Fence, WaitError};

/// Times the work that is submitted to a stream between its start and its stop. On the GPU it is a pair of events.
pub struct Timer<'a> {
    stream: &'a Stream,
    marks: [Arc<Mark>; 2],
}

impl<'a> Timer<'a> {
    /// Starts when the stream's earlier work is done, which on an idle stream is now.
    pub fn start(stream: &'a Stream) -> Result<Self, CommandError> {
        let marks = [Mark::new(stream.engine())?, Mark::new(stream.engine())?];
        stream.submit([Command(Action::Mark(marks[0].clone()))])?;
        Ok(Self { stream, marks })
    }

    /// Stops when the work so far is done, and does not wait for that.
    pub fn stop(self) -> Result<StoppedTimer, CommandError> {
        // Waiting for the last batch brings its failure along, so that failed work gives no time.
        let last = self.stream.last_fence().as_ref().map(Command::wait);
        let fence = self.stream.submit(last.into_iter().chain([Command(Action::Mark(self.marks[1].clone()))]))?;
        Ok(StoppedTimer { marks: self.marks, fence })
    }
}

/// A timer whose stop is in its stream.
pub struct StoppedTimer {
    marks: [Arc<Mark>; 2],
    fence: Fence,
}

impl StoppedTimer {
    /// Waits for the timed work, and returns the time that it took. An error if its last batch failed.
    pub fn elapsed(&self, timeout: Duration) -> Result<Duration, WaitError> {
        self.fence.wait(timeout)?;
        Ok(self.marks[1].since(&self.marks[0])?)
    }
}
