//! The thread that writes a recording.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use planeflow::Stamp;

use super::buffers::Loan;
use crate::Error;
use crate::io::{Change, Recording, Rotator, Shape};

/// How long a frame may wait in an unfinished chunk, where a kill would lose it.
const LINGER: Duration = Duration::from_millis(250);

pub(super) struct Frame {
    pub(super) shape: Arc<Shape>,
    pub(super) stamp: Stamp,
    /// On a viewer's timeline.
    pub(super) time: Duration,
    /// They are copied once the frame is on its way through the stages.
    pub(super) pixels: Receiver<Loan>,
}

pub(super) enum Entry {
    /// A set of partners, each with its source.
    Frames(Vec<(usize, Frame)>),
    /// The parameters that hold from the next frames on.
    Change(Arc<str>),
    /// With each source's skipped frames.
    End(Vec<u64>),
}

/// Keeps this thread from taking a core off the stages when it wakes, and out of a real-time policy that it inherited.
fn give_way() {
    // SAFETY: zeros are a valid `sched_param`, and the one that this policy needs. A refusal changes nothing.
    unsafe { libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_BATCH, &std::mem::zeroed()) };
}

/// One source's changes of parameters.
#[derive(Clone, Default)]
struct Changes {
    /// They are written before its next frame.
    coming: VecDeque<Change>,
    last_written: Option<Change>,
}

struct Writer {
    recording: Recording,
    rotator: Rotator,
    changes: Vec<Changes>,
}

impl Writer {
    /// Returns the full file. The new one starts with the parameters that hold, so that it can be replayed alone.
    fn rotate(&mut self) -> Result<Recording, Error> {
        for changes in &mut self.changes {
            if let Some(change) = changes.last_written.take() {
                changes.coming.push_front(change);
            }
        }
        let next = self.recording.successor()?;
        Ok(std::mem::replace(&mut self.recording, next))
    }

    fn write_frame(&mut self, source: usize, Frame { shape, stamp, time, pixels }: Frame) -> Result<(), Error> {
        let changes = &mut self.changes[source];
        while let Some(change) = changes.coming.pop_front() {
            self.recording.write_change(source, changes.last_written.insert(change), time)?;
        }
        // They fail to come only with an error that the source reports.
        pixels.recv().map_or(Ok(()), |loan| self.recording.write_frame(source, &shape, &loan.pixels, stamp, time))
    }

    fn write_frames(&mut self, frames: Vec<(usize, Frame)>) -> Result<(), Error> {
        let time = frames.first().map(|(.., frame)| frame.time).unwrap_or_default();
        let full = self.rotator.is_due(time).then(|| self.rotate()).transpose()?;
        let written = frames.into_iter().try_for_each(|(source, frame)| self.write_frame(source, frame));
        written.and(self.rotator.wrote(time, full.map(|full| move || full.finish(&[]))))
    }

    /// Returns each source's skipped frames.
    fn follow(&mut self, entries: Receiver<Entry>) -> Result<Vec<u64>, Error> {
        let mut number = 0;
        let mut due: Option<Instant> = None;
        loop {
            if due.take_if(|due| *due <= Instant::now()).is_some() {
                self.recording.flush()?;
            }
            match entries.recv_timeout(due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()))) {
                Ok(Entry::Frames(frames)) => {
                    self.write_frames(frames)?;
                    due.get_or_insert(Instant::now() + LINGER);
                }
                Ok(Entry::Change(text)) => {
                    number += 1;
                    for changes in &mut self.changes {
                        changes.coming.push_back(Change { number, text: text.clone() });
                    }
                }
                Ok(Entry::End(skipped)) => return Ok(skipped),
                Err(RecvTimeoutError::Disconnected) => return Ok(Vec::new()),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }
}

pub(super) fn write(
    recording: Recording,
    rotator: Rotator,
    sources: usize,
    entries: Receiver<Entry>,
) -> Result<(), Error> {
    give_way();
    let mut writer = Writer { recording, rotator, changes: vec![Changes::default(); sources] };
    let skipped = writer.follow(entries);
    let earlier = writer.rotator.wait();
    writer.recording.finish(&skipped?).and(earlier)
}
