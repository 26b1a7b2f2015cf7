//! Several cameras' frames as one batch.

use std::time::{Duration, Instant};

use super::{Session, find};
use crate::schedule::{Batching, Gathered, SessionError};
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
        let indices = sinks.iter().map(|&sink| find(self.instance.plan.sinks(), sink, "sink").map(|(index, _)| index));
        let indices: Vec<usize> = indices.collect::<Result<_, _>>()?;
        // `Some(None)` for a sink that has ended.
        let mut slots: Vec<Option<Option<Frame>>> = vec![None; sinks.len()];
        let start = Instant::now();
        let mut batching = Batching::new(u64::try_from(deadline.as_nanos()).unwrap_or(u64::MAX));
        let mut due = None;
        loop {
            let left = due.map_or(timeout, |due| Duration::from_nanos(due).saturating_sub(start.elapsed()));
            let gathered = self.wait(Deadline::after(left), |state| {
                for (slot, &index) in slots.iter_mut().zip(&indices).filter(|(slot, _)| slot.is_none()) {
                    *slot = state.scheduler.depart(index);
                }
                let frames = slots.iter().flatten().flatten().count();
                let open = slots.iter().filter(|slot| slot.is_none()).count();
                let gathered = batching.judge(start.elapsed().as_nanos() as u64, frames, open);
                Some(gathered).filter(|gathered| !matches!(*gathered, Gathered::Waiting(until) if until == due))
            });
            self.changed.notify();
            match gathered {
                Ok(Gathered::Waiting(until)) => due = until,
                Ok(Gathered::Complete | Gathered::Ended) => break,
                Err(SessionError::TimedOut(_)) if due.is_some() => break,
                Err(error) => return Err(error),
            }
        }
        let mut frames: Vec<Option<Frame>> = slots.into_iter().map(Option::flatten).collect();
        frames.iter_mut().flatten().for_each(|frame| frame.receipt.mark_pulled());
        Ok(frames.iter().any(Option::is_some).then_some(frames))
    }
}
