//! Recording the frames that a run's stages take, and the changes of their parameters.

mod ledger;
mod scribe;
mod stock;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use ledger::Ledger;
use planeflow::surface::Surface;
use planeflow::{Counts, Session, Stamp};
use scribe::{Entry, Frame};
use stock::Stock;

use super::shared::{POLL, Shared, lock};
use super::{Control, RecordingSummary};
use crate::io::{self, Described, Protected, Recording, Rotation, Shape};
use crate::{Error, Pipeline};

/// How long a run that was stopped waits for a recording that goes to a pipe.
const PIPE_PATIENCE: Duration = Duration::from_millis(300);

struct Books {
    ledger: Ledger<Frame>,
    shapes: Vec<Arc<Shape>>,
    may_wait: Vec<bool>,
    kept: u64,
    skipped: Vec<u64>,
}

pub(super) struct Recorder {
    path: PathBuf,
    names: Vec<String>,
    stocks: Vec<Arc<Stock>>,
    books: Mutex<Books>,
    /// The stocks bound it.
    entries: Sender<Entry>,
    outcome: Mutex<Receiver<Result<(), Error>>>,
    /// Cameras may each have a clock of their own, so a live run's timeline is the wall clock's, as from this start.
    start: Option<(Duration, Instant)>,
}

impl Recorder {
    pub(super) fn create(
        path: &Path,
        rotation: Rotation,
        pipeline: &Pipeline,
        is_live: bool,
        protected: &mut Protected,
    ) -> Result<Self, Error> {
        let names: Vec<String> = pipeline.sources.iter().map(|source| source.name.clone()).collect();
        let (recording, rotator) = Recording::create(path, rotation, names.clone(), &pipeline.text, protected)?;
        let ((entries, to_write), (written, outcome), sources) = (channel(), channel(), names.len());
        let write = move || {
            let outcome = scribe::write(recording, rotator, sources, to_write);
            drop(written.send(outcome.inspect_err(|error| log::error!("the run goes on unrecorded: {error}"))));
        };
        std::thread::Builder::new().name("recording".into()).spawn(write).map_err(Error::no_thread)?;
        let books = Books {
            ledger: Ledger::new(&[]),
            shapes: Vec::new(),
            may_wait: Vec::new(),
            kept: 0,
            skipped: vec![0; sources],
        };
        Ok(Self {
            path: path.into(),
            stocks: names.iter().map(|_| Arc::default()).collect(),
            names,
            books: Mutex::new(books),
            entries,
            outcome: Mutex::new(outcome),
            start: is_live.then(|| (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(), Instant::now())),
        })
    }

    /// If the writer has failed, the entry's memory goes back at once, and `finish` has the error.
    fn send(&self, entry: Entry) {
        drop(self.entries.send(entry));
    }

    /// Call it before each session.
    pub(super) fn begin(&self, pictures: Vec<Described>, flows: &[usize]) -> Result<(), Error> {
        let is_live = |flow| pictures.iter().zip(flows).any(|(picture, other)| picture.is_live && other == flow);
        let may_wait = flows.iter().map(|flow| !is_live(flow)).collect();
        let recorded =
            pictures.into_iter().zip(flows).map(|(picture, &flow)| Described { recorded_flow: Some(flow), ..picture });
        let shapes = recorded.map(|picture| Shape::new(picture).map(Arc::new)).collect::<Result<_, _>>()?;
        let mut books = lock(&self.books);
        (books.ledger, books.shapes, books.may_wait) = (Ledger::new(flows), shapes, may_wait);
        self.send(Entry::Session);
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
        let lend = |timeout| self.stocks[source].lend(surface.layout().sample_bytes(), timeout);
        let (mut loan, may_wait) = (lend(Duration::ZERO), lock(&self.books).may_wait[source]);
        while loan.is_none() && may_wait && !shared.is_stopping() {
            loan = lend(POLL);
        }
        let (copied, pixels) = sync_channel(1);
        let time = self.start.map_or(stamp.timestamp, |(wall, start)| wall + start.elapsed());
        {
            let Books { ledger, shapes, .. } = &mut *lock(&self.books);
            ledger.expect(source, loan.as_ref().map(|_| Frame { shape: shapes[source].clone(), stamp, time, pixels }));
        }
        let pushed = push();
        if let Some(mut loan) = loan {
            io::pack(surface, &mut loan.pixels)?;
            drop(copied.send(loan));
        }
        self.settle(&shared.session);
        Ok(pushed)
    }

    /// Gives the writer the frames that the session has taken.
    pub(super) fn settle(&self, session: &Session) {
        let mut books = lock(&self.books);
        let mut started = Vec::new();
        for (source, place, frame) in books.ledger.settle(&session.counts()) {
            if let Some(frame) = frame {
                books.kept += 1;
                started.push((source, place, frame));
                continue;
            }
            books.skipped[source] += 1;
            let (count, name) = (books.skipped[source], &self.names[source]);
            if count == 10u64.pow(count.ilog10()) {
                log::warn!("the recording has skipped {count} frame(s) of source {name:?}; record to a faster disk");
            }
        }
        if !started.is_empty() {
            self.send(Entry::Frames(started));
        }
    }

    /// Calls `update`, which gives the session the parameters in `text` and returns its counts at that moment.
    pub(super) fn around_update(
        &self,
        text: &Arc<str>,
        update: impl FnOnce() -> Result<Counts, Error>,
    ) -> Result<Counts, Error> {
        let (applied, outcome) = sync_channel(1);
        self.send(Entry::Update(outcome));
        update().inspect(|counts| {
            drop(applied.send((text.clone(), counts.sources.iter().map(|source| source.started).collect())));
        })
    }

    /// Waits for the writer, calling `tick` meanwhile.
    pub(super) fn finish(&self, control: &Control, tick: &dyn Fn()) -> Result<RecordingSummary, Error> {
        let (frames, skipped) = {
            let books = lock(&self.books);
            (books.kept, books.skipped.clone())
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
