//! Recording the frames that a run's stages take, and the changes of their parameters.

mod buffers;
mod writer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use buffers::BufferPool;
use planeflow::surface::Surface;
use planeflow::{SessionEvent, Stamp};
use writer::{Entry, Frame};

use super::shared::{POLL, Shared, lock};
use super::{Control, RecordingSummary, RunOptions};
use crate::Error;
use crate::io::{self, Description, Protected, Recording, Shape};

/// How long a run that was stopped waits for a recording that goes to a pipe.
const PIPE_PATIENCE: Duration = Duration::from_millis(300);

#[derive(Default)]
struct State {
    /// For each source, the frame that is being pushed, if there was room to keep it.
    offered: Vec<Option<Frame>>,
    /// By source and arrival, those that are in the session's queues.
    queued: BTreeMap<(usize, u64), Frame>,
    /// The partners that are starting.
    taken: Vec<(usize, Option<Frame>)>,
    /// The parameters of the next generation.
    coming: Option<Arc<str>>,
    shapes: Vec<Arc<Shape>>,
    may_wait: Vec<bool>,
    /// It began while frames flowed, and has yet to see one start of which it knows all.
    is_joining: bool,
    kept: u64,
    skipped: Vec<u64>,
}

pub(super) struct Recorder {
    path: PathBuf,
    names: Vec<String>,
    pools: Vec<Arc<BufferPool>>,
    state: Mutex<State>,
    /// The pools bound it.
    entries: Sender<Entry>,
    outcome: Mutex<Receiver<Result<(), Error>>>,
    /// Cameras may each have a clock of their own, so a live run's timeline is the wall clock's, as from this start.
    start: Option<(Duration, Instant)>,
}

impl Recorder {
    pub(super) fn create(
        path: &Path,
        options: &RunOptions,
        (names, text): (Vec<String>, &str),
        is_live: bool,
        protected: &mut Protected,
    ) -> Result<Self, Error> {
        let (recording, rotator) = Recording::create(
            path,
            (options.record_rotation, options.record_compressed),
            names.clone(),
            text,
            protected,
        )?;
        let (entries, to_write) = channel();
        let (written, outcome) = channel();
        let sources = names.len();
        let write = move || {
            let outcome = writer::write(recording, rotator, sources, to_write);
            drop(written.send(outcome.inspect_err(|error| log::error!("the run goes on unrecorded: {error}"))));
        };
        std::thread::Builder::new().name("recording".into()).spawn(write).map_err(Error::no_thread)?;
        let offered = names.iter().map(|_| None).collect();
        let state = State { offered, skipped: vec![0; sources], ..State::default() };
        Ok(Self {
            path: path.into(),
            pools: names.iter().map(|_| Arc::default()).collect(),
            names,
            state: Mutex::new(state),
            entries,
            outcome: Mutex::new(outcome),
            start: is_live.then(|| (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), Instant::now())),
        })
    }

    /// If the writer has failed, the entry's memory goes back at once, and `finish` has the error.
    fn send(&self, entry: Entry) {
        drop(self.entries.send(entry));
    }

    /// Says that the session is running already.
    pub(super) fn join(&self) {
        lock(&self.state).is_joining = true;
    }

    /// Call it before each session.
    pub(super) fn begin(&self, pictures: Vec<Description>, flows: &[usize]) -> Result<(), Error> {
        let is_live = |flow| pictures.iter().zip(flows).any(|(picture, other)| picture.is_live && other == flow);
        let may_wait = flows.iter().map(|flow| !is_live(flow)).collect();
        let recorded = pictures
            .into_iter()
            .zip(flows)
            .map(|(picture, &flow)| Description { recorded_flow: Some(flow), ..picture });
        let shapes = recorded.map(|picture| Shape::new(picture).map(Arc::new)).collect::<Result<_, _>>()?;
        let mut state = lock(&self.state);
        state.shapes = shapes;
        state.may_wait = may_wait;
        Ok(())
    }

    /// Calls `push`, which gives the frame to the session. It waits for room to keep the frame, unless that
    /// would hold a live source back.
    pub(super) fn around<T>(
        &self,
        shared: &Shared,
        source: usize,
        (surface, stamp): (&Surface, Stamp),
        push: impl FnOnce() -> T,
    ) -> Result<T, Error> {
        let lend = |timeout| self.pools[source].lend(surface.layout().sample_bytes(), timeout);
        let mut loan = lend(Duration::ZERO);
        let may_wait = lock(&self.state).may_wait[source];
        while loan.is_none() && may_wait && !shared.is_stopping() {
            loan = lend(POLL);
        }
        let (copied, pixels) = sync_channel(1);
        let time = self.start.map_or(stamp.timestamp, |(wall, start)| wall + start.elapsed());
        {
            let State { offered, shapes, .. } = &mut *lock(&self.state);
            offered[source] = loan.as_ref().map(|_| Frame { shape: shapes[source].clone(), stamp, time, pixels });
        }
        let copy = || {
            loan.take().map_or(Ok(()), |mut loan| io::pack(surface, &mut loan.pixels).map(|()| drop(copied.send(loan))))
        };
        let mut copy = Some(copy);
        // The host must not read managed memory while the GPU has it.
        copy.take_if(|_| surface.memory() == planeflow::memory::MemoryKind::Managed)
            .map_or(Ok(()), |mut copy| copy())?;
        let pushed = push();
        copy.map_or(Ok(()), |mut copy| copy())?;
        Ok(pushed)
    }

    /// Gives the writer the frames that start, and the changes between them.
    pub(super) fn hear(&self, event: SessionEvent) {
        let state = &mut *lock(&self.state);
        match event {
            SessionEvent::Arrived { source, arrival, .. } => {
                state.queued.extend(state.offered[source].take().map(|frame| ((source, arrival), frame)));
            }
            SessionEvent::Dropped { source, arrival, .. } => drop(state.queued.remove(&(source, arrival))),
            SessionEvent::Taken { source, arrival } => {
                state.taken.push((source, state.queued.remove(&(source, arrival))))
            }
            SessionEvent::Started { .. } if state.is_joining => {
                state.is_joining = state.taken.drain(..).any(|(_, frame)| frame.is_none());
            }
            // A frame goes with its skipped partner, or a replay would pair all the later ones wrongly.
            SessionEvent::Started { .. } if state.taken.iter().any(|(_, frame)| frame.is_none()) => {
                for (source, _) in state.taken.drain(..) {
                    state.skipped[source] += 1;
                    let count = state.skipped[source];
                    let name = &self.names[source];
                    if count == 10u64.pow(count.ilog10()) {
                        log::warn!(
                            "the recording has skipped {count} frame(s) of source {name:?}; record to a faster disk"
                        );
                    }
                }
            }
            SessionEvent::Started { .. } => {
                state.kept += state.taken.len() as u64;
                self.send(Entry::Frames(
                    state.taken.drain(..).filter_map(|(source, frame)| Some((source, frame?))).collect(),
                ));
            }
            SessionEvent::Updated { .. } => {
                if let Some(text) = state.coming.take() {
                    self.send(Entry::Change(text));
                }
            }
            _ => {}
        }
    }

    /// The session's next generation will have the parameters in `text`.
    pub(super) fn expect_change(&self, text: &Arc<str>) {
        lock(&self.state).coming = Some(text.clone());
    }

    /// Waits for the writer, calling `tick` meanwhile.
    pub(super) fn finish(&self, control: &Control, tick: &dyn Fn()) -> Result<RecordingSummary, Error> {
        let (frames, skipped) = {
            let state = lock(&self.state);
            (state.kept, state.skipped.clone())
        };
        let summary = RecordingSummary { path: self.path.clone(), frames, skipped: skipped.iter().sum() };
        self.send(Entry::End(skipped));
        let start = Instant::now();
        let is_pipe = self.path.exists() && !self.path.is_file();
        while !(is_pipe && control.is_stopped() && start.elapsed() > PIPE_PATIENCE) {
            match lock(&self.outcome).recv_timeout(POLL) {
                Ok(outcome) => return outcome.map(|()| summary),
                Err(RecvTimeoutError::Timeout) => tick(),
                Err(RecvTimeoutError::Disconnected) => return Err(Error::panicked("the recording")),
            }
        }
        Err(Error::new(format!("the recording to {:?} was given up", self.path), "check the program that reads it"))
    }
}
