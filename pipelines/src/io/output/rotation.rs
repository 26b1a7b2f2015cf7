//! Starting a new file every so often, and deleting the oldest.

use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::{Destination, history};
use crate::Error;

/// When an output starts a new file, and how many earlier ones are kept. By default never, and all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rotation {
    /// A file ends once it has this many bytes.
    pub bytes: Option<u64>,
    /// A file ends this long after its first frame.
    pub time: Option<Duration>,
    /// The most earlier files to keep.
    pub keep_files: Option<u64>,
    /// The most bytes that they may have together.
    pub keep_bytes: Option<u64>,
}

impl Rotation {
    pub(in crate::io) fn rotates(&self) -> bool {
        self.bytes.is_some() || self.time.is_some()
    }

    pub(in crate::io) fn has_limit(&self) -> bool {
        self.keep_files.is_some() || self.keep_bytes.is_some()
    }

    pub(in crate::io) fn keeps(&self, files: u64, bytes: u64) -> bool {
        self.keep_files.is_none_or(|most| files <= most) && self.keep_bytes.is_none_or(|most| bytes <= most)
    }
}

/// Tells when the file at a destination is full, and closes it on a thread of its own so that no frame waits.
pub(crate) struct Rotator {
    destination: Destination,
    /// When the file got its first frame, and that frame's timestamp.
    start: Option<(Instant, Duration)>,
    closing: Option<JoinHandle<Result<(), Error>>>,
}

impl Rotator {
    pub(in crate::io) fn new(destination: &Destination) -> Self {
        Self { destination: destination.clone(), start: None, closing: None }
    }

    /// Whether the frame of `timestamp` belongs in a new file.
    pub(crate) fn is_due(&self, timestamp: Duration) -> bool {
        let Some((path, (opened, first))) = self.destination.file().zip(self.start) else { return false };
        let Rotation { bytes, time, .. } = self.destination.rotation;
        // A file is read faster than its clock runs, and a camera's clock may stand still.
        time.is_some_and(|time| opened.elapsed().max(timestamp.saturating_sub(first)) >= time)
            || bytes.is_some_and(|bytes| path.metadata().is_ok_and(|about| about.len() >= bytes))
    }

    /// Call it after each frame. `close` ends the file before, if this frame began a new one.
    pub(crate) fn wrote(
        &mut self,
        timestamp: Duration,
        close: Option<impl FnOnce() -> Result<(), Error> + Send + 'static>,
    ) -> Result<(), Error> {
        let is_new = close.is_some() || self.start.is_none();
        if is_new || self.closing.as_ref().is_some_and(JoinHandle::is_finished) {
            self.wait()?;
        }
        if !is_new {
            return Ok(());
        }
        self.start = Some((Instant::now(), timestamp));
        let destination = self.destination.clone();
        let prunes = destination.is_capture && destination.rotation.has_limit();
        if close.is_some() || prunes {
            let work = move || {
                close.map_or(Ok(()), |close| close())?;
                let Some(path) = destination.file().filter(|_| prunes) else { return Ok(()) };
                history::prune(path, destination.companion.as_deref(), &destination.rotation)
                    .map_err(|error| Error::io("delete the oldest files of", path, &error))
            };
            let thread = std::thread::Builder::new().name("rotation".into()).spawn(work);
            self.closing = Some(thread.map_err(Error::no_thread)?);
        }
        Ok(())
    }

    /// Until the earlier files are whole.
    pub(crate) fn wait(&mut self) -> Result<(), Error> {
        self.closing.take().map_or(Ok(()), |thread| thread.join().unwrap_or_else(|_| Err(Error::panicked("rotation"))))
    }
}
