//! A run on a thread of its own.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Mutex;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, bounded};
use planeflow::surface::{Layout, Surface};
use planeflow::{Frame, SessionError, Stamp};

use super::app::{AppEnds, Together};
use super::shared::lock;
use super::{Control, RunOptions, Status, Summary};
use crate::error::suggest;
use crate::io::Uri;
use crate::{Error, ErrorKind, Pipeline};

struct Inlet {
    layout: Layout,
    /// `None` once it is closed.
    frames: Mutex<Option<Sender<(Surface, Stamp)>>>,
}

/// A pipeline that runs while its caller does other things. Any thread may call its methods. Dropping it stops the run.
///
/// The program pushes the frames of each source, and pulls those of each sink, whose `uri` is `app:`.
pub struct Running {
    control: Control,
    inlets: HashMap<String, Inlet>,
    outlets: HashMap<String, Receiver<Vec<Option<Frame>>>>,
    thread: Option<JoinHandle<Result<Summary, Error>>>,
}

impl Pipeline {
    /// As [`run`](Self::run), but returns once frames can flow.
    pub fn start(&self, options: &RunOptions) -> Result<Running, Error> {
        self.start_with(options, None)
    }

    pub(crate) fn start_with(&self, options: &RunOptions, together: Option<Together>) -> Result<Running, Error> {
        let control = options.control.clone();
        let mut running = Running { control, inlets: HashMap::new(), outlets: HashMap::new(), thread: None };
        let mut ends = AppEnds { together, ..AppEnds::default() };
        for source in self.sources.iter().filter(|source| source.value.uri == Uri::App) {
            let layout = source.value.as_declared().map_err(|error| source.blame(error))?.layout;
            let (sender, receiver) = bounded(1);
            running.inlets.insert(source.name.clone(), Inlet { layout, frames: Mutex::new(Some(sender)) });
            ends.sources.insert(source.name.clone(), receiver);
        }
        for sink in self.sinks.iter().filter(|sink| sink.value.uri == Uri::App) {
            // A frame that waited here would grow old where no queue can replace it.
            let (sender, receiver) = bounded(0);
            running.outlets.insert(sink.name.clone(), receiver);
            ends.sinks.insert(sink.name.clone(), sender);
        }
        let pipeline = self.portable();
        let options = options.clone();
        let (beat, heard) = bounded(1);
        let run = move || pipeline()?.run_with(&options, ends, &|_| _ = beat.try_send(()));
        let thread = std::thread::Builder::new().name("pipeline".into()).spawn(run).map_err(Error::no_thread)?;
        running.thread = Some(thread);
        match heard.recv() {
            Ok(()) => Ok(running),
            Err(_) => Err(running.join().err().unwrap_or_else(|| Error::internal("a run ended without starting"))),
        }
    }
}

fn find<'a, T>(ends: &'a HashMap<String, T>, role: &str, name: &str) -> Result<&'a T, Error> {
    ends.get(name).ok_or_else(|| {
        let help =
            if ends.is_empty() { "give it that `uri`".into() } else { suggest(name, ends.keys().map(String::as_str)) };
        Error::new(format!("no `app:` {role} is named {name:?}"), help)
    })
}

impl Running {
    /// Gives a frame to the source called `name`, and waits up to `timeout` for room. Leave the surface unchanged until
    /// its results are out.
    pub fn push(&self, name: &str, surface: &Surface, stamp: Stamp, timeout: Duration) -> Result<(), Error> {
        let Inlet { layout, frames } = find(&self.inlets, "source", name)?;
        if !layout.same_picture(surface.layout()) {
            let [expected, found] = [layout, surface.layout()].map(|layout| Box::new(layout.clone()));
            return Err(SessionError::WrongPicture { name: name.into(), expected, found }.into());
        }
        let frames = lock(frames).clone();
        match frames
            .map(|frames| frames.send_timeout((surface.clone(), stamp), timeout).map_err(|error| error.is_timeout()))
        {
            Some(Ok(())) => Ok(()),
            Some(Err(true)) => Err(SessionError::TimedOut(timeout).into()),
            _ => {
                let help = "it was closed, or the run has ended and `join` says why";
                Err(Error::new(format!("source {name:?} takes no more frames"), help).with_kind(ErrorKind::Closed))
            }
        }
    }

    /// Says that the source called `name` has no more frames.
    pub fn close(&self, name: &str) -> Result<(), Error> {
        *lock(&find(&self.inlets, "source", name)?.frames) = None;
        Ok(())
    }

    /// The next frame of the sink called `name`, or `None` once it has ended. [`join`](Self::join) then says how.
    pub fn pull(&self, name: &str, timeout: Duration) -> Result<Option<Frame>, Error> {
        match self.pull_batch(name, timeout)? {
            Some(slots) if slots.len() > 1 => Err(Error::new(format!("sink {name:?} is a batch"), "use `pull_batch`")),
            slots => Ok(slots.and_then(|mut slots| slots.pop()?)),
        }
    }

    /// Likewise, for a sink with `inputs`. A slot that was late has no frame.
    pub fn pull_batch(&self, name: &str, timeout: Duration) -> Result<Option<Vec<Option<Frame>>>, Error> {
        match find(&self.outlets, "sink", name)?.recv_timeout(timeout) {
            Ok(slots) => Ok(Some(slots)),
            Err(RecvTimeoutError::Timeout) => Err(SessionError::TimedOut(timeout).into()),
            Err(RecvTimeoutError::Disconnected) => Ok(None),
        }
    }

    /// [`Control::set`], with a wait for its answer.
    pub fn set(&self, key: &str, value: impl Display) -> Result<u64, Error> {
        self.control.set(key, value).wait()
    }

    /// How the run stands, until it has ended.
    pub fn status(&self) -> Option<Status> {
        self.control.status()
    }

    /// For updates, cameras that come and go, and the profile.
    pub fn control(&self) -> &Control {
        &self.control
    }

    /// As [`Control::stop`].
    pub fn stop(&self) {
        self.control.stop();
    }

    /// Closes the `app:` sources, and waits for the run to end. A camera's run must be stopped first.
    pub fn join(mut self) -> Result<Summary, Error> {
        self.wait().unwrap_or_else(|| Err(Error::internal("a run was waited for twice")))
    }

    fn wait(&mut self) -> Option<Result<Summary, Error>> {
        self.inlets.clear();
        self.outlets.clear();
        Some(self.thread.take()?.join().unwrap_or_else(|_| Err(Error::panicked("the run"))))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.thread.is_some() {
            self.stop();
        }
        if let Some(Err(error)) = self.wait() {
            log::warn!("{error}");
        }
    }
}
