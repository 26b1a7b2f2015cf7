//! Several cameras' frames as one batch.

use std::time::Duration;

use super::{Session, find};
use crate::schedule::SessionError;
use crate::sync::Deadline;
use crate::{Frame, NodeId};

impl Session {
    /// The next frame of each of `sinks`, in that order, or `None` once they have all ended.
    ///
    /// A batch is complete when every sink that has not ended has a frame, or `deadline` after the first of them. A
    /// late camera's slot is then `None`. `timeout` is for that first frame.
    pub fn pull_batch(
        &self,
        sinks: &[NodeId],
        deadline: Duration,
        timeout: Duration,
    ) -> Result<Option<Vec<Option<Frame>>>, SessionError> {
        let indices = sinks.iter().map(|&sink| find(self.rig.plan.sinks(), sink, "sink").map(|(index, _)| index));
        let indices: Vec<usize> = indices.collect::<Result<_, _>>()?;
        // `Some(None)` for a sink that has ended.
        let mut slots: Vec<Option<Option<Frame>>> = vec![None; sinks.len()];
        let mut fill = |timeout, is_one_enough: bool| {
            self.wait(Deadline::after(timeout), |state| {
                for (slot, &index) in slots.iter_mut().zip(&indices).filter(|(slot, _)| slot.is_none()) {
                    *slot = state.scheduler.depart(index);
                }
                (slots.iter().all(Option::is_some) || is_one_enough && slots.iter().flatten().any(Option::is_some))
                    .then_some(())
            })
        };
        fill(timeout, true)?;
        self.changed.notify();
        match fill(deadline, false) {
            Ok(()) | Err(SessionError::TimedOut(_)) => self.changed.notify(),
            Err(error) => return Err(error),
        }
        let mut frames: Vec<Option<Frame>> = slots.into_iter().map(Option::flatten).collect();
        frames.iter_mut().flatten().for_each(|frame| frame.receipt.mark_pulled());
        Ok(frames.iter().any(Option::is_some).then_some(frames))
    }
}
