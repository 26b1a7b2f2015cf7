//! The ends that the program itself pushes to and pulls from.

use std::collections::HashMap;
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, SendTimeoutError, Sender};
use planeflow::surface::Surface;
use planeflow::{Frame, Stamp};

use super::Control;
use super::shared::POLL;
use crate::endpoint::{Description, Next, Sink, Source};
use crate::{Error, ErrorKind};

/// The run's side of each `app:` source and sink, by name.
#[derive(Default)]
pub(super) struct AppEnds {
    pub(super) sources: HashMap<String, Receiver<(Surface, Stamp)>>,
    pub(super) sinks: HashMap<String, Sender<Vec<Option<Frame>>>>,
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
