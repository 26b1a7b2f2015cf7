//! Pulling all that one frame gave, where some sinks may have skipped or dropped it.

use std::time::Duration;

use super::{Frame, Session, State, find};
use crate::NodeId;
use crate::schedule::SessionError;
use crate::sync::Deadline;

impl State {
    /// The flow and the number of the earliest frame that some of `sinks` have, and that none of them still awaits.
    fn next_whole(&self, sinks: &[usize]) -> Option<(usize, u64)> {
        let heads = || sinks.iter().map(|&sink| self.scheduler.peek(sink)).filter_map(|(flow, it)| Some((flow, it?)));
        let is_next = |&(flow, frame): &(usize, &Frame)| {
            heads().all(|(other, head)| other != flow || head.turn >= frame.turn)
                && self.launcher.undelivered(flow, sinks).is_none_or(|turn| turn > frame.turn)
        };
        heads().filter(is_next).min_by_key(|(_, frame)| frame.stamp.timestamp).map(|(flow, frame)| (flow, frame.turn))
    }
}

impl Session {
    /// As [`pull`](Self::pull), but `None` as soon as no frame that was pushed is on its way to `sink`.
    #[doc(hidden)]
    pub fn pull_pushed(&self, sink: NodeId, timeout: Duration) -> Result<Option<Frame>, SessionError> {
        let (index, _) = find(self.instance.plan.sinks(), sink, "sink")?;
        let poll = |State { scheduler, .. }: &mut State| {
            scheduler.depart(index).or_else(|| scheduler.is_settled(index).then_some(None))
        };
        Ok(self.hand_over(index, self.wait(Deadline::after(timeout), poll)?))
    }

    /// What each of `sinks` has of the next frame that any of them has, or `None` once all have ended.
    #[doc(hidden)]
    pub fn pull_together(
        &self,
        sinks: &[NodeId],
        timeout: Duration,
    ) -> Result<Option<Vec<Option<Frame>>>, SessionError> {
        let place = |&sink| find(self.instance.plan.sinks(), sink, "sink").map(|(index, _)| index);
        let sinks: Vec<usize> = sinks.iter().map(place).collect::<Result<_, _>>()?;
        let poll = |state: &mut State| {
            let next = state.next_whole(&sinks);
            let scheduler = &mut state.scheduler;
            let Some((flow, turn)) = next else {
                let has_ended = |&sink: &usize| scheduler.peek(sink).1.is_none() && scheduler.depart(sink).is_some();
                return sinks.iter().all(has_ended).then_some(None);
            };
            let take = |&sink: &usize| {
                let is_due = matches!(scheduler.peek(sink), (own, Some(head)) if own == flow && head.turn == turn);
                is_due.then(|| scheduler.depart(sink).flatten()).flatten()
            };
            Some(Some(sinks.iter().map(take).collect::<Vec<_>>()))
        };
        let frames = self.wait(Deadline::after(timeout), poll)?;
        Ok(frames.map(|frames| sinks.iter().zip(frames).map(|(&sink, frame)| self.hand_over(sink, frame)).collect()))
    }
}
