//! GStreamer's formats and tags, and ours.

use gstreamer::glib::translate::{IntoGlib, from_glib};
use gstreamer::{BufferRef, Sample};
use gstreamer_video::prelude::*;
use gstreamer_video::{
    VideoBufferFlags, VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoFieldOrder,
    VideoFormat, VideoFrameRef, VideoInfo, VideoMeta, VideoTransferFunction,
};
use planeflow::surface::{Format, Layout};
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Scan, Size, Tags};

use crate::Error;
use crate::io::video::{self, Coding, Sampling};

/// In the order in which a source prefers them, where it must convert.
pub(super) const FORMATS: [(VideoFormat, Format); 11] = [
    (VideoFormat::Nv12, Format::Nv12),
    (VideoFormat::I420, Format::I420),
    (VideoFormat::Nv21, Format::Nv21),
    (VideoFormat::Yuy2, Format::Yuyv),
    (VideoFormat::Uyvy, Format::Uyvy),
    (VideoFormat::Rgb, Format::Rgb8),
    (VideoFormat::Bgr, Format::Bgr8),
    (VideoFormat::Rgba, Format::Rgba8),
    (VideoFormat::Bgra, Format::Bgra8),
    (VideoFormat::Gray8, Format::Gray8),
    (VideoFormat::Gray16Le, Format::Gray16),
];
/// What a decoder may give, and we convert as we do FFmpeg's frames.
pub(super) const CODINGS: [(VideoFormat, Sampling, u32); 13] = [
    (VideoFormat::I420, Sampling::Yuv([2, 2]), 8),
    (VideoFormat::Y42b, Sampling::Yuv([2, 1]), 8),
    (VideoFormat::Y444, Sampling::Yuv([1, 1]), 8),
    (VideoFormat::I42010le, Sampling::Yuv([2, 2]), 10),
    (VideoFormat::I42210le, Sampling::Yuv([2, 1]), 10),
    (VideoFormat::Y44410le, Sampling::Yuv([1, 1]), 10),
    (VideoFormat::I42012le, Sampling::Yuv([2, 2]), 12),
    (VideoFormat::I42212le, Sampling::Yuv([2, 1]), 12),
    (VideoFormat::Y44412le, Sampling::Yuv([1, 1]), 12),
    (VideoFormat::Gray8, Sampling::Gray, 8),
    (VideoFormat::Gray16Le, Sampling::Gray, 16),
    (VideoFormat::Rgb, Sampling::Packed(Format::Rgb8), 8),
    (VideoFormat::Rgba, Sampling::Packed(Format::Rgba8), 8),
];
/// Each one's number in ITU-T H.273, and in GStreamer. Its own functions for this are newer than JetPack 5.
const PRIMARIES: [(u8, i32); 11] =
    [(1, 1), (4, 2), (5, 3), (6, 4), (7, 5), (8, 6), (9, 7), (10, 9), (11, 10), (12, 11), (22, 12)];
const TRANSFERS: [(u8, i32); 13] = [
    (1, 5),
    (4, 4),
    (5, 8),
    (6, 16),
    (7, 6),
    (8, 1),
    (9, 9),
    (10, 10),
    (13, 7),
    (14, 13),
    (15, 11),
    (16, 14),
    (18, 15),
];

pub(super) fn video_format(format: Format) -> Result<VideoFormat, Error> {
    let unknown = || {
        Error::new(
            format!("GStreamer has no video of {format}"),
            "use a YUV, 8-bit RGB or grey format, with a `convert` stage",
        )
    };
    FORMATS.iter().find(|(_, ours)| *ours == format).map(|(theirs, _)| *theirs).ok_or_else(unknown)
}

pub(super) fn colorimetry(spec: &FrameSpec) -> VideoColorimetry {
    let (matrix, primaries) = match spec.color {
        ColorMatrix::Bt709 => (VideoColorMatrix::Bt709, VideoColorPrimaries::Bt709),
        ColorMatrix::Bt2020 => (VideoColorMatrix::Bt2020, VideoColorPrimaries::Bt2020),
        _ => (VideoColorMatrix::Bt601, VideoColorPrimaries::Smpte170m),
    };
    let range = if spec.range == ColorRange::Full { VideoColorRange::Range0_255 } else { VideoColorRange::Range16_235 };
    let theirs = |table: &[(u8, i32)], code| Some(table.iter().find(|(ours, _)| Some(*ours) == code)?.1);
    // SAFETY: both enumerations have a case for a number that they do not know.
    unsafe {
        let transfer =
            theirs(&TRANSFERS, spec.tags.transfer).map_or(VideoTransferFunction::Bt709, |own| from_glib(own));
        let primaries = theirs(&PRIMARIES, spec.tags.primaries).map_or(primaries, |own| from_glib(own));
        VideoColorimetry::new(range, matrix, transfer, primaries)
    }
}

/// The matrix, range and other tags of a stream whose first frame is `buffer`.
pub(super) fn tags(info: &VideoInfo, buffer: &BufferRef) -> (Option<ColorMatrix>, Option<ColorRange>, Tags) {
    let colorimetry = info.colorimetry();
    let color = match colorimetry.matrix() {
        VideoColorMatrix::Bt601 => Some(ColorMatrix::Bt601),
        VideoColorMatrix::Bt709 => Some(ColorMatrix::Bt709),
        VideoColorMatrix::Bt2020 => Some(ColorMatrix::Bt2020),
        _ => None,
    };
    let range = if colorimetry.range() == VideoColorRange::Range0_255 { ColorRange::Full } else { ColorRange::Limited };
    let ours = |table: &[(u8, i32)], number| Some(table.iter().find(|(_, theirs)| *theirs == number)?.0);
    let mut tags = Tags::default();
    if info.is_yuv() {
        tags.primaries = ours(&PRIMARIES, colorimetry.primaries().into_glib());
        tags.transfer = ours(&TRANSFERS, colorimetry.transfer().into_glib());
    }
    tags.pixel_aspect = video::aspect([info.par().numer(), info.par().denom()].map(|side| side.max(0) as u64));
    tags.scan = match info.field_order() {
        _ if !info.is_interlaced() => Scan::Progressive,
        VideoFieldOrder::TopFieldFirst => Scan::TopFirst,
        VideoFieldOrder::BottomFieldFirst => Scan::BottomFirst,
        // Then each buffer says.
        _ if buffer.video_flags().contains(VideoBufferFlags::TFF) => Scan::TopFirst,
        _ => Scan::BottomFirst,
    };
    (color, info.is_yuv().then_some(range), tags)
}

pub(super) fn info(sample: &Sample) -> Option<VideoInfo> {
    VideoInfo::from_caps(sample.caps()?).ok()
}

/// If it is in a format of ours. The strides and offsets are those of the buffer itself, which a decoder may pad.
pub(super) fn layout(info: &VideoInfo, buffer: &BufferRef) -> Option<Layout> {
    let (_, format) = FORMATS.iter().find(|(theirs, _)| *theirs == info.format())?;
    let meta = buffer.meta::<VideoMeta>();
    let (strides, offsets) =
        meta.as_ref().map_or((info.stride(), info.offset()), |meta| (meta.stride(), meta.offset()));
    let pitches: Vec<usize> = strides.iter().map(|&stride| stride.try_into().ok()).collect::<Option<_>>()?;
    let layout = Layout::packed(*format, Size::new(info.width(), info.height())).ok()?;
    layout.with_pitches(&pitches).ok()?.with_offsets(offsets).ok()
}

pub(super) fn coding(info: &VideoInfo) -> Option<Coding> {
    let &(_, sampling, bits) = CODINGS.iter().find(|(theirs, ..)| *theirs == info.format())?;
    Some(Coding { sampling, bits, size: Size::new(info.width(), info.height()) })
}

/// The planes of a frame that has a [`coding`], back to back and without padding.
pub(super) fn planes(info: &VideoInfo, buffer: &BufferRef) -> Option<Vec<u8>> {
    let frame = VideoFrameRef::from_buffer_ref_readable(buffer, info).ok()?;
    let mut planes = Vec::new();
    for (plane, bytes) in (0..info.n_planes()).zip(coding(info)?.plane_bytes()) {
        let rows = frame.plane_height(plane) as usize;
        let padded = frame.plane_data(plane).ok()?.chunks(frame.plane_stride()[plane as usize].try_into().ok()?);
        for row in padded.take(rows) {
            planes.extend(row.get(..bytes / rows)?);
        }
    }
    Some(planes)
}
