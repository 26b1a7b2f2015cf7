//! From a decoder's planes to one of our formats.
//!
//! We have no YUV of 4:4:4 or of more than 8 bits. Such video becomes RGB, which keeps its detail and its depth.

use planeflow::surface::{Format, Layout};
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Size, Tags};

use crate::Error;
use crate::io::converter::Converter;
use crate::io::{Declared, Description, check_limits, planar};
use crate::ops::Affine;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::io) enum Sampling {
    Gray,
    /// Three planes, with a chroma sample for so many pixels across and down.
    Yuv([u32; 2]),
    /// One plane that is in this format already.
    Packed(Format),
}

/// How a frame's samples are stored, with those above 8 bits in little-endian words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::io) struct Coding {
    pub(in crate::io) sampling: Sampling,
    pub(in crate::io) bits: u32,
    pub(in crate::io) size: Size,
}

impl Coding {
    pub(in crate::io) fn plane_bytes(&self) -> [usize; 3] {
        let Size { width, height } = self.size;
        let bytes = |[across, down]: [u32; 2]| {
            width.div_ceil(across) as usize * height.div_ceil(down) as usize * self.bits.div_ceil(8) as usize
        };
        match self.sampling {
            Sampling::Gray => [bytes([1, 1]), 0, 0],
            Sampling::Yuv(shared_by) => [bytes([1, 1]), bytes(shared_by), bytes(shared_by)],
            Sampling::Packed(format) => [bytes([1, 1]) * format.components().count(), 0, 0],
        }
    }

    pub(in crate::io) fn frame_bytes(&self) -> usize {
        self.plane_bytes().iter().sum()
    }

    fn format(&self) -> Format {
        match (self.sampling, self.bits) {
            (Sampling::Packed(format), _) => format,
            (Sampling::Gray, 8) => Format::Gray8,
            (Sampling::Gray, _) => Format::Gray16,
            (Sampling::Yuv([2, 2]), 8) => Format::I420,
            (Sampling::Yuv([2, 1]), 8) => Format::Yuyv,
            (Sampling::Yuv(_), 8) => Format::Rgb8,
            (Sampling::Yuv(_), _) => Format::Rgb16,
        }
    }

    /// Grey keeps its samples, and a tag says where black and white are.
    fn levels(&self, range: Option<ColorRange>) -> Option<[u16; 2]> {
        match range {
            _ if self.sampling != Sampling::Gray => None,
            Some(ColorRange::Limited) => Some([16, 235].map(|code| code << (self.bits - 8))),
            _ => (!self.bits.is_multiple_of(8)).then(|| [0, (1 << self.bits) - 1]),
        }
    }

    /// Appends packed RGB. As in `convert`, chroma is repeated.
    pub(in crate::io) fn to_rgb(self, spec: &FrameSpec, planes: [&[u8]; 3], rgb: &mut Vec<u8>) {
        let Sampling::Yuv([across, down]) = self.sampling else { return };
        let Affine { rows, offsets } = Affine::yuv_to_rgb(spec);
        let is_deep = self.bits > 8;
        // From a sample to a code of 8 bits. Limited range has more bits below, and full range is stretched.
        let step = f64::from(1u32 << (self.bits - 8));
        let to_code = if spec.range == ColorRange::Full { 255.0 / (256.0 * step - 1.0) } else { 1.0 / step };
        let white = if is_deep { 257.0 } else { 1.0 };
        let weights = [0, 1, 2].map(|color| [0, 1, 2].map(|part| (rows[color][part] * to_code * white) as f32));
        let offsets = [0, 1, 2].map(|color| {
            let neutral = (rows[color][1] + rows[color][2]) * 128.0 * (1.0 - step * to_code);
            ((offsets[color] + neutral) * white + 0.5) as f32
        });
        let sample = |plane: usize, at: usize| match is_deep {
            true => f32::from(u16::from_le_bytes([planes[plane][2 * at], planes[plane][2 * at + 1]])),
            false => f32::from(planes[plane][at]),
        };
        let width = self.size.width as usize;
        let chroma_width = width.div_ceil(across as usize);
        for y in 0..self.size.height as usize {
            let chroma_row = y / down as usize * chroma_width;
            for x in 0..width {
                let chroma = chroma_row + (x >> across.ilog2());
                let [luma, u, v] = [sample(0, y * width + x), sample(1, chroma), sample(2, chroma)];
                let value = |color: usize| {
                    weights[color][0] * luma + weights[color][1] * u + weights[color][2] * v + offsets[color]
                };
                match is_deep {
                    true => rgb.extend([0, 1, 2].map(|color| (value(color) as u16).to_le_bytes()).as_flattened()),
                    false => rgb.extend([0, 1, 2].map(|color| value(color) as u8)),
                }
            }
        }
    }
}

/// Turns each frame's planes into the packed picture that a source gives.
pub(in crate::io) struct Unpacker {
    coding: Coding,
    spec: FrameSpec,
    converter: Converter,
    planes: Vec<Vec<u8>>,
}

impl Unpacker {
    /// `color` and `range` are the stream's own tags.
    pub(in crate::io) fn new(
        coding: Coding,
        (color, range, tags): (Option<ColorMatrix>, Option<ColorRange>, Tags),
        declared: &Declared,
        origin: &dyn std::fmt::Debug,
    ) -> Result<Self, Error> {
        check_limits(coding.size, origin)?;
        let mut stored = Description::new(Layout::packed(coding.format(), coding.size)?);
        stored.tags = tags;
        stored.tags.levels = coding.levels(range.map(|range| declared.range.unwrap_or(range)));
        if let Sampling::Yuv(_) = coding.sampling {
            stored.color = color.or(Some(ColorMatrix::usual_for(coding.size)));
            stored.range = range;
        } else if stored.tags.levels.is_some() {
            stored.range = range;
        }
        let spec = declared.spec(&stored);
        Ok(Self { coding, spec, converter: Converter::new(stored, declared, origin)?, planes: vec![Vec::new()] })
    }

    pub(in crate::io) fn picture(&self) -> &Description {
        &self.converter.picture
    }

    /// For a source that hands over the bytes from `unpack` as they are.
    pub(in crate::io) fn packed_picture(&self) -> Result<Description, Error> {
        let Description { layout, .. } = self.picture();
        let layout = Layout::packed(layout.format(), layout.size())?;
        Ok(Description { layout, ..self.picture().clone() })
    }

    /// `frame` holds the planes back to back.
    pub(in crate::io) fn unpack<'a>(&'a mut self, frame: &'a [u8]) -> Result<&'a [u8], Error> {
        let [luma_bytes, chroma_bytes, _] = self.coding.plane_bytes();
        let (luma, chroma) = frame.split_at(luma_bytes);
        let planes = [luma, &chroma[..chroma_bytes], &chroma[chroma_bytes..]];
        match (self.coding.sampling, self.spec.format) {
            (Sampling::Gray | Sampling::Packed(_), _) | (_, Format::I420) => return self.converter.convert(frame),
            (_, Format::Yuyv) => planar::interleave(&self.converter.stored.layout, &planes, &mut self.planes),
            _ => {
                self.planes[0].clear();
                self.coding.to_rgb(&self.spec, planes, &mut self.planes[0]);
            }
        }
        self.converter.convert(&self.planes[0])
    }
}
