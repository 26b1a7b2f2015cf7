//! Sources and sinks through GStreamer, which is loaded when it is first used.

mod caps;
mod encoder;
mod file;
mod import;
mod nvidia;
mod objects;
mod packer;
mod rtsp;
mod sink;
mod source;
mod sys;

use std::cell::Cell;
use std::ffi::CStr;
use std::ptr::{NonNull, null_mut};
use std::time::Duration;

pub(crate) use encoder::EncoderInput;
pub(super) use nvidia::{has_hardware_encoder, takes_nvmm};
use objects::{Counted, Object, c_text, message_of, taken};
pub(super) use rtsp::serve;
pub(super) use sink::create;
pub(super) use source::open;
use sys::gst;

use super::Media;
use super::address::Address;
use crate::{Error, ErrorKind};

/// For an encoder to empty itself.
const DRAINING: Duration = Duration::from_secs(60);
/// The element that we add to a description.
const END: &CStr = c"planeflow-end";

#[derive(Clone, Copy)]
enum State {
    Null = 1,
    Paused = 3,
    Playing = 4,
}

fn start() -> Result<(), Error> {
    let help = "install libgstreamer-plugins-base1.0-0, and gstreamer1.0-plugins-base and -good";
    let missing = |why| Error::new(format!("GStreamer is missing: {why}"), help).with_kind(ErrorKind::Unavailable);
    sys::load().map_err(missing)?;
    if nvidia::converter().is_some() {
        super::output::divert_stdout();
    }
    Ok(())
}

/// Whether GStreamer is there, with an element of that name.
pub fn has_gstreamer_element(name: &str) -> bool {
    // SAFETY: it gives a reference, or null.
    sys::load().is_ok_and(|gst| unsafe { Object::own((gst.gst_element_factory_find)(c_text(name).as_ptr())) }.is_some())
}

/// Its release, and those of NVIDIA's elements that it has.
pub fn describe_gstreamer() -> Result<String, Error> {
    start()?;
    // SAFETY: the text is ours.
    let version = unsafe { taken((gst().gst_version_string)()) };
    let found: Vec<&str> = nvidia::ELEMENTS.into_iter().filter(|name| has_gstreamer_element(name)).collect();
    Ok(if found.is_empty() { version } else { format!("{version}, with {}", found.join(", ")) })
}

/// Without its `gst:`.
fn description(address: &Address) -> &str {
    address.reveal().strip_prefix("gst:").unwrap_or_default()
}

/// A pipeline, which is shut down when this is dropped.
struct Running {
    pipeline: Object,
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
        const FATAL_ERRORS: u32 = 1;
        start().map_err(|error| error.about(media))?;
        let mut error = null_mut();
        // SAFETY: it gives a floating reference or null, and an error of ours or null.
        let (element, message) = unsafe {
            let element =
                (gst().gst_parse_launch_full)(c_text(description).as_ptr(), null_mut(), FATAL_ERRORS, &mut error);
            (
                NonNull::new(element).and_then(|element| Object::own((gst().g_object_ref_sink)(element.as_ptr()))),
                message_of(error),
            )
        };
        let pipeline = element.filter(|element| message.is_none() && element.is_a(gst().gst_pipeline_get_type));
        let pipeline = pipeline.ok_or_else(|| failed(media, message.as_deref().unwrap_or("it is no pipeline")))?;
        Ok(Self { pipeline, media: media.clone(), has_failed: Cell::new(false) })
    }

    fn end(&self) -> Result<Object, Error> {
        self.pipeline.child(END).ok_or_else(|| failed(&self.media, "it is not one chain"))
    }

    /// Returns whether it has a live source.
    fn set_state(&self, state: State) -> Result<bool, Error> {
        const FAILURE: u32 = 0;
        const NO_PREROLL: u32 = 3;
        // SAFETY: the pipeline is alive.
        match unsafe { (gst().gst_element_set_state)(self.pipeline.pointer(), state as u32) } {
            FAILURE => Err(self.check().err().unwrap_or_else(|| failed(&self.media, "an element did not start"))),
            outcome => Ok(outcome == NO_PREROLL),
        }
    }

    /// Where its clock stood when it began to play.
    fn base_time(&self) -> Duration {
        // SAFETY: the pipeline is alive.
        Duration::from_nanos(unsafe { (gst().gst_element_get_base_time)(self.pipeline.pointer()) })
    }

    /// Whether the stream ended within `timeout`, unless it failed. Other messages are thrown away, or they would pile up.
    fn has_ended(&self, timeout: Duration) -> Result<bool, Error> {
        // SAFETY: a pipeline has a bus, and each reference that these calls give is ours.
        unsafe {
            let Some(bus) = Object::own((gst().gst_element_get_bus)(self.pipeline.pointer())) else { return Ok(false) };
            let message = (gst().gst_bus_timed_pop_filtered)(
                bus.pointer(),
                timeout.as_nanos() as u64,
                sys::ERROR | sys::END_OF_STREAM,
            );
            let Some(_held) = NonNull::new(message.cast()).map(Counted) else { return Ok(false) };
            if (*message).kind != sys::ERROR {
                return Ok(true);
            }
            self.has_failed.set(true);
            let mut error = null_mut();
            (gst().gst_message_parse_error)(message, &mut error, null_mut());
            Err(failed(&self.media, message_of(error).unwrap_or_default()))
        }
    }

    fn drain(&self, source: &Object) -> Result<(), Error> {
        // SAFETY: the element is alive.
        if self.has_failed.get() || unsafe { (gst().gst_app_src_end_of_stream)(source.pointer()) } != 0 {
            return Err(failed(&self.media, "it has stopped"));
        }
        self.has_ended(DRAINING)?.then_some(()).ok_or_else(|| failed(&self.media, "it did not finish"))
    }

    fn check(&self) -> Result<(), Error> {
        self.has_ended(Duration::ZERO).map(drop)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Going down does not fail.
        let _ = self.set_state(State::Null);
    }
}
