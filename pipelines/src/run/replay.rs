//! Applies a recording's parameter changes between the same frames as its run did.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use planeflow::Counts;
use planeflow::plan::Place;

use super::shared::{Shared, lock};
use crate::Pipeline;
use crate::io::{Change, Described, Uri};

const GLANCE: Duration = Duration::from_millis(2);
/// A batch waits for every slot, so a source that has come to a change can keep another from getting there.
const BATCH_PATIENCE: Duration = Duration::from_secs(2);

struct Cursor {
    /// The first source that replays the same file, if this one follows a recording's changes.
    file: Option<usize>,
    flow: usize,
    awaited: Option<Change>,
    applied: Option<u32>,
    has_ended: bool,
}

pub(super) struct Replay {
    cursors: Mutex<Vec<Cursor>>,
    /// If there are batches: the counts while a change was awaited, and since when they have been so.
    standstill: Option<Mutex<(Counts, Instant)>>,
}

impl Replay {
    pub(super) fn new(pipeline: &Pipeline, pictures: &[Described], flows: &[usize]) -> Self {
        let path = |index: usize| match &pipeline.sources[index].value {
            source if !(source.replays_changes && pictures[index].is_replay()) => None,
            source => {
                if let Uri::Bag(path, _) = &source.uri {
                    path.canonicalize().ok()
                } else {
                    None
                }
            }
        };
        let paths: Vec<_> = (0..flows.len()).map(path).collect();
        let cursor = |(path, &flow): (&Option<_>, &usize)| Cursor {
            file: paths.iter().position(|other| other.is_some() && other == path),
            flow,
            awaited: None,
            applied: None,
            has_ended: false,
        };
        let has_batch = pipeline.sinks.iter().any(|sink| sink.value.batch.is_some());
        Self {
            cursors: Mutex::new(paths.iter().zip(flows).map(cursor).collect()),
            standstill: has_batch.then(|| Mutex::new((Counts::default(), Instant::now()))),
        }
    }

    pub(super) fn set_ended(&self, source: usize, has_ended: bool) {
        lock(&self.cursors)[source].has_ended = has_ended;
    }

    /// Holds a source until `change` is applied, or the run stops.
    pub(super) fn await_change(&self, shared: &Shared, source: usize, change: Change) {
        {
            let cursor = &mut lock(&self.cursors)[source];
            cursor.awaited =
                Some(change).filter(|change| cursor.file.is_some() && Some(change.number) > cursor.applied);
        }
        while lock(&self.cursors)[source].awaited.is_some() && shared.sleep_until(Instant::now() + GLANCE) {}
    }

    fn is_stuck(&self, counts: Counts) -> bool {
        let Some(mut standstill) = self.standstill.as_ref().map(lock) else { return false };
        if standstill.0 != counts {
            *standstill = (counts, Instant::now());
        }
        standstill.1.elapsed() > BATCH_PATIENCE
    }

    /// Calls `apply` for an awaited change, if every frame from before it has started.
    pub(super) fn apply_due(&self, shared: &Shared, apply: impl FnOnce(Arc<str>)) {
        let mut cursors = lock(&self.cursors);
        let awaited = cursors.iter().filter_map(|cursor| Some((cursor.file, cursor.awaited.clone()?)));
        let Some((file, Change { number, text })) = awaited.min_by_key(|(_, change)| change.number) else { return };
        let counts = shared.session.counts();
        // Partners start together, so one that has nothing queued and pushes no more holds them all.
        let holds_flow = |(index, cursor): &(usize, &Cursor)| {
            let source = counts.sources[*index];
            (cursor.awaited.is_some() || cursor.has_ended)
                && source.captured == source.started.saturating_add(counts.dropped(Place::Source(*index)))
        };
        let held: Vec<usize> = cursors.iter().enumerate().filter(holds_flow).map(|(_, cursor)| cursor.flow).collect();
        if cursors.iter().any(|cursor| cursor.file == file && !held.contains(&cursor.flow)) {
            if !self.is_stuck(counts) {
                return;
            }
            log::warn!("a batch keeps a source from reaching the recorded change {number}, which comes early for it");
        }
        apply(text);
        for cursor in cursors.iter_mut().filter(|cursor| cursor.file == file) {
            cursor.applied = Some(number);
            cursor.awaited.take_if(|change| change.number <= number);
        }
    }
}
