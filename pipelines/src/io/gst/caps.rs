//! GStreamer's formats and tags, and ours.

use std::ffi::CStr;

use planeflow::surface::{Format, Layout};
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Scan, Size, Tags};

use super::objects::{Counted, Sample, c_text, taken};
use super::sys::{self, Colorimetry, gst};
use crate::Error;
use crate::io::video::{self, Coding, Sampling};

pub(super) const SYSTEM: &str = "video/x-raw";
pub(super) const NVMM: &str = "video/x-raw(memory:NVMM)";
/// In the order in which a source prefers them, where it must convert.
pub(super) const FORMATS: [(&str, Format); 11] = [
    ("NV12", Format::Nv12),
    ("I420", Format::I420),
    ("NV21", Format::Nv21),
    ("YUY2", Format::Yuyv),
    ("UYVY", Format::Uyvy),
    ("RGB", Format::Rgb8),
    ("BGR", Format::Bgr8),
    ("RGBA", Format::Rgba8),
    ("BGRA", Format::Bgra8),
    ("GRAY8", Format::Gray8),
    ("GRAY16_LE", Format::Gray16),
];
/// What a decoder may give, and we convert as we do FFmpeg's frames.
pub(super) const CODINGS: [(&str, Sampling, u32); 13] = [
    ("I420", Sampling::Yuv([2, 2]), 8),
    ("Y42B", Sampling::Yuv([2, 1]), 8),
    ("Y444", Sampling::Yuv([1, 1]), 8),
    ("I420_10LE", Sampling::Yuv([2, 2]), 10),
    ("I422_10LE", Sampling::Yuv([2, 1]), 10),
    ("Y444_10LE", Sampling::Yuv([1, 1]), 10),
    ("I420_12LE", Sampling::Yuv([2, 2]), 12),
    ("I422_12LE", Sampling::Yuv([2, 1]), 12),
    ("Y444_12LE", Sampling::Yuv([1, 1]), 12),
    ("GRAY8", Sampling::Gray, 8),
    ("GRAY16_LE", Sampling::Gray, 16),
    ("RGB", Sampling::Packed(Format::Rgb8), 8),
    ("RGBA", Sampling::Packed(Format::Rgba8), 8),
];
/// GStreamer's number for each matrix, and for the primaries that go with it.
const MATRICES: [(ColorMatrix, i32, i32); 3] =
    [(ColorMatrix::Bt601, 4, 4), (ColorMatrix::Bt709, 3, 1), (ColorMatrix::Bt2020, 6, 7)];
const FULL_RANGE: i32 = 1;
const LIMITED_RANGE: i32 = 2;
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

pub(super) fn video_format(format: Format) -> Result<&'static str, Error> {
    let unknown = || {
        Error::new(
            format!("GStreamer has no video of {format}"),
            "use a YUV, 8-bit RGB or grey format, with a `convert` stage",
        )
    };
    FORMATS.iter().find(|(_, ours)| *ours == format).map(|(theirs, _)| *theirs).ok_or_else(unknown)
}

/// The value of a field of written `caps` that has no comma in it.
pub(super) fn field<'a>(caps: &'a str, name: &str) -> Option<&'a str> {
    let value = caps.split(", ").find_map(|field| field.strip_prefix(name)?.strip_prefix('='))?;
    Some(value.split_once(')').map_or(value, |(_, value)| value).trim_matches('"'))
}

/// A later field takes the place of an earlier one.
pub(super) fn with_colorimetry(caps: &str, colorimetry: &str) -> String {
    format!("{caps}, colorimetry=(string)\"{colorimetry}\"")
}

impl Colorimetry {
    fn written(&self) -> String {
        // SAFETY: the text is ours, and a number that it does not know is written as such.
        unsafe { taken((gst().gst_video_colorimetry_to_string)(self)) }
    }
}

/// `colorimetry` with no range, if it has the limited one.
pub(super) fn without_limited_range(colorimetry: &str) -> Option<String> {
    let mut own = Colorimetry { range: 0, matrix: 0, transfer: 0, primaries: 0 };
    // SAFETY: it fills that structure.
    let is_known = unsafe { (gst().gst_video_colorimetry_from_string)(&mut own, c_text(colorimetry).as_ptr()) } != 0;
    (is_known && own.range == LIMITED_RANGE).then(|| Colorimetry { range: 0, ..own }.written())
}

fn colorimetry(spec: &FrameSpec) -> String {
    let &(_, matrix, primaries) = MATRICES.iter().find(|(ours, ..)| *ours == spec.color).unwrap_or(&MATRICES[0]);
    let theirs = |table: &[(u8, i32)], code| Some(table.iter().find(|(ours, _)| Some(*ours) == code)?.1);
    let colorimetry = Colorimetry {
        range: if spec.range == ColorRange::Full { FULL_RANGE } else { LIMITED_RANGE },
        matrix,
        transfer: theirs(&TRANSFERS, spec.tags.transfer).unwrap_or(TRANSFERS[0].1),
        primaries: theirs(&PRIMARIES, spec.tags.primaries).unwrap_or(primaries),
    };
    colorimetry.written()
}

/// H.264 codes fields only where each has whole chroma rows.
pub(super) fn is_interlaced(spec: &FrameSpec) -> bool {
    spec.tags.scan != Scan::Progressive && spec.size.height.is_multiple_of(4)
}

/// The caps of frames of `spec`, in `SYSTEM` or `NVMM` memory.
pub(super) fn of_frames(memory: &str, spec: &FrameSpec, [frames, seconds]: [u32; 2]) -> Result<String, Error> {
    let Size { width, height } = spec.size;
    let [across, down] = video::fraction(spec.tags.pixel_aspect);
    let scan = match spec.tags.scan {
        _ if !is_interlaced(spec) => "progressive",
        Scan::TopFirst => "interleaved, field-order=top-field-first",
        _ => "interleaved, field-order=bottom-field-first",
    };
    let caps = format!(
        "{memory}, format={}, width={width}, height={height}, framerate={frames}/{seconds}, pixel-aspect-ratio={across}/{down}, interlace-mode={scan}",
        video_format(spec.format)?
    );
    Ok(if spec.format.is_yuv() { with_colorimetry(&caps, &colorimetry(spec)) } else { caps })
}

/// What a stream's caps say, with GStreamer's defaults for the rest.
pub(super) struct Video {
    format: String,
    is_yuv: bool,
    pub(super) size: Size,
    pub(super) rate: [u32; 2],
    pub(super) bytes: usize,
    pub(super) planes: sys::Planes,
    colorimetry: Colorimetry,
    aspect: [i32; 2],
    /// If it is interlaced.
    field_order: Option<u32>,
}

impl Video {
    pub(super) fn of(caps: &str) -> Option<Self> {
        let caps = Counted::caps(caps)?;
        // SAFETY: zeros are a `VideoInfo`, which the call fills. Its format lives for good.
        unsafe {
            let mut info: sys::VideoInfo = std::mem::zeroed();
            ((gst().gst_video_info_from_caps)(&mut info, caps.pointer()) != 0).then(|| Self {
                format: CStr::from_ptr((*info.format).name).to_string_lossy().into(),
                is_yuv: (*info.format).flags & 1 != 0,
                size: info.sides.into(),
                rate: info.rate.map(|part| part.max(0) as u32),
                bytes: info.bytes,
                planes: info.planes,
                colorimetry: info.colorimetry,
                aspect: info.aspect,
                field_order: (info.interlacing != 0).then_some(info.field_order),
            })
        }
    }

    pub(super) fn is_yuv(&self) -> bool {
        self.is_yuv
    }

    /// The matrix, range and other tags of a stream whose first frame is `first`.
    pub(super) fn tags(&self, first: &Sample) -> (Option<ColorMatrix>, Option<ColorRange>, Tags) {
        let Colorimetry { range, matrix, transfer, primaries } = self.colorimetry;
        let color = MATRICES.iter().find(|(_, theirs, _)| *theirs == matrix).map(|&(ours, ..)| ours);
        let range = if range == FULL_RANGE { ColorRange::Full } else { ColorRange::Limited };
        let ours = |table: &[(u8, i32)], number| Some(table.iter().find(|(_, theirs)| *theirs == number)?.0);
        let mut tags = Tags::default();
        if self.is_yuv {
            tags.primaries = ours(&PRIMARIES, primaries);
            tags.transfer = ours(&TRANSFERS, transfer);
        }
        tags.pixel_aspect = video::aspect(self.aspect.map(|side| side.max(0) as u64));
        tags.scan = match self.field_order {
            None => Scan::Progressive,
            Some(1) => Scan::TopFirst,
            // Then each buffer says.
            Some(0) if first.has_flag(sys::TOP_FIELD_FIRST) => Scan::TopFirst,
            Some(_) => Scan::BottomFirst,
        };
        (color, self.is_yuv.then_some(range), tags)
    }

    /// If it is in a format of ours.
    pub(super) fn packed(&self) -> Option<Layout> {
        Layout::packed(FORMATS.iter().find(|(theirs, _)| *theirs == self.format)?.1, self.size).ok()
    }

    /// Likewise, with the strides and offsets of the buffer itself, which a decoder may pad.
    pub(super) fn layout(&self, sample: &Sample) -> Option<Layout> {
        let layout = self.packed()?;
        let planes = layout.planes().len();
        let sys::Planes { offsets, strides } = sample.planes().unwrap_or(self.planes);
        let pitches: Vec<usize> =
            strides[..planes].iter().map(|&stride| stride.try_into().ok()).collect::<Option<_>>()?;
        layout.with_pitches(&pitches).ok()?.with_offsets(&offsets[..planes]).ok()
    }

    pub(super) fn coding(&self) -> Option<Coding> {
        let &(_, sampling, bits) = CODINGS.iter().find(|(theirs, ..)| *theirs == self.format)?;
        Some(Coding { sampling, bits, size: self.size })
    }

    /// The planes of a frame that has a [`coding`](Self::coding), back to back and without padding.
    pub(super) fn samples(&self, sample: &Sample) -> Option<Vec<u8>> {
        let coding = self.coding()?;
        let sys::Planes { offsets, strides } = sample.planes().unwrap_or(self.planes);
        let mut samples = Vec::with_capacity(coding.frame_bytes());
        for (plane, bytes) in coding.plane_bytes().into_iter().enumerate().filter(|&(_, bytes)| bytes > 0) {
            let down = if let (Sampling::Yuv([_, down]), 1..) = (coding.sampling, plane) { down } else { 1 };
            let rows = self.size.height.div_ceil(down) as usize;
            let stride = usize::try_from(strides[plane]).ok()?;
            for y in 0..rows {
                samples.extend(sample.as_ref().get(offsets[plane] + y * stride..)?.get(..bytes / rows)?);
            }
        }
        Some(samples)
    }
}
