//! TIFF: stacks of pages, floats, and the YCbCr that video tools write.

use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use ::tiff::decoder::{Decoder, DecodingResult, Limits};
use ::tiff::tags::Tag;
use ::tiff::{ColorType, TiffResult};
use image::ImageFormat;
use image::metadata::Orientation;
use planeflow::surface::Format;
use planeflow::{ColorRange, FrameSpec, Size};

use super::page::{MOST_BYTES, Page, undecodable};
use crate::Error;
use crate::io::video::{Coding, Sampling};
use crate::io::{ffmpeg, samples};
use crate::npy::Kind;

const PALETTE: u16 = 3;
const YCBCR: u16 = 6;
const JPEG: u16 = 7;
const REFERENCE_BLACK_WHITE: Tag = Tag::Unknown(532);

trait Bytes: Read + Seek + Send {}

impl<T: Read + Seek + Send> Bytes for T {}

type Shared = Arc<Mutex<Decoder<Box<dyn Bytes>>>>;

/// A file's pages in turn. Each must be decoded before the next is asked for.
pub(super) struct Stack {
    decoder: Shared,
    path: Option<PathBuf>,
    pub(super) pages: usize,
    has_started: bool,
}

/// A preview is no frame.
fn is_reduced(decoder: &mut Decoder<impl Read + Seek>) -> bool {
    decoder.get_tag_unsigned::<u32>(Tag::NewSubfileType).is_ok_and(|kind| kind & 1 == 1)
}

fn count_pages(decoder: &mut Decoder<impl Read + Seek>) -> TiffResult<usize> {
    let mut pages = usize::from(!is_reduced(decoder));
    while decoder.more_images() {
        decoder.next_image()?;
        pages += usize::from(!is_reduced(decoder));
    }
    decoder.seek_to_image(0).map(|()| pages)
}

fn unsupported(what: impl std::fmt::Display) -> Error {
    let help = "save it as grey or RGB, as `convert FILE -type TrueColor -compress LZW out.tiff` does";
    Error::new(format!("it is a TIFF of {what}, which is not supported"), help)
}

/// The page's samples, and how many planes they are in.
fn read(decoder: &Shared) -> Result<(DecodingResult, usize), Error> {
    let mut samples = DecodingResult::U8(Vec::new());
    let layout = decoder.lock().unwrap_or_else(PoisonError::into_inner).read_image_to_buffer(&mut samples);
    Ok((samples, layout.map_err(undecodable)?.planes))
}

fn gray_pixels(mut stored: DecodingResult, format: Format) -> Result<Vec<u8>, Error> {
    let mut pixels = Vec::new();
    let mut store =
        |numbers: &mut dyn Iterator<Item = f64>, are_floats| samples::store(numbers, are_floats, format, &mut pixels);
    match &stored {
        DecodingResult::I8(all) => store(&mut all.iter().map(|&number| number.into()), false),
        DecodingResult::U32(all) => store(&mut all.iter().map(|&number| number.into()), false),
        DecodingResult::I32(all) => store(&mut all.iter().map(|&number| number.into()), false),
        DecodingResult::U64(all) => store(&mut all.iter().map(|&number| number as f64), false),
        DecodingResult::I64(all) => store(&mut all.iter().map(|&number| number as f64), false),
        DecodingResult::F64(all) => store(&mut all.iter().copied(), true),
        _ => return Ok(stored.as_buffer(0).as_bytes().into()),
    }?;
    Ok(pixels)
}

/// Each pixel's `picked` samples, out of `count` that are together or in planes.
fn pick(stored: &[u8], planes: usize, count: usize, bytes: usize, picked: &[usize]) -> Vec<u8> {
    let pixels = stored.len() / (count * bytes);
    let [across, between] = if planes > 1 { [1, pixels] } else { [count, 1] };
    let places = (0..pixels).flat_map(|pixel| picked.iter().map(move |sample| pixel * across + sample * between));
    places.flat_map(|place| &stored[place * bytes..][..bytes]).copied().collect()
}

impl Stack {
    fn new(bytes: Box<dyn Bytes>, path: Option<PathBuf>) -> Result<Self, Error> {
        let mut limits = Limits::default();
        limits.decoding_buffer_size = MOST_BYTES as usize;
        limits.intermediate_buffer_size = MOST_BYTES as usize;
        let mut decoder = Decoder::new(bytes).map_err(undecodable)?.with_limits(limits);
        let pages = count_pages(&mut decoder).map_err(undecodable)?;
        let description = decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
        let stated = description.lines().find_map(|line| line.strip_prefix("images=")?.parse::<usize>().ok());
        if let Some(stated) = stated.filter(|&stated| stated > pages && description.starts_with("ImageJ")) {
            let help = "save it as BigTIFF, as tifffile's `imwrite(path, imread(path), bigtiff=True)` does";
            return Err(Error::new(
                format!("it is an ImageJ stack of {stated} pictures that lists only {pages}"),
                help,
            ));
        } else if pages == 0 {
            return Err(unsupported("previews only, as a camera's raw file is"));
        }
        Ok(Self { decoder: Arc::new(decoder.into()), path, pages, has_started: false })
    }

    pub(super) fn open(path: &Path, file: File) -> Result<Self, Error> {
        Self::new(Box::new(BufReader::new(file)), Some(path.into()))
    }

    pub(super) fn of_bytes(file: Vec<u8>) -> Result<Self, Error> {
        Self::new(Box::new(Cursor::new(file)), None)
    }

    pub(super) fn next_page(&mut self) -> Result<Page, Error> {
        let shared = self.decoder.clone();
        let mut decoder = shared.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(&mut self.has_started, true) {
            decoder.next_image().map_err(undecodable)?;
        }
        while is_reduced(&mut decoder) {
            decoder.next_image().map_err(undecodable)?;
        }
        let orientation = decoder.get_tag_unsigned(Tag::Orientation).ok().and_then(Orientation::from_exif);
        Ok(Page { orientation: orientation.unwrap_or(Orientation::NoTransforms), ..self.page(&mut decoder)? })
    }

    fn page(&self, decoder: &mut Decoder<Box<dyn Bytes>>) -> Result<Page, Error> {
        let (width, height) = decoder.dimensions().map_err(undecodable)?;
        let size = Size::new(width, height);
        match decoder.get_tag_unsigned(Tag::PhotometricInterpretation) {
            Ok(YCBCR) => return self.ycbcr(decoder, size),
            Ok(PALETTE) => return self.by_ffmpeg(size, ColorRange::Full, "a palette"),
            _ => {}
        }
        let kind = match decoder.find_tag_unsigned_vec::<u16>(Tag::SampleFormat).map_err(undecodable)?.as_deref() {
            Some([2, ..]) => Kind::Signed,
            Some([3, ..]) => Kind::Float,
            _ => Kind::Unsigned,
        };
        let shared = self.decoder.clone();
        let color = decoder.colortype().map_err(unsupported)?;
        let (bits, picked): (u8, &[usize]) = match (color, kind) {
            (ColorType::Gray(bits @ (8 | 16 | 32 | 64)), _) => {
                let format = samples::gray_format(kind, usize::from(bits / 8));
                return Ok(Page::new(format, size, move || gray_pixels(read(&shared)?.0, format)));
            }
            (ColorType::RGB(bits @ (8 | 16)), Kind::Unsigned) => (bits, &[0, 1, 2]),
            (ColorType::RGBA(bits @ (8 | 16)), Kind::Unsigned) => (bits, &[0, 1, 2, 3]),
            (ColorType::RGB(_) | ColorType::RGBA(_), Kind::Float) => {
                return Err(Error::new(
                    "it holds floats in colour",
                    "save it with 8 or 16 bits, or each channel apart",
                ));
            }
            // The `image` crate expands these, but reads only a first page.
            (ColorType::Gray(1) | ColorType::CMYK(_), _) if self.pages == 1 => {
                let mut file = Vec::new();
                decoder.inner().rewind().and_then(|()| decoder.inner().read_to_end(&mut file)).map_err(undecodable)?;
                return Page::by_image(file, ImageFormat::Tiff);
            }
            _ => return Err(unsupported(format_args!("{color:?}"))),
        };
        let formats = [[Format::Rgb8, Format::Rgba8], [Format::Rgb16, Format::Rgba16]];
        let bytes = usize::from(bits / 8);
        Ok(Page::new(formats[bytes - 1][picked.len() - 3], size, move || {
            let (mut stored, planes) = read(&shared)?;
            let stored = stored.as_buffer(0);
            let count = stored.byte_len() / (size.area() as usize * bytes);
            Ok(pick(stored.as_bytes(), planes, count, bytes, picked))
        }))
    }

    fn ycbcr(&self, decoder: &mut Decoder<Box<dyn Bytes>>, size: Size) -> Result<Page, Error> {
        let black = decoder.get_tag(REFERENCE_BLACK_WHITE).and_then(|value| value.into_u32_vec());
        let range =
            if black.is_ok_and(|black| black.first() > Some(&0)) { ColorRange::Limited } else { ColorRange::Full };
        let is_jpeg = decoder.get_tag_unsigned(Tag::Compression).is_ok_and(|method: u16| method == JPEG);
        let is_whole = decoder.get_tag_u16_vec(Tag::ChromaSubsampling).is_ok_and(|shared_by| shared_by == [1, 1]);
        if !(is_jpeg || is_whole) || decoder.colortype().ok() != Some(ColorType::YCbCr(8)) {
            return self.by_ffmpeg(size, range, "subsampled YCbCr");
        }
        let shared = self.decoder.clone();
        Ok(Page::new(Format::Rgb8, size, move || {
            let (mut stored, planes) = read(&shared)?;
            let stored = stored.as_buffer(0);
            let planes = [0, 1, 2].map(|sample| pick(stored.as_bytes(), planes, 3, 1, &[sample]));
            let mut spec = FrameSpec::new(Format::Rgb8, size);
            spec.range = range;
            let mut rgb = Vec::new();
            Coding { sampling: Sampling::Yuv([1, 1]), bits: 8, size }.to_rgb(
                &spec,
                planes.each_ref().map(Vec::as_slice),
                &mut rgb,
            );
            Ok(rgb)
        }))
    }

    /// For the kinds that FFmpeg writes and the `tiff` crate does not read.
    fn by_ffmpeg(&self, size: Size, range: ColorRange, what: &str) -> Result<Page, Error> {
        let path = self.path.clone().filter(|_| self.pages == 1).ok_or_else(|| unsupported(what))?;
        let what = format!("it is a TIFF of {what}");
        Ok(Page::new(Format::Rgb8, size, move || ffmpeg::still(&path, size, range).map_err(|error| error.about(what))))
    }
}
