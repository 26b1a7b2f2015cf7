//! Who reads and writes video: FFmpeg, GStreamer, or a hardware encoder through that.

use std::sync::Arc;

use planeflow::{FrameSpec, Scan};
use planeflow_board::{Identity, system_root};

use super::{Codec, Encoding};
use crate::Error;
use crate::io::{EncoderInput, Media, Uri, gst, has_gstreamer_element};

const VARIABLE: &str = "PLANEFLOW_VIDEO";

#[derive(Clone, Copy, PartialEq)]
pub(in crate::io) enum Backend {
    Ffmpeg,
    Gstreamer,
    /// GStreamer, for the sake of NVIDIA's codecs.
    Jetson,
}

/// For files and RTSP cameras. FFmpeg is the usual one, since it finds all damage.
pub(in crate::io) fn backend() -> Result<Backend, Error> {
    let is_jetson = || Identity::read(&system_root()).is_some_and(|identity| identity.is_jetson());
    match std::env::var(VARIABLE).unwrap_or_default().as_str() {
        "ffmpeg" => Ok(Backend::Ffmpeg),
        "gstreamer" => Ok(Backend::Gstreamer),
        "" if cfg!(feature = "gstreamer") => Ok(Backend::Gstreamer),
        "" if is_jetson() && has_gstreamer_element("nvvidconv") => Ok(Backend::Jetson),
        "" => Ok(Backend::Ffmpeg),
        other => Err(Error::new(format!("{VARIABLE} is {other:?}"), "set it to `ffmpeg` or `gstreamer`, or unset it")),
    }
}

/// That a sink's frames go to one of NVIDIA's elements, which take NV12.
#[derive(Clone, Copy)]
pub(crate) struct HardwareUse;

/// `None` if `uri` has no such use for frames of `spec`.
pub(crate) fn hardware_use(uri: &Uri, spec: &FrameSpec) -> Option<HardwareUse> {
    let Uri::Media(media) = uri else { return None };
    let is_encoded = || spec.tags.scan == Scan::Progressive && gst::has_hardware_encoder(spec.size);
    let is_used = match media {
        Media::Description(_) => gst::takes_nvmm(media),
        Media::Rtsp(_) => is_encoded(),
        Media::File(path) => {
            let is_h264 = Encoding::of(path).is_ok_and(|encoding| encoding.codec == Codec::H264);
            is_h264 && backend().is_ok_and(|backend| backend != Backend::Ffmpeg) && is_encoded()
        }
    };
    is_used.then_some(HardwareUse)
}

impl HardwareUse {
    /// The buffers that the GPU can make its frames of `spec` in. Clips wait in the host's memory.
    pub(crate) fn input(self, uri: &Uri, spec: &FrameSpec) -> Option<Arc<EncoderInput>> {
        (!uri.is_clips()).then(|| EncoderInput::new(spec)).flatten().map(Arc::new)
    }
}
