//! Sources and sinks of your own, which pipeline files name by a scheme.
//!
//! Each runs on a thread of its own. A source gets the queues, pairing, reconnection and recording that a camera has.

mod description;
mod registry;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use description::Description;
pub(crate) use description::{Clock, Holding, Listed, Remote};
use planeflow::memory::Allocator;
use planeflow::profile::Link;
use planeflow::surface::{Format, Surface};
use planeflow::{Frame, FrameSpec, Size, Stamp};
pub(crate) use registry::{is_registered, open_sink, open_source};
pub use registry::{register_sink, register_source};

use crate::Error;

/// What a table asks of an endpoint. A sink's has only the first two.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Request<'a> {
    /// What follows `SCHEME:` in its `uri`, with any `${NAME}` filled in.
    pub address: &'a str,
    /// The table's name.
    pub name: &'a str,
    /// The format that the source is to give.
    pub format: Option<Format>,
    /// Likewise, the size.
    pub size: Option<Size>,
    /// The rate that it is to give them at.
    pub fps: Option<f64>,
}

/// What a source has when it is asked for a frame.
#[expect(clippy::large_enum_variant, reason = "nearly all are frames")]
pub enum Next {
    /// Sequence numbers rise, and skip the frames that were lost. The surface is read in place where it can be, and
    /// dropped after that.
    Frame(Surface, Stamp),
    /// None came in time, or one that was damaged.
    Nothing,
    /// There will be no more.
    End,
}

/// What a run tells a source before its first frame.
#[doc(hidden)]
#[derive(Clone)]
pub struct Preparation {
    /// Of the memory that the plan takes fastest.
    pub(crate) allocator: Arc<dyn Allocator>,
    /// Whether a stage will meter its frames.
    pub(crate) is_metered: bool,
}

/// What an `exposure` stage has found of one frame.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Metering {
    pub(crate) timestamp: Duration,
    /// How many times brighter it should have been.
    pub(crate) ratio: f64,
    pub(crate) speed: f64,
    pub(crate) max_gain: f64,
}

/// The counts of a link to another process, which its end keeps up to date.
#[doc(hidden)]
pub type LinkCounts = Arc<Mutex<Link>>;

/// Gives frames, in memory of its own.
pub trait Source: Send {
    /// What they are.
    fn describe(&self) -> &Description;

    /// Waits up to about `timeout` for the next one. An error from a live source says that it was lost.
    fn next(&mut self, timeout: Duration) -> Result<Next, Error>;

    /// Sets one of its controls, from the table's `controls` or during the run.
    fn control(&mut self, name: &str, _value: i64) -> Result<(), Error> {
        Err(Error::new(format!("this source has no control {name:?}"), "remove it"))
    }

    #[doc(hidden)]
    fn prepare(&mut self, _run: &Preparation) -> Result<(), Error> {
        Ok(())
    }

    #[doc(hidden)]
    fn expose(&mut self, _metering: Metering) -> Result<(), Error> {
        Ok(())
    }

    #[doc(hidden)]
    fn link(&self) -> Option<LinkCounts> {
        None
    }
}

/// Takes frames whose work has ended, in order. Their surfaces are in the host's memory.
pub trait Sink: Send {
    /// Whether it can take frames of `spec`. It is asked before the first, and again if a folder's pictures change.
    fn accepts(&self, _spec: &FrameSpec) -> Result<(), Error> {
        Ok(())
    }

    /// Takes a frame. While that is kept, its surface cannot be used for a later one.
    fn write(&mut self, frame: Frame) -> Result<(), Error>;

    /// Takes a batch, in which a slot that was late has no frame.
    fn write_batch(&mut self, slots: Vec<Option<Frame>>) -> Result<(), Error> {
        slots.into_iter().flatten().try_for_each(|frame| self.write(frame))
    }

    /// Makes its output whole. A run over files that fails drops the sink instead.
    fn finish(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }

    /// Whether it can take a frame, after waiting up to about `timeout` for that.
    #[doc(hidden)]
    fn has_room(&mut self, _timeout: Duration) -> bool {
        true
    }

    /// Says that the input has ended, and likewise waits until all has arrived.
    #[doc(hidden)]
    fn has_delivered(&mut self, _timeout: Duration) -> bool {
        true
    }

    #[doc(hidden)]
    fn link(&self) -> Option<LinkCounts> {
        None
    }
}
