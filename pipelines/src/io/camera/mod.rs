//! Sources that bring their own memory and their own stamps.

mod encodings;
mod exposure;
mod rtsp;
mod v4l2;

use super::video::{Backend, backend};
use super::{Declared, Media, Uri, gst, registered, ros, zenoh};
use crate::Error;
use crate::endpoint::Source;

/// Opens it anew each time that it is called.
pub(crate) type Opener = Box<dyn FnMut() -> Result<Box<dyn Source>, Error> + Send>;

/// Whether frames from GStreamer can be in NVIDIA's buffers here, and reach the GPU there.
pub(crate) fn has_nvmm() -> bool {
    super::nvmm::is_there() && super::in_place::gpu().is_some()
}

/// `None` if `uri` is a file's.
pub(crate) fn opener(uri: &Uri, declared: &Declared) -> Option<Opener> {
    let declared = declared.clone();
    match uri.clone() {
        Uri::V4l2(path) => Some(Box::new(move || v4l2::open(&path, &declared))),
        Uri::Media(media) => match (backend(), media) {
            (Err(error), _) => Some(Box::new(move || Err(error.clone()))),
            (Ok(Backend::Ffmpeg), Media::File(_)) => None,
            (Ok(Backend::Ffmpeg), Media::Rtsp(address)) => Some(Box::new(move || rtsp::open(&address, &declared))),
            (_, media) => Some(Box::new(move || gst::open(&media, &declared))),
        },
        Uri::Registered(address) => Some(Box::new(move || registered::open_source(&address, &declared))),
        Uri::Ros(topic) => Some(Box::new(move || ros::open_source(&topic, &declared))),
        Uri::Zenoh(key) => Some(Box::new(move || zenoh::open_source(&key, &declared))),
        uri @ (Uri::App | Uri::Vacant) => {
            let unsized_error =
                Error::new(format!("`{uri}` does not say what its frames are"), "give its `format` and `size`");
            Some(Box::new(move || Err(unsized_error.clone())))
        }
        _ => None,
    }
}
