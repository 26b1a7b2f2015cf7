//! The ends that the program itself pushes to and pulls from.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, SendTimeoutError, Sender};
use planeflow::surface::Surface;
use planeflow::{Frame, Graph, Stamp};

use super::Control;
use super::drain::Drain;
use super::shared::{POLL, lock};
use crate::endpoint::{Description, Next, Sink, Source};
use crate::{Error, ErrorKind, List};

/// The run's side of each `app:` source and sink, by name.
#[derive(Default)]
pub(super) struct AppEnds {
    pub(super) sources: HashMap<String, Receiver<(Surface, Stamp)>>,
    pub(super) sinks: HashMap<String, Sender<Vec<Option<Frame>>>>,
    pub(super) together: Option<Together>,
}

/// `app:` sinks that are pulled frame by frame, as one batch under the first one's name.
#[derive(Clone, Default)]
pub(crate) struct Together {
    /// In the file's order.
    pub(crate) names: Vec<String>,
    /// The list that each holds, if it does, once the run has started.
    pub(crate) lists: Arc<Mutex<Vec<Option<List>>>>,
}

impl Together {
    /// Gives the first one's drain the work of all.
    pub(super) fn join(&self, drains: &mut [Drain], graph: &Graph) {
        let list = |name: &String| graph.spec(graph.find(name)?)?.content_as().cloned();
        *lock(&self.lists) = self.names.iter().map(list).collect();
        let mut own: Vec<&mut Drain> = drains.iter_mut().filter(|drain| self.names.contains(&drain.name)).collect();
        let mut members = own.iter().map(|drain| (drain.name.clone(), drain.done.clone())).collect();
        own.iter_mut().for_each(|drain| drain.members = Some(std::mem::take(&mut members)));
    }
}

fn needs_handle() -> Error {
    Error::new("`app:` is for a program that pushes or pulls frames", "give a file, or use `Pipeline::start`")
        .at_key("uri")
}

impl AppEnds {
    pub(super) fn source(&mut self, name: &str, description: Description) -> Result<Box<dyn Source>, Error> {
        Ok(Box::new(Pushed { frames: self.sources.remove(name).ok_or_else(needs_handle)?, description }))
    }

    pub(super) fn sink(&mut self, name: &str, control: &Control) -> Result<Box<dyn Sink>, Error> {
        let frames = self.sinks.remove(name).ok_or_else(needs_handle)?;
        Ok(Box::new(Pulled { name: name.into(), frames, control: control.clone() }))
    }
}

struct Pushed {
    frames: Receiver<(Surface, Stamp)>,
    description: Description,
}

impl Source for Pushed {
    fn describe(&self) -> &Description {
        &self.description
    }

    fn next(&mut self, timeout: Duration) -> Result<Next, Error> {
        Ok(match self.frames.recv_timeout(timeout) {
            Ok((surface, stamp)) => Next::Frame(surface, stamp),
            Err(RecvTimeoutError::Timeout) => Next::Nothing,
            Err(RecvTimeoutError::Disconnected) => Next::End,
        })
    }
}

struct Pulled {
    name: String,
    frames: Sender<Vec<Option<Frame>>>,
    control: Control,
}

impl Sink for Pulled {
    fn write(&mut self, frame: Frame) -> Result<(), Error> {
        self.write_batch(vec![Some(frame)])
    }

    /// Once the run is stopped, a frame that nobody pulls is given up.
    fn write_batch(&mut self, mut slots: Vec<Option<Frame>>) -> Result<(), Error> {
        loop {
            slots = match self.frames.send_timeout(slots, POLL) {
                Ok(()) => return Ok(()),
                Err(_) if self.control.is_stopped() => return Ok(()),
                Err(SendTimeoutError::Timeout(slots)) => slots,
                Err(SendTimeoutError::Disconnected(_)) => {
                    let message = format!("sink {:?} has frames that were not pulled", self.name);
                    return Err(Error::new(message, "pull until there are no more, or stop the run")
                        .with_kind(ErrorKind::Closed));
                }
            };
        }
    }
}
