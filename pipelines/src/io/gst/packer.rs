//! A sink's frames as GStreamer's buffers, and the elements that encode those.

use std::ptr::NonNull;
use std::sync::Arc;

use planeflow::surface::{Format, Surface};
use planeflow::{FrameSpec, Size};

use super::caps::{self, NVMM, SYSTEM, Video};
use super::objects::{Object, Parcel};
use super::{EncoderInput, failed, nvidia, start};
use crate::Error;
use crate::io::{Expected, Media, planar, same_picture};

const QUEUED_FRAMES: usize = 4;
/// Between a stream's key frames. A capture opens at every moment, with all but its last half second.
const STREAM_INTERVAL: u32 = 15;
const FILE_INTERVAL: u32 = 120;

pub(super) struct Packer {
    pub(super) caps: String,
    video: Video,
    picture: (Format, Size),
    nvmm: Option<Arc<EncoderInput>>,
    packed: Vec<u8>,
}

/// The elements that bring a sink's frames to NVMM, if they are not made there.
pub(super) fn to_nvmm(expected: &Expected) -> String {
    let converter = nvidia::converter().filter(|_| expected.encoder_input.is_none());
    converter
        .map(|converter| format!("videoconvert ! {converter} ! capsfilter caps=\"{NVMM},format=NV12\" ! "))
        .unwrap_or_default()
}

/// The elements that make H.264 of a sink's frames.
pub(super) fn h264(expected: &Expected, is_stream: bool) -> String {
    let Expected { spec, rate, is_for_hardware, .. } = expected;
    if *is_for_hardware {
        let interval = if is_stream { STREAM_INTERVAL } else { FILE_INTERVAL };
        return to_nvmm(expected) + &nvidia::hardware_encoder(spec.size, *rate, interval);
    }
    // Without a buffer of 0, the default bit rate is a ceiling on constant quality.
    // With B-frames and an uneven rate, the MP4 muxer ends the film before its last frames.
    let mut text = format!(
        "{} ! x264enc speed-preset=veryfast pass=qual quantizer=20 vbv-buf-capacity=0 bframes=0",
        planar_input(spec)
    );
    text.extend(is_stream.then(|| format!(" tune=zerolatency key-int-max={STREAM_INTERVAL}")));
    text.extend(caps::is_interlaced(spec).then_some(" interlaced=true"));
    text
}

/// For a software encoder. 4:2:0 has no odd sides.
pub(super) fn planar_input(spec: &FrameSpec) -> String {
    let is_even = spec.size.width.is_multiple_of(2) && spec.size.height.is_multiple_of(2);
    format!("videoconvert ! {SYSTEM},format={}", if is_even { "I420" } else { "Y444" })
}

impl Packer {
    pub(super) fn new(media: &Media, Expected { spec, rate, encoder_input, .. }: &Expected) -> Result<Self, Error> {
        start().map_err(|error| error.about(media))?;
        let caps = caps::of_frames(if encoder_input.is_some() { NVMM } else { SYSTEM }, spec, *rate)?;
        let video = Video::of(&caps).ok_or_else(|| failed(media, format_args!("it has no caps for {spec}")))?;
        Ok(Self { caps, video, picture: (spec.format, spec.size), nvmm: encoder_input.clone(), packed: Vec::new() })
    }

    pub(super) fn accepts(&self, media: &Media, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(media, self.picture, spec)
    }

    /// Whether the `appsrc` has as many frames waiting as it should.
    pub(super) fn has_filled(&self, source: &Object) -> bool {
        // A buffer of NVMM holds only a header.
        source.level() >= QUEUED_FRAMES * if self.nvmm.is_some() { 64 } else { self.video.bytes }
    }

    pub(super) fn parcel(&mut self, surface: &Surface) -> Result<Parcel, Error> {
        if let Some(nvmm) = &self.nvmm {
            return nvmm.parcel(surface);
        }
        planar::pack(surface, &mut self.packed)?;
        let mut bytes = vec![0; self.video.bytes];
        let mut packed = &self.packed[..];
        for (index, plane) in surface.layout().planes().iter().enumerate() {
            let rows = bytes[self.video.planes.offsets[index]..].chunks_mut(self.video.planes.strides[index] as usize);
            for (row, samples) in rows.take(plane.rows()).zip(packed.chunks(plane.row_bytes())) {
                row[..samples.len()].copy_from_slice(samples);
            }
            packed = &packed[plane.row_bytes() * plane.rows()..];
        }
        Ok(Parcel { bytes: NonNull::from(&mut bytes[..]), owner: Box::new(bytes) })
    }
}
