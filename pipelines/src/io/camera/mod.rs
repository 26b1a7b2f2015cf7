//! Sources that bring their own memory and their own stamps.

#[cfg(not(feature = "gstreamer"))]
mod rtsp;
mod v4l2;

use std::time::Duration;

use planeflow::Stamp;
use planeflow::surface::Surface;

#[cfg(not(feature = "gstreamer"))]
use super::Media;
use super::{Declared, Described, Uri};
use crate::Error;

#[expect(clippy::large_enum_variant, reason = "nearly all are frames")]
pub(crate) enum Shot {
    /// Sequence numbers count from 0, and skip the frames that were lost.
    Frame(Surface, Stamp),
    /// None came in time, or one that was damaged.
    Nothing,
    #[cfg_attr(not(feature = "gstreamer"), expect(dead_code, reason = "only a video ends"))]
    End,
}

pub(crate) trait Camera: Send {
    fn picture(&self) -> &Described;

    fn next(&mut self, timeout: Duration) -> Result<Shot, Error>;
}

/// Opens it anew each time that it is called.
pub(crate) type Opener = Box<dyn FnMut() -> Result<Box<dyn Camera>, Error> + Send>;

#[cfg(not(feature = "gstreamer"))]
pub(super) fn lacks_gstreamer(media: &Media) -> Error {
    Error::new(
        format!("{media} needs GStreamer, and this build of planeflow has none"),
        "install libgstreamer-plugins-base1.0-dev, and build with `--features gstreamer`",
    )
    .with_kind(crate::ErrorKind::Unavailable)
}

/// `None` if `uri` is a file's.
pub(crate) fn opener(uri: &Uri, declared: &Declared) -> Option<Opener> {
    let declared = declared.clone();
    match uri.clone() {
        Uri::V4l2(path) => Some(Box::new(move || v4l2::open(&path, &declared))),
        #[cfg(feature = "gstreamer")]
        Uri::Media(media) => Some(Box::new(move || super::gst::open(&media, &declared))),
        #[cfg(not(feature = "gstreamer"))]
        Uri::Media(Media::Rtsp(address)) => Some(Box::new(move || rtsp::open(&address, &declared))),
        #[cfg(not(feature = "gstreamer"))]
        Uri::Media(media @ Media::Description(_)) => Some(Box::new(move || Err(lacks_gstreamer(&media)))),
        _ => None,
    }
}
