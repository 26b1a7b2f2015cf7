//! Picture files: one, a folder of them, or numbered ones.

mod read;
mod write;

use image::ColorType;
use planeflow::surface::{Element, Format};
pub(super) use read::{from_bytes, open};
pub(super) use write::create;

/// How a file holds `format`. A mosaic is held as grey.
fn color_type(format: Format) -> Option<ColorType> {
    match (format.element(), format.components().count()) {
        _ if format.is_yuv() || format.packing().is_some() => None,
        (Element::U8, 1) => Some(ColorType::L8),
        (Element::U8, 3) => Some(ColorType::Rgb8),
        (Element::U8, 4) => Some(ColorType::Rgba8),
        (Element::U16, 1) => Some(ColorType::L16),
        (Element::U16, 3) => Some(ColorType::Rgb16),
        (Element::U16, 4) => Some(ColorType::Rgba16),
        _ => None,
    }
}

/// Turns a file's red-first pixels into `format`'s, or back.
fn swap_if_blue_first(format: Format, pixels: &mut [u8]) {
    if matches!(format, Format::Bgr8 | Format::Bgra8) {
        pixels.chunks_exact_mut(format.components().count()).for_each(|pixel| pixel.swap(0, 2));
    }
}
