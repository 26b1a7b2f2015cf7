use std::path::{Path, PathBuf};

use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use planeflow::surface::{Format, Surface};
use planeflow::{FrameSpec, Size};

use super::{color_type, swap_if_blue_first};
use crate::Error;
use crate::io::uri::is_picture;
use crate::io::{Declared, Described, Reader, check_limits, planar};

/// The largest picture within the limits: 16384 x 16384 of four 16-bit channels, and as much again to work in.
const MOST_BYTES: u64 = 4 << 30;

struct PictureReader {
    paths: Vec<PathBuf>,
    declared: Declared,
    /// How many have been read.
    done: usize,
    picture: Described,
    /// The next one's, once it is decoded.
    pixels: Option<Vec<u8>>,
}

/// A folder's pictures, with numbers in order of value. Hidden files, such as macOS's `._` twins, are left out.
fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| Error::io("read", folder, &error))?;
    paths.retain(|path| {
        path.is_file() && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    paths.sort_by(|a, b| natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then(a.cmp(b)));
    let (pictures, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| is_picture(path));
    if pictures.is_empty() {
        return Err(Error::new(format!("{folder:?} holds no pictures"), "PNG, JPEG, TIFF, BMP and PNM files are read"));
    } else if let Some(first) = others.first() {
        log::warn!("passing over {} file(s) that are not PNG, JPEG, TIFF, BMP or PNM, such as {first:?}", others.len());
    }
    Ok(pictures)
}

/// Whether a JPEG file has its end marker. The decoder would paint the missing rows grey, and say nothing.
fn is_whole_jpeg(mut rest: &[u8]) -> bool {
    loop {
        rest = match *rest {
            [] => return false,
            [0xFF, 0xD9, ..] => return true,
            // A segment is skipped whole, since it may hold a thumbnail with an end marker of its own.
            [0xFF, 0xC0..=0xCF | 0xDA..=0xFE, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            _ => &rest[1..],
        }
    }
}

fn limits() -> Limits {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MOST_BYTES);
    limits
}

fn decode(path: &Path) -> Result<DynamicImage, Error> {
    let unreadable = |error| {
        Error::new(format!("cannot decode {path:?}: {error}"), "check that it is whole, or save it again as PNG")
    };
    let failed = |error| Error::io("read", path, &error);
    let mut reader = ImageReader::open(path).and_then(ImageReader::with_guessed_format).map_err(failed)?;
    if reader.format() == Some(ImageFormat::Jpeg) && !is_whole_jpeg(&std::fs::read(path).map_err(failed)?) {
        return Err(Error::new(format!("{path:?} ends before its picture does"), "it was cut short; copy it again"));
    }
    reader.limits(limits());
    let mut decoder = reader.into_decoder().map_err(unreadable)?;
    let (width, height) = decoder.dimensions();
    check_limits(Size::new(width, height), path)?;
    // A phone stores its sensor's rows, and a tag that says which way is up.
    let orientation = decoder.orientation().map_err(unreadable)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(unreadable)?;
    image.apply_orientation(orientation);
    Ok(image)
}

fn load(path: &Path, declared: &Declared) -> Result<(Described, Vec<u8>), Error> {
    unpack(decode(path)?, &path, declared)
}

/// A picture that a message holds, and calls `kind`. It is not turned, since a calibration is of the sensor's rows.
pub(in crate::io) fn from_bytes(bytes: &[u8], kind: &str, declared: &Declared) -> Result<(Described, Vec<u8>), Error> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::new(
            format!("cannot decode a picture of {kind:?}: {cause}"),
            "whole JPEG, PNG and TIFF pictures are read",
        )
    };
    let format = image::guess_format(bytes).map_err(|error| unreadable(&error))?;
    if format == ImageFormat::Jpeg && !is_whole_jpeg(bytes) {
        return Err(unreadable(&"it ends early"));
    }
    let (mut reader, origin) =
        (ImageReader::with_format(std::io::Cursor::new(bytes), format), format_args!("an image"));
    reader.limits(limits());
    let decoder = reader.into_decoder().map_err(|error| unreadable(&error))?;
    check_limits(Size::from(<[u32; 2]>::from(decoder.dimensions())), origin)?;
    unpack(DynamicImage::from_decoder(decoder).map_err(|error| unreadable(&error))?, &origin, declared)
}

/// A picture's packed pixels, in the declared format or else the one that loses nothing.
fn unpack(image: DynamicImage, path: &dyn std::fmt::Debug, declared: &Declared) -> Result<(Described, Vec<u8>), Error> {
    let size = declared.check_size(Size::new(image.width(), image.height()), path)?;
    let own = match image.color() {
        ColorType::L8 => Format::Gray8,
        ColorType::L16 => Format::Gray16,
        ColorType::Rgb8 => Format::Rgb8,
        ColorType::La8 | ColorType::Rgba8 => Format::Rgba8,
        ColorType::Rgb16 => Format::Rgb16,
        ColorType::La16 | ColorType::Rgba16 => Format::Rgba16,
        _ => return Err(Error::new(format!("{path:?} holds floats"), "save it with 8 or 16 bits a sample")),
    };
    let format = declared.format.unwrap_or(own);
    // Converting a mosaic's depth or colours would spoil it.
    let stored = color_type(format).filter(|&stored| !matches!(format, Format::Bayer(_)) || stored == image.color());
    let image: DynamicImage = match stored {
        Some(stored) if stored == image.color() => image,
        Some(ColorType::L8) => image.into_luma8().into(),
        Some(ColorType::L16) => image.into_luma16().into(),
        Some(ColorType::Rgb8) => image.into_rgb8().into(),
        Some(ColorType::Rgba8) => image.into_rgba8().into(),
        Some(ColorType::Rgb16) => image.into_rgb16().into(),
        Some(_) => image.into_rgba16().into(),
        None => {
            let message = format!("{path:?} holds {own}, which cannot be read as {format}");
            return Err(
                Error::new(message, "remove `format`; a `convert` stage changes a picture's format").at_key("format")
            );
        }
    };
    let mut pixels = image.into_bytes();
    swap_if_blue_first(format, &mut pixels);
    Ok((Described::new(declared.layout(format, size)?), pixels))
}

pub(in crate::io) fn open(path: &Path, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    if !path.exists() && path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'%')) {
        let help = "for numbered pictures, name their folder: they are read in order";
        return Err(Error::new(format!("there is no file {path:?}"), help));
    }
    let paths = if path.is_dir() { list(path)? } else { vec![path.into()] };
    let (picture, pixels) = load(&paths[0], declared)?;
    Ok(Box::new(PictureReader { paths, declared: declared.clone(), done: 0, picture, pixels: Some(pixels) }))
}

impl Reader for PictureReader {
    fn picture(&self) -> &Described {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        Some(self.paths.len() as u64)
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        if let Some(path) = self.paths.get(self.done).filter(|_| self.pixels.is_none()) {
            let (picture, pixels) = load(path, &self.declared)?;
            (self.picture, self.pixels) = (picture, Some(pixels));
        }
        Ok(self.pixels.is_some())
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        self.done += 1;
        planar::fill(surface, self.pixels.take().as_slice())
    }

    fn files(&self) -> &[PathBuf] {
        &self.paths
    }

    fn origin(&self) -> Option<&Path> {
        self.paths.get(self.done).map(PathBuf::as_path)
    }
}
