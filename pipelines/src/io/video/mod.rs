//! What Y4M, FFmpeg and GStreamer have in common.

mod backend;
mod clips;
mod coding;
mod sink;

use backend::HardwareUse;
pub(crate) use backend::hardware_use;
pub(super) use backend::{Backend, backend};
pub(crate) use clips::ClipLength;
pub(super) use clips::create as create_clips;
pub(super) use coding::{Coding, Sampling, Unpacker};
pub(crate) use sink::conversion;
pub(super) use sink::{Codec, Encoding, Timeline, create, trim_fragments};

/// The nearest small fraction to a pixel's aspect, which is how files state it.
pub(super) fn fraction(aspect: Option<f64>) -> [u32; 2] {
    let aspect = aspect.unwrap_or(1.0);
    let with_height = |height: u32| [(aspect * f64::from(height)).round().clamp(1.0, 65535.0) as u32, height];
    // Rounded, so that the first of equal fractions wins.
    let error = |&[width, height]: &[u32; 2]| ((f64::from(width) / f64::from(height) - aspect).abs() * 1e9) as u64;
    (1..=4096).map(with_height).min_by_key(error).unwrap_or([1, 1])
}

/// `None` for square pixels, and for the zeros that stand for an unknown shape.
pub(super) fn aspect([width, height]: [u64; 2]) -> Option<f64> {
    (width != height && width > 0 && height > 0).then(|| width as f64 / height as f64)
}
