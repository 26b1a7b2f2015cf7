//! A frame as the bytes of a picture file.

use std::io::Cursor;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::pnm::{GraymapHeader, PixmapHeader, PnmEncoder, SampleEncoding};
use image::{ColorType, ImageEncoder, ImageFormat};
use mozjpeg::{ColorSpace, Compress};
use planeflow::surface::{Element, Format};
use planeflow::{FrameSpec, Size};
use tiff::encoder::TiffEncoder;
use tiff::encoder::colortype::Gray32Float;

use crate::Error;
use crate::io::{cloud, extension};

/// OpenCV's default. The `image` crate's 75 shows blocks.
const JPEG_QUALITY: u8 = 95;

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

fn write_pnm(file: &mut Cursor<Vec<u8>>, path: &Path, spec: &FrameSpec, color: ColorType, pixels: &[u8]) -> Option<()> {
    let Size { width, height } = spec.size;
    let encoding = SampleEncoding::Binary;
    let white = spec.format.element().range()?.1 as u32;
    let header = match &*extension(path) {
        "pgm" | "pnm" if !color.has_color() => GraymapHeader { encoding, width, height, maxwhite: white }.into(),
        "ppm" | "pnm" if color.has_color() => PixmapHeader { encoding, width, height, maxval: white }.into(),
        "pam" => return PnmEncoder::new(file).write_image(pixels, width, height, color.into()).ok(),
        _ => return None,
    };
    PnmEncoder::new(file).with_header(header).write_image(pixels, width, height, color.into()).ok()
}

fn float_tiff(Size { width, height }: Size, pixels: &[u8]) -> Result<Vec<u8>, Error> {
    let mut file = Cursor::new(Vec::new());
    let floats: Vec<f32> = bytemuck::pod_collect_to_vec(pixels);
    let written =
        TiffEncoder::new(&mut file).and_then(|mut tiff| tiff.write_image::<Gray32Float>(width, height, &floats));
    written.map(|()| file.into_inner()).map_err(Error::internal)
}

/// A JPEG of packed grey, or else of RGB, made in a fraction of the time that a file's takes.
pub(crate) fn quick_jpeg(pixels: &[u8], size: Size, quality: f32) -> Result<Vec<u8>, Error> {
    let is_gray = pixels.len() as u64 == size.area();
    let compress = || {
        let mut jpeg = Compress::new(if is_gray { ColorSpace::JCS_GRAYSCALE } else { ColorSpace::JCS_RGB });
        jpeg.set_fastest_defaults();
        jpeg.set_size(size.width as usize, size.height as usize);
        jpeg.set_quality(quality);
        let mut started = jpeg.start_compress(Vec::new())?;
        started.write_scanlines(pixels)?;
        started.finish()
    };
    std::panic::catch_unwind(compress).map_err(|_| Error::panicked("the JPEG encoder"))?.map_err(Error::internal)
}

/// `pixels` are packed, and are changed.
pub(crate) fn encode(path: &Path, spec: &FrameSpec, pixels: &mut Vec<u8>) -> Result<Vec<u8>, Error> {
    let format = spec.format;
    if cloud::is_cloud(path) && cloud::holds_points(spec) {
        return Ok(cloud::encode(path, spec, pixels));
    } else if format == Format::F32 && ImageFormat::from_path(path).is_ok_and(|kind| kind == ImageFormat::Tiff) {
        return float_tiff(spec.size, pixels);
    } else if matches!(format, Format::Bgr8 | Format::Bgra8) {
        pixels.chunks_exact_mut(format.components().count()).for_each(|pixel| pixel.swap(0, 2));
    }
    let mut file = Cursor::new(Vec::new());
    let Size { width, height } = spec.size;
    let encoded = color_type(format).zip(ImageFormat::from_path(path).ok()).and_then(|(color, kind)| match kind {
        ImageFormat::Jpeg => {
            JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY).write_image(pixels, width, height, color.into()).ok()
        }
        ImageFormat::Pnm => write_pnm(&mut file, path, spec, color, pixels),
        _ => image::write_buffer_with_format(&mut file, pixels, width, height, color, kind).ok(),
    });
    let help = match format {
        _ if cloud::is_cloud(path) => "let it read a `point-cloud` stage",
        _ if cloud::holds_points(spec) => "write .ply, .pcd or .npy files",
        Format::F32 => "write a .npy file or a TIFF",
        Format::Tensor(_) | Format::S16 | Format::F16 => "write a .npy file",
        _ if format.packing().is_some() => "put a stage such as `levels` before the sink, or write a headerless file",
        _ if extension(path) == "pgm" => {
            "write PNG, or put a `convert` stage with `format = \"gray8\"` before the sink"
        }
        _ => "put a `convert` stage with `format = \"rgb8\"` before the sink, or write PNG or .npy",
    };
    encoded.map(|()| file.into_inner()).ok_or_else(|| Error::new(format!("{path:?} cannot hold {format}"), help))
}

pub(in crate::io) fn check_format(path: &Path, spec: &FrameSpec) -> Result<(), Error> {
    let mut pixel = vec![0; spec.format.components().count() * spec.format.element().bytes()];
    let mut one = FrameSpec::new(spec.format, Size::new(1, 1));
    one.tags = spec.tags;
    encode(path, &one, &mut pixel).map(drop)
}
