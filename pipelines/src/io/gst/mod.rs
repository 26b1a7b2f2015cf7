//! Sources and sinks through GStreamer.

mod caps;
mod file;
mod sink;
mod source;

use std::cell::Cell;

use gstreamer::prelude::*;
use gstreamer::{ClockTime, Element, MessageType, MessageView, Pipeline, State, StateChangeSuccess};
use gstreamer_app::AppSrc;
pub(super) use sink::create;
pub(super) use source::open;

use super::Media;
use super::address::Address;
use crate::Error;

/// For an encoder to empty itself.
const DRAINING: ClockTime = ClockTime::from_seconds(60);

/// Without its `gst:`.
fn description(address: &Address) -> &str {
    address.reveal().strip_prefix("gst:").unwrap_or_default()
}

/// A pipeline, which is shut down when this is dropped.
struct Running {
    pipeline: Pipeline,
    media: Media,
    has_failed: Cell<bool>,
}

fn failed(media: &Media, why: impl std::fmt::Display) -> Error {
    Error::new(
        format!("GStreamer failed on {media}: {}", media.scrub(&why.to_string())),
        "try it with `gst-launch-1.0`; a plugin may need installing",
    )
}

impl Running {
    fn parse(media: &Media, description: &str) -> Result<Self, Error> {
        gstreamer::init().map_err(|error| failed(media, error))?;
        let element = gstreamer::parse::launch_full(description, None, gstreamer::ParseFlags::FATAL_ERRORS)
            .map_err(|error| failed(media, error))?;
        let pipeline = element.downcast().map_err(|_| failed(media, "it is no pipeline"))?;
        Ok(Self { pipeline, media: media.clone(), has_failed: Cell::new(false) })
    }

    /// The element that we added to the description.
    fn end<T: IsA<Element>>(&self) -> Result<T, Error> {
        self.pipeline
            .by_name("planeflow-end")
            .and_then(|end| end.downcast().ok())
            .ok_or_else(|| failed(&self.media, "it is not one chain"))
    }

    fn set_state(&self, state: State) -> Result<StateChangeSuccess, Error> {
        self.pipeline.set_state(state).map_err(|error| self.check().err().unwrap_or_else(|| failed(&self.media, error)))
    }

    /// Whether the stream ended within `timeout`, unless it failed. Other messages are thrown away, or they would pile up.
    fn has_ended(&self, timeout: ClockTime) -> Result<bool, Error> {
        let message = self
            .pipeline
            .bus()
            .and_then(|bus| bus.timed_pop_filtered(timeout, &[MessageType::Error, MessageType::Eos]));
        match message.as_ref().map(|message| message.view()) {
            Some(MessageView::Error(error)) => {
                self.has_failed.set(true);
                Err(failed(&self.media, error.error()))
            }
            other => Ok(other.is_some()),
        }
    }

    fn drain(&self, source: &AppSrc) -> Result<(), Error> {
        if self.has_failed.get() {
            return Err(failed(&self.media, "it has stopped"));
        }
        source.end_of_stream().map_err(|error| failed(&self.media, error))?;
        self.has_ended(DRAINING)?.then_some(()).ok_or_else(|| failed(&self.media, "it did not finish"))
    }

    fn check(&self) -> Result<(), Error> {
        self.has_ended(ClockTime::ZERO).map(drop)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Going down does not fail.
        let _ = self.pipeline.set_state(State::Null);
    }
}
