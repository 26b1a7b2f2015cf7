//! Applies a recording's parameter changes between the same frames as its run did.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use planeflow::SessionEvent;

use super::Control;
use super::shared::{POLL, Shared, lock};
use crate::Pipeline;
use crate::io::{Change, Description, Uri};

/// A batch waits for every slot, so a source that has come to a change can keep another from getting there.
const BATCH_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Cursor {
    /// The first source that replays the same file, if this one follows a recording's changes.
    file: Option<usize>,
    flow: usize,
    /// Its frames in the session's queue.
    queued: usize,
    awaited: Option<Change>,
    applied: Option<u32>,
    has_ended: bool,
}

struct State {
    cursors: Vec<Cursor>,
    last_event: Instant,
}

pub(super) struct Replay {
    state: Mutex<State>,
    applied: Condvar,
    has_batch: bool,
    /// Wakes the thread that applies changes.
    control: Control,
}

impl Replay {
    /// `None` if no source follows a recording's changes.
    pub(super) fn new(
        pipeline: &Pipeline,
        pictures: &[Description],
        flows: &[usize],
        control: &Control,
    ) -> Option<Self> {
        let path = |index: usize| {
            let source = &pipeline.sources[index].value;
            let Uri::Bag(path, _) = &source.uri else { return None };
            path.canonicalize().ok().filter(|_| source.replays_changes && pictures[index].is_replay())
        };
        let paths: Vec<_> = (0..flows.len()).map(path).collect();
        let cursor = |(path, &flow): (&Option<_>, &usize)| Cursor {
            file: paths.iter().position(|other| other.is_some() && other == path),
            flow,
            ..Cursor::default()
        };
        paths.iter().any(Option::is_some).then(|| Self {
            state: Mutex::new(State {
                cursors: paths.iter().zip(flows).map(cursor).collect(),
                last_event: Instant::now(),
            }),
            applied: Condvar::new(),
            has_batch: pipeline.sinks.iter().any(|sink| sink.value.batch.is_some()),
            control: control.clone(),
        })
    }

    fn change(&self, change: impl FnOnce(&mut [Cursor])) {
        let mut state = lock(&self.state);
        change(&mut state.cursors);
        state.last_event = Instant::now();
        if state.cursors.iter().any(|cursor| cursor.awaited.is_some()) {
            self.control.wake();
        }
    }

    pub(super) fn hear(&self, event: SessionEvent) {
        match event {
            SessionEvent::Arrived { source, .. } => self.change(|cursors| cursors[source].queued += 1),
            SessionEvent::Taken { source, .. } | SessionEvent::Dropped { source, .. } => {
                self.change(|cursors| cursors[source].queued -= 1);
            }
            _ => {}
        }
    }

    pub(super) fn set_ended(&self, source: usize, has_ended: bool) {
        self.change(|cursors| cursors[source].has_ended = has_ended);
    }

    /// Holds a source until `change` is applied, or the run stops.
    pub(super) fn await_change(&self, shared: &Shared, source: usize, change: Change) {
        self.change(|cursors| {
            let cursor = &mut cursors[source];
            cursor.awaited =
                Some(change).filter(|change| cursor.file.is_some() && Some(change.number) > cursor.applied);
        });
        let mut state = lock(&self.state);
        while state.cursors[source].awaited.is_some() && !shared.is_stopping() {
            (state, _) = self.applied.wait_timeout(state, POLL).unwrap_or_else(PoisonError::into_inner);
        }
    }

    /// The earliest awaited change and its file, if every frame from before it has started.
    fn due(&self) -> Option<(Option<usize>, Change)> {
        let State { cursors, last_event } = &*lock(&self.state);
        let awaited = cursors.iter().filter_map(|cursor| Some((cursor.file, cursor.awaited.clone()?)));
        let (file, change) = awaited.min_by_key(|(_, change)| change.number)?;
        // Partners start together, so one that has nothing queued and pushes no more holds them all.
        let holds_flow = |cursor: &&Cursor| (cursor.awaited.is_some() || cursor.has_ended) && cursor.queued == 0;
        let held: Vec<usize> = cursors.iter().filter(holds_flow).map(|cursor| cursor.flow).collect();
        if cursors.iter().any(|cursor| cursor.file == file && !held.contains(&cursor.flow)) {
            if !self.has_batch || last_event.elapsed() < BATCH_PATIENCE {
                return None;
            }
            let number = change.number;
            log::warn!("a batch keeps a source from reaching the recorded change {number}, which comes early for it");
        }
        Some((file, change))
    }

    /// Calls `apply` for a change that is due.
    pub(super) fn apply_due(&self, apply: impl FnOnce(Arc<str>)) {
        let Some((file, Change { number, text })) = self.due() else { return };
        apply(text);
        self.change(|cursors| {
            for cursor in cursors.iter_mut().filter(|cursor| cursor.file == file) {
                cursor.applied = Some(number);
                cursor.awaited.take_if(|change| change.number <= number);
            }
        });
        self.applied.notify_all();
    }
}
