//! Sources that bring their own memory and their own stamps.

#[cfg(not(feature = "gstreamer"))]
mod rtsp;
mod v4l2;

#[cfg(not(feature = "gstreamer"))]
use super::Media;
use super::{Declared, Uri, registered};
use crate::Error;
use crate::endpoint::Source;

/// Opens it anew each time that it is called.
pub(crate) type Opener = Box<dyn FnMut() -> Result<Box<dyn Source>, Error> + Send>;

#[cfg(not(feature = "gstreamer"))]
pub(super) fn lacks_gstreamer(media: &Media) -> Error {
    Error::new(
        format!("{media} needs GStreamer, and this build of planeflow has none"),
        "install libgstreamer-plugins-base1.0-dev, and build with `--features gstreamer`",
    )
    .with_kind(crate::ErrorKind::Unavailable)
    .at_key("uri")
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
        Uri::Registered(address) => Some(Box::new(move || registered::open_source(&address, &declared))),
        uri @ (Uri::App | Uri::Vacant) => {
            let unsized_error =
                Error::new(format!("`{uri}` does not say what its frames are"), "give its `format` and `size`");
            Some(Box::new(move || Err(unsized_error.clone())))
        }
        _ => None,
    }
}
