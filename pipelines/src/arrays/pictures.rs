//! The shape that a picture has as an array, which is OpenCV's where that has the format.

use planeflow::Size;
use planeflow::surface::{Element, Format, Layout, Tensor, Tiling};

use super::{Array, Number};
use crate::Error;

const NUMBERS: [(Element, char); 5] =
    [(Element::U8, 'u'), (Element::U16, 'u'), (Element::I16, 'i'), (Element::F16, 'f'), (Element::F32, 'f')];

fn number_of(format: Format) -> Number {
    let element = if format.packing().is_some() { Element::U8 } else { format.element() };
    let letter = NUMBERS.iter().find(|(known, _)| *known == element).map_or('u', |&(_, letter)| letter);
    Number { letter, bytes: element.bytes() }
}

/// How a format's samples are spread over axes.
#[derive(Clone, Copy, PartialEq)]
enum Axes {
    Rows,
    /// Rows of pixels, each of so many samples.
    Pixels(usize),
    /// So many planes of rows.
    Planes(usize),
    /// The rows of luma, and below them half as many of chroma.
    Stacked,
}

impl Axes {
    fn of(format: Format) -> Self {
        match format {
            Format::Nv12 | Format::Nv21 | Format::I420 => Self::Stacked,
            Format::Yuyv | Format::Uyvy => Self::Pixels(2),
            Format::Tensor(tensor) if tensor.is_planar() => Self::Planes(format.components().count()),
            _ if format.is_rgb() || matches!(format, Format::Tensor(_)) => Self::Pixels(format.components().count()),
            _ => Self::Rows,
        }
    }

    /// The shape of a picture of any size.
    fn in_words(self) -> String {
        match self {
            Self::Rows => "(height, width)".into(),
            Self::Pixels(samples) => format!("(height, width, {samples})"),
            Self::Planes(planes) => format!("({planes}, height, width)"),
            Self::Stacked => "(height * 3 / 2, width), with an even height and width,".into(),
        }
    }
}

/// `None` if its rows make no rectangle.
fn shape_of(layout: &Layout) -> Option<Vec<usize>> {
    let format = layout.format();
    let height = layout.size().height as usize;
    let width = layout.size().width as usize;
    match Axes::of(format) {
        _ if format == Format::Bytes || format.is_yuv() && width % 2 == 1 => None,
        _ if format.packing().is_some() => Some(vec![height, layout.planes()[0].row_bytes()]),
        Axes::Rows => Some(vec![height, width]),
        Axes::Pixels(samples) => Some(vec![height, width, samples]),
        Axes::Planes(planes) => Some(vec![planes, height, width]),
        Axes::Stacked => height.is_multiple_of(2).then(|| vec![height / 2 * 3, width]),
    }
}

/// `packed` with rows that are `pitch` apart, if an array can lie so.
fn pitched(packed: &Layout, pitch: usize) -> Option<Layout> {
    let is_packed = pitch == packed.planes()[0].pitch();
    // Two of I420's chroma rows share one row of the array.
    let is_possible = packed.format() != Format::I420 && pitch.is_multiple_of(number_of(packed.format()).bytes);
    if is_packed { Some(packed.clone()) } else { packed.clone().with_pitch(pitch).ok().filter(|_| is_possible) }
}

/// What a source's table says of its frames.
#[derive(Clone, Default)]
pub(crate) struct Expectation {
    pub(crate) format: Option<Format>,
    pub(crate) size: Option<Size>,
    /// With its pitches and tiling, if it says both.
    pub(crate) layout: Option<Layout>,
}

impl Array {
    /// How a surface of `layout` at address 0 is given out. One that is no rectangle of samples is all its bytes.
    pub(crate) fn of_picture(layout: &Layout) -> Self {
        let plane = &layout.planes()[0];
        let regular = Layout::packed(layout.format(), layout.size()).ok().and_then(|it| pitched(&it, plane.pitch()));
        let is_regular = plane.tiling() == Tiling::PitchLinear && regular.as_ref() == Some(layout);
        let Some(shape) = shape_of(layout).filter(|_| is_regular) else {
            return Self::packed(Number::BYTE, vec![layout.bytes()]);
        };
        let mut array = Self::packed(number_of(layout.format()), shape);
        let pitch = plane.pitch() as isize;
        match Axes::of(layout.format()) {
            Axes::Planes(_) => array.strides[..2].copy_from_slice(&[pitch * plane.rows() as isize, pitch]),
            _ => array.strides[0] = pitch,
        }
        array
    }

    /// What its type and its axes say that it is.
    fn guess_format(&self) -> Option<Format> {
        let is_ours = |&&(element, letter): &&(Element, char)| self.number == Number { letter, bytes: element.bytes() };
        let (element, _) = *NUMBERS.iter().find(is_ours)?;
        let channels = match self.shape[..] {
            [_, _] => 1,
            [_, _, channels @ 1..=4] => channels,
            [planes, _, _] => return Tensor::new(element, planes, true).map(Format::Tensor),
            _ => return None,
        };
        Some(match (element, channels) {
            (Element::U8, 1) => Format::Gray8,
            (Element::U8, 3) => Format::Rgb8,
            (Element::U8, 4) => Format::Rgba8,
            (Element::U16, 1) => Format::Gray16,
            (Element::U16, 3) => Format::Rgb16,
            (Element::U16, 4) => Format::Rgba16,
            (Element::I16, 1) => Format::S16,
            (Element::F16, 1) => Format::F16,
            (Element::F32, 1) => Format::F32,
            _ => Format::Tensor(Tensor::new(element, channels, false)?),
        })
    }

    fn guess_size(&self, format: Format) -> Option<Size> {
        let (height, width) = match (Axes::of(format), &self.shape[..]) {
            (Axes::Planes(_), &[_, height, width]) => (height, width),
            (Axes::Stacked, &[rows, width, ..]) => (rows / 3 * 2, width),
            (_, &[height, bytes, ..]) => match format {
                Format::Bayer(mosaic) if format.packing().is_some() => {
                    (height, bytes.saturating_mul(8) / mosaic.bits() as usize)
                }
                _ => (height, bytes),
            },
            _ => return None,
        };
        let side = |side: usize| u32::try_from(side).unwrap_or(u32::MAX);
        Some(Size::new(side(width), side(height)))
    }

    fn refusal(&self, format: Format, expected: Option<&Layout>) -> Error {
        let message = format!("the frame is {self}, which is no {format} picture");
        let Some(layout) = expected else {
            let help = format!("give {} of {}", Axes::of(format).in_words(), number_of(format));
            return Error::new(message, help + ", or change the source's `format`");
        };
        let help = format!("give {}, or change the source's `format` and `size`", Self::of_picture(layout));
        Error::new(format!("{message} of {}", layout.size()), help)
    }

    /// The frame that it is, once nothing lies between its values.
    pub(crate) fn picture(&self, expected: &Expectation) -> Result<Layout, Error> {
        if let Some(layout) = &expected.layout
            && self.number == Number::BYTE
            && self.shape == [layout.bytes()]
        {
            return Ok(layout.clone());
        }
        let format = expected.format.or_else(|| self.guess_format()).ok_or_else(|| {
            let help = "give (height, width), with 3 or 4 channels after them for colour, of uint8, uint16 or float32; \
                        for anything else, state the source's `format`";
            Error::new(format!("the frame is {self}, which is no picture"), help)
        })?;
        let size = expected.size.or_else(|| self.guess_size(format)).ok_or_else(|| self.refusal(format, None))?;
        let layout = Layout::packed(format, size)?;
        let fits = |shape: Vec<usize>| self.shape == shape || shape.len() == 2 && self.shape == [shape[0], shape[1], 1];
        if self.number == number_of(format) && shape_of(&layout).is_some_and(fits) {
            return Ok(layout);
        }
        let is_plain = |_: &&Layout| shape_of(&layout).is_none();
        let stated = expected.size.map(|_| expected.layout.as_ref().filter(is_plain).unwrap_or(&layout));
        Err(self.refusal(format, stated))
    }

    /// How its [`picture`](Self::picture) lies now, if a surface can lie so.
    pub(crate) fn in_place(&self, picture: &Layout) -> Option<Layout> {
        if !self.address.is_multiple_of(self.number.bytes as u64) {
            None
        } else if self.run_bytes(0).is_some() {
            Some(picture.clone())
        } else if self.shape.len() == 1 || matches!(Axes::of(picture.format()), Axes::Planes(_)) {
            None
        } else {
            self.run_bytes(1).and(pitched(picture, self.strides[0].try_into().ok()?))
        }
    }
}
