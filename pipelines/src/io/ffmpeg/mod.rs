//! Video through the user's `ffmpeg`, which runs as a child.

mod decoder;
#[cfg(not(feature = "gstreamer"))]
mod encoder;
mod file;
#[cfg(not(feature = "gstreamer"))]
mod matroska;
mod process;
mod showinfo;

pub(super) use decoder::{Decoded, Decoder, Input};
#[cfg(not(feature = "gstreamer"))]
pub(super) use encoder::create;
pub(super) use file::{open, still};
pub use process::ffmpeg_version;

/// FFmpeg's names for the colour primaries and the transfer curves, by their numbers in ITU-T H.273.
const PRIMARIES: [(u8, &str); 11] = [
    (1, "bt709"),
    (4, "bt470m"),
    (5, "bt470bg"),
    (6, "smpte170m"),
    (7, "smpte240m"),
    (8, "film"),
    (9, "bt2020"),
    (10, "smpte428"),
    (11, "smpte431"),
    (12, "smpte432"),
    (22, "jedec-p22"),
];
const TRANSFERS: [(u8, &str); 16] = [
    (1, "bt709"),
    (4, "bt470m"),
    (5, "bt470bg"),
    (6, "smpte170m"),
    (7, "smpte240m"),
    (8, "linear"),
    (9, "log100"),
    (10, "log316"),
    (11, "iec61966-2-4"),
    (12, "bt1361e"),
    (13, "iec61966-2-1"),
    (14, "bt2020-10"),
    (15, "bt2020-12"),
    (16, "smpte2084"),
    (17, "smpte428"),
    (18, "arib-std-b67"),
];
