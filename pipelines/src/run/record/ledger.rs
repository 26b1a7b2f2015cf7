//! Follows a session's source queues by its counts, to tell the frames that it started from those that it dropped.

use std::collections::{HashSet, VecDeque};

use planeflow::plan::Place;
use planeflow::{Counts, DropCause, SourceCounts};

struct Queue<T> {
    flow: usize,
    /// `None` for a frame that there was no room to keep.
    waiting: VecDeque<Option<T>>,
    refused: u64,
    replaced: u64,
    unmatched: u64,
    started: u64,
}

pub(super) struct Ledger<T>(Vec<Queue<T>>);

impl<T> Ledger<T> {
    pub(super) fn new(flows: &[usize]) -> Self {
        Self(
            flows
                .iter()
                .map(|&flow| Queue {
                    flow,
                    waiting: VecDeque::new(),
                    refused: 0,
                    replaced: 0,
                    unmatched: 0,
                    started: 0,
                })
                .collect(),
        )
    }

    /// Call it before each push, and [`settle`](Self::settle) after.
    pub(super) fn expect(&mut self, source: usize, frame: Option<T>) {
        self.0[source].waiting.push_back(frame);
    }

    /// The frames that have started since the last call, each with its source and its place among that one's.
    pub(super) fn settle(&mut self, counts: &Counts) -> Vec<(usize, u64, Option<T>)> {
        let mut frames = Vec::new();
        for (source, queue) in self.0.iter_mut().enumerate() {
            // Only a full queue drops, so nothing was taken between the last push and one that dropped a frame.
            let [refused, replaced, unmatched] = [DropCause::QueueFull, DropCause::Replaced, DropCause::Unmatched]
                .map(|cause| counts.dropped_for(Place::Source(source), cause));
            (queue.refused..refused).for_each(|_| drop(queue.waiting.pop_back()));
            (queue.replaced..replaced).for_each(|_| drop(queue.waiting.pop_front()));
            let SourceCounts { started, latest_misses, .. } = counts.sources[source];
            // No more can have been taken than a queue holds, and that is fewer than there are bits.
            for age in (0..(started - queue.started) + (unmatched - queue.unmatched)).rev() {
                let frame = queue.waiting.pop_front().flatten();
                if latest_misses >> age & 1 == 0 {
                    frames.push((source, queue.started, frame));
                    queue.started += 1;
                }
            }
            queue.refused = refused;
            queue.replaced = replaced;
            queue.unmatched = unmatched;
        }
        // A frame goes with its skipped partner, or a replay would pair all the later ones wrongly.
        let skipped = frames.iter().filter(|frame| frame.2.is_none()).map(|frame| (self.0[frame.0].flow, frame.1));
        let skipped: HashSet<_> = skipped.collect();
        frames
            .iter_mut()
            .filter(|frame| skipped.contains(&(self.0[frame.0].flow, frame.1)))
            .for_each(|frame| frame.2 = None);
        frames
    }
}
