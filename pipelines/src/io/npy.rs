//! NumPy arrays of `[frames, ...]`.

use std::io::{Read, Seek, Write};

use planeflow::surface::{Element, Format, Layout};
use planeflow::{FrameSpec, Size};
use py_literal::Value;

use super::output::Output;
use super::raw::{Input, RawReader};
use super::{Declared, Expected, Outgoing, Place, Protected, Reader, Writer, planar, same_picture};
use crate::Error;
use crate::ops::Arrays;

const MAGIC: &[u8] = b"\x93NUMPY";
/// Room for any frame count, so that the header can be rewritten in place at the end. `npyz` cannot do that for more
/// than one axis.
const HEADER_BYTES: usize = 128;
pub(crate) const LONGEST_HEADER: u64 = 1 << 16;

/// YUV's planes differ in size, and packed samples have no type.
fn is_row_of_bytes(format: Format) -> bool {
    format.is_yuv() || format.packing().is_some()
}

fn type_code(format: Format) -> &'static str {
    match format.element() {
        _ if is_row_of_bytes(format) => "|u1",
        Element::U8 => "|u1",
        Element::U16 => "<u2",
        Element::I16 => "<i2",
        Element::F16 => "<f2",
        _ => "<f4",
    }
}

/// The shape of one frame.
fn frame_shape(layout: &Layout) -> Vec<u64> {
    let (format, Size { width, height }) = (layout.format(), layout.size());
    let (width, height, channels) = (width.into(), height.into(), format.components().count() as u64);
    match format {
        Format::Tensor(tensor) if tensor.is_planar() => vec![channels, height, width],
        _ if is_row_of_bytes(format) => vec![layout.sample_bytes() as u64],
        _ if format.is_rgb() || matches!(format, Format::Tensor(_)) => vec![height, width, channels],
        _ => vec![height, width],
    }
}

/// The layout and the number of frames, if the array holds one frame or several of `format`.
fn as_frames(shape: &[u64], code: &str, format: Format, declared: Option<Size>) -> Option<(Layout, u64)> {
    let sides = shape.get(..shape.len().checked_sub(usize::from(format.is_rgb()))?)?.last_chunk();
    let size = sides.map(|&[height, width]| [width, height].map(|side| side.min(u32::MAX.into()) as u32).into());
    let layout = Layout::packed(format, if is_row_of_bytes(format) { declared } else { size }?).ok()?;
    let frames = match shape.strip_suffix(&frame_shape(&layout)[..])? {
        [] => 1,
        &[frames] => frames,
        _ => return None,
    };
    (code == type_code(format)).then_some((layout, frames))
}

pub(crate) struct Header {
    pub(crate) shape: Vec<u64>,
    pub(crate) type_code: String,
    pub(crate) is_fortran: bool,
}

/// `None` unless it is a plain array's. `npyz` would allocate whatever length is stated, and overflow on a huge shape.
pub(crate) fn read_header(bytes: &mut impl Read) -> Option<Header> {
    let (mut start, mut length, mut text) = ([0; 8], [0; 4], String::new());
    bytes.read_exact(&mut start).ok().filter(|()| start.starts_with(MAGIC))?;
    bytes.read_exact(&mut length[..if start[MAGIC.len()] == 1 { 2 } else { 4 }]).ok()?;
    bytes.take(u32::from_le_bytes(length).into()).read_to_string(&mut text).ok()?;
    // The parser's time doubles with each nested bracket.
    let fields: Value = Some(text.trim()).filter(|text| text.matches(['{', '[', '(']).count() <= 2)?.parse().ok()?;
    let field = |name: &str| Some(&fields.as_dict()?.iter().find(|(key, _)| *key == Value::String(name.into()))?.1);
    let side = |side: &Value| side.as_integer()?.try_into().ok();
    Some(Header {
        shape: field("shape")?.as_tuple()?.iter().map(side).collect::<Option<_>>()?,
        type_code: field("descr")?.as_string()?.clone(),
        is_fortran: field("fortran_order")?.as_boolean()?,
    })
}

pub(super) fn open(mut input: Input, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let (place, mut start) = (input.place.clone(), input.bytes.by_ref().take(LONGEST_HEADER));
    let Header { shape, type_code: code, is_fortran } = read_header(&mut start).ok_or_else(|| {
        let help = "write it with `numpy.save`, from an array of plain numbers";
        Error::new(format!("{place} has no .npy header that can be read"), help)
    })?;
    input.length = input.length.map(|length| length.saturating_sub(LONGEST_HEADER - start.limit()));
    if is_fortran {
        return Err(Error::new(format!("{place} is in Fortran order"), "save `numpy.ascontiguousarray` of the array"));
    }
    // Colour comes first, so that `[h, w, 3]` is one picture and not h grey ones of width 3.
    let usual = [
        Format::Rgb8,
        Format::Rgba8,
        Format::Rgb16,
        Format::Rgba16,
        Format::Gray8,
        Format::Gray16,
        Format::S16,
        Format::F16,
        Format::F32,
    ];
    let formats = if declared.format.is_some() { declared.format.as_slice() } else { &usual };
    let (layout, frames) = formats.iter().find_map(|&format| as_frames(&shape, &code, format, declared.size)).ok_or_else(|| {
        let wanted = declared.format.map_or("pictures".into(), |format| format!("frames of {format}"));
        let help = "save [n, h, w] of u1, u2, i2, f2 or f4, or [n, h, w, 3] of u1 or u2, little-endian and at most 16384 a side";
        Error::new(format!("{place} holds {shape:?} of {code:?}, which is not {wanted}"), help)
    })?;
    declared.check_size(layout.size(), place.path())?;
    RawReader::boxed(input, layout, Some(frames))
}

struct NpyWriter {
    output: Output,
    layout: Layout,
    /// Of one frame.
    shape: Vec<u64>,
    frames: u64,
    slots: Option<u64>,
    packed: Vec<u8>,
}

pub(super) fn create(
    place: &Place,
    &Expected { spec, slots, .. }: &Expected,
    protected: &mut Protected,
) -> Result<Box<dyn Writer>, Error> {
    let mut output = Output::create(place, protected)?;
    if !output.is_regular_file() {
        let help = "write .npy to a file, or headerless frames to the pipe";
        return Err(Error::new(format!("{place} is not a regular file, and a .npy header is written last"), help));
    }
    // Zeros until the end, so that an abandoned file is no array.
    output.write_frame(&[0; HEADER_BYTES])?;
    let layout = Layout::packed(spec.format, spec.size).map_err(Error::from_runtime)?;
    let array = spec.content_as::<Arrays>().and_then(Arrays::only);
    let shape =
        array.map_or_else(|| frame_shape(&layout), |array| array.shape.iter().map(|&side| side as u64).collect());
    Ok(Box::new(NpyWriter { output, layout, shape, frames: 0, slots, packed: Vec::new() }))
}

impl Writer for NpyWriter {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(&self.output.place, (self.layout.format(), self.layout.size()), spec)
    }

    fn write(&mut self, Outgoing { surface, .. }: Outgoing) -> Result<(), Error> {
        planar::pack(surface, &mut self.packed)?;
        self.frames += 1;
        // A network's output may end inside its surface's last row.
        let bytes = self.shape.iter().product::<u64>() as usize * size_of::<f32>();
        self.packed.truncate(if self.layout.format() == Format::F32 { bytes } else { usize::MAX });
        self.output.write_frame(&self.packed)
    }

    fn finish(mut self: Box<Self>) -> Result<(), Error> {
        let sides: Vec<String> = self.slots.iter().chain(&self.shape).map(u64::to_string).collect();
        let code = type_code(self.layout.format());
        let text = format!(
            "{{'descr': '{code}', 'fortran_order': False, 'shape': ({}, {}), }}",
            self.frames / self.slots.unwrap_or(1),
            sides.join(", ")
        );
        let length = HEADER_BYTES - 10;
        let header =
            [MAGIC, &[1, 0], &(length as u16).to_le_bytes()[..], format!("{text:0$}\n", length - 1).as_bytes()]
                .concat();
        let file = &mut self.output.file;
        file.rewind().and_then(|()| file.write_all(&header)).map_err(|error| self.output.failed(error))?;
        self.output.finish()
    }
}
