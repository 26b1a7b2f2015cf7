//! One picture of a file, which is described at once and decoded when it is needed.

use std::fmt::{Debug, Display};
use std::io::Cursor;

use image::codecs::bmp::BmpDecoder;
use image::codecs::png::PngDecoder;
use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageBuffer, ImageDecoder, ImageFormat, ImageReader, Limits};
use planeflow::Size;
use planeflow::surface::{Element, Format, Layout};

use super::{jpeg, pnm, tiff};
use crate::Error;
use crate::io::converter::unreadable_as;
use crate::io::{Declared, Description, check_limits};

/// The largest picture within the limits: 16384 x 16384 of four 16-bit channels, and as much again to work in.
pub(super) const MOST_BYTES: u64 = 4 << 30;

type Decode = Box<dyn FnOnce() -> Result<Vec<u8>, Error> + Send>;

pub(in crate::io) struct Page {
    pub(in crate::io) format: Format,
    pub(in crate::io) size: Size,
    pub(super) levels: Option<[u16; 2]>,
    pub(super) raw: Option<planeflow::RawColors>,
    /// Which way is up. A phone stores its sensor's rows, and this tag.
    pub(super) orientation: Orientation,
    /// Gives packed pixels.
    pub(in crate::io) decode: Decode,
}

pub(super) fn undecodable(cause: impl Display) -> Error {
    Error::new(format!("cannot decode it: {cause}"), "check that it is whole, or save it again as PNG")
}

fn decoder(file: &[u8], kind: ImageFormat) -> Result<impl ImageDecoder, Error> {
    let mut reader = ImageReader::with_format(Cursor::new(file), kind);
    let mut limits = Limits::default();
    limits.max_alloc = Some(MOST_BYTES);
    reader.limits(limits);
    reader.into_decoder().map_err(undecodable)
}

/// The decoder gives RGB for every palette.
fn is_gray_bmp(file: &[u8]) -> bool {
    let is_gray = |&[red, green, blue]: &[u8; 3]| red == green && green == blue;
    BmpDecoder::new(Cursor::new(file)).is_ok_and(|bmp| bmp.get_palette().is_some_and(|all| all.iter().all(is_gray)))
}

/// The one sample of each pixel of RGB, unless some pixel has a colour.
fn as_gray(pixels: &[u8], format: Format) -> Option<Vec<u8>> {
    let bytes = format.element().bytes();
    let mut gray = Vec::new();
    for pixel in pixels.chunks_exact(bytes * format.components().count()) {
        (pixel[..2 * bytes] == pixel[bytes..3 * bytes]).then(|| gray.extend(&pixel[..bytes]))?;
    }
    Some(gray)
}

/// Turns pixels of any type, which is all one to a turn.
fn turned(pixels: Vec<u8>, Size { width, height }: Size, orientation: Orientation) -> Option<Vec<u8>> {
    let words = || bytemuck::pod_collect_to_vec(&pixels);
    let mut image = match pixels.len() / (width as usize * height as usize) {
        1 => DynamicImage::ImageLuma8(ImageBuffer::from_raw(width, height, pixels)?),
        2 => DynamicImage::ImageLumaA8(ImageBuffer::from_raw(width, height, pixels)?),
        3 => DynamicImage::ImageRgb8(ImageBuffer::from_raw(width, height, pixels)?),
        4 => DynamicImage::ImageRgba8(ImageBuffer::from_raw(width, height, pixels)?),
        6 => DynamicImage::ImageRgb16(ImageBuffer::from_raw(width, height, words())?),
        _ => DynamicImage::ImageRgba16(ImageBuffer::from_raw(width, height, words())?),
    };
    image.apply_orientation(orientation);
    Some(image.into_bytes())
}

impl Page {
    pub(in crate::io) fn new(
        format: Format,
        size: Size,
        decode: impl FnOnce() -> Result<Vec<u8>, Error> + Send + 'static,
    ) -> Self {
        Self { format, size, levels: None, raw: None, orientation: Orientation::NoTransforms, decode: Box::new(decode) }
    }

    /// The picture that `file` holds, whatever its name says. Of a TIFF stack, that is the first.
    pub(in crate::io) fn of_bytes(file: Vec<u8>) -> Result<Self, Error> {
        let kind = image::guess_format(&file).map_err(|_| undecodable("it is not PNG, JPEG, TIFF, BMP or PNM"))?;
        match kind {
            ImageFormat::Pnm => pnm::page(file),
            ImageFormat::Tiff => tiff::Stack::of_bytes(file)?.next_page(),
            ImageFormat::Png if PngDecoder::new(Cursor::new(&file)).is_ok_and(|png| png.is_apng().unwrap_or(false)) => {
                Err(Error::new("it is an animated PNG", "end its name with .apng, to read it as a video"))
            }
            _ => Self::by_image(file, kind),
        }
    }

    pub(super) fn by_image(file: Vec<u8>, kind: ImageFormat) -> Result<Self, Error> {
        let mut header = decoder(&file, kind)?;
        let format = match header.color_type() {
            ColorType::L8 => Format::Gray8,
            ColorType::L16 => Format::Gray16,
            ColorType::Rgb8 if kind == ImageFormat::Bmp && is_gray_bmp(&file) => Format::Gray8,
            ColorType::Rgb8 => Format::Rgb8,
            ColorType::La8 | ColorType::Rgba8 => Format::Rgba8,
            ColorType::Rgb16 => Format::Rgb16,
            ColorType::La16 | ColorType::Rgba16 => Format::Rgba16,
            _ => {
                return Err(Error::new(
                    "it holds floats in colour",
                    "save it with 8 or 16 bits, or each channel apart",
                ));
            }
        };
        let (width, height) = header.dimensions();
        let orientation = header.orientation().map_err(undecodable)?;
        drop(header);
        let decode = move || {
            if let Some(fault) = (kind == ImageFormat::Jpeg).then(|| jpeg::fault(&file)).flatten() {
                return Err(Error::new(fault, "copy it again"));
            }
            let image = DynamicImage::from_decoder(decoder(&file, kind)?).map_err(undecodable)?;
            Ok(match format {
                Format::Gray8 => image.into_luma8().into_raw(),
                Format::Rgba8 => image.into_rgba8().into_raw(),
                Format::Rgba16 => DynamicImage::from(image.into_rgba16()).into_bytes(),
                _ => image.into_bytes(),
            })
        };
        Ok(Self { orientation, ..Self::new(format, Size::new(width, height), decode) })
    }

    pub(super) fn upright(self) -> Self {
        let Self { size, orientation, decode, .. } = self;
        let upright = match orientation {
            Orientation::NoTransforms => return Self { decode, ..self },
            Orientation::Rotate180 | Orientation::FlipHorizontal | Orientation::FlipVertical => size,
            _ => Size::new(size.height, size.width),
        };
        let decode = move || turned(decode()?, size, orientation).ok_or_else(|| undecodable("it lacks pixels"));
        Self { levels: self.levels, ..Self::new(self.format, upright, decode) }
    }

    /// A file holds a mosaic as grey, and converting its depth or its colours would spoil it.
    fn into_mosaic(self, mosaic: Format, origin: &dyn Debug) -> Result<Self, Error> {
        let Self { format, size, decode, .. } = self;
        let refusal = unreadable_as(origin, format, mosaic);
        if format.element() != mosaic.element() || mosaic.packing().is_some() || format.element() == Element::F32 {
            return Err(refusal);
        }
        Ok(Self::new(mosaic, size, move || {
            if format.is_gray() { decode() } else { as_gray(&decode()?, format).ok_or(refusal) }
        }))
    }

    /// What it holds, which may be the mosaic that the source states.
    pub(in crate::io) fn describe(self, declared: &Declared, origin: &dyn Debug) -> Result<(Description, Self), Error> {
        check_limits(self.size, origin)?;
        let page = match declared.format {
            Some(mosaic @ Format::Bayer(_)) if mosaic != self.format => self.into_mosaic(mosaic, origin)?,
            _ => self,
        };
        let mut stored = Description::new(Layout::packed(page.format, page.size)?);
        stored.tags.levels = page.levels;
        stored.tags.raw = page.raw;
        Ok((stored, page))
    }
}
