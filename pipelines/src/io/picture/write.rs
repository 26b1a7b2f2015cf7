use std::io::Cursor;
use std::path::{Path, PathBuf};

use image::codecs::jpeg::JpegEncoder;
use image::{ImageEncoder, ImageFormat};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};
use tempfile::TempDir;

use super::{color_type, swap_if_blue_first};
use crate::Error;
use crate::io::output::{Output, parent, partial};
use crate::io::uri::is_picture;
use crate::io::{Expected, Outgoing, Place, Protected, Writer, planar};

/// OpenCV's default. The `image` crate's 75 shows blocks.
const JPEG_QUALITY: u8 = 95;

/// A name with a number in it, from one such as `frame-%04d.png`.
struct Numbered {
    prefix: String,
    digits: usize,
    suffix: String,
}

impl Numbered {
    fn parse(name: &str) -> Option<Self> {
        let (prefix, rest) = name.rsplit_once('%')?;
        let (digits, suffix) = rest.split_once('d')?;
        let digits = if digits.is_empty() { 0 } else { digits.parse().ok().filter(|&digits| digits <= 20)? };
        Some(Self { prefix: prefix.into(), digits, suffix: suffix.into() })
    }

    fn name(&self, number: u64) -> String {
        format!("{}{number:0digits$}{}", self.prefix, self.suffix, digits = self.digits)
    }

    fn could_give(&self, name: &str) -> bool {
        let number = name.strip_prefix(&self.prefix).and_then(|name| name.strip_suffix(&self.suffix));
        number.and_then(|number| number.parse().ok()).is_some_and(|number| self.name(number) == name)
    }
}

enum Target {
    Single(Output),
    /// The pictures wait in a hidden folder until the run has succeeded.
    Numbered {
        names: Numbered,
        waiting: TempDir,
    },
}

struct PictureWriter {
    path: PathBuf,
    target: Target,
    written: u64,
    packed: Vec<u8>,
}

fn encode(path: &Path, format: Format, size: Size, pixels: &[u8]) -> Result<Vec<u8>, Error> {
    let help = match format {
        Format::Tensor(_) | Format::S16 | Format::F16 | Format::F32 => "write a .npy file",
        _ if format.packing().is_some() => "put a stage such as `levels` before the sink, or write a headerless file",
        _ => "put a `convert` stage with `format = \"rgb8\"` before the sink, or write PNG or .npy",
    };
    let (mut file, Size { width, height }) = (Cursor::new(Vec::new()), size);
    let encoded = color_type(format).zip(ImageFormat::from_path(path).ok()).and_then(|(color, kind)| match kind {
        ImageFormat::Jpeg => {
            JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY).write_image(pixels, width, height, color.into()).ok()
        }
        // Writing by format alone would give PAM, whatever the extension.
        ImageFormat::Pnm => {
            use image::codecs::pnm::{PnmEncoder, PnmSubtype, SampleEncoding::Binary};
            let subtype = if color.has_color() { PnmSubtype::Pixmap(Binary) } else { PnmSubtype::Graymap(Binary) };
            PnmEncoder::new(&mut file).with_subtype(subtype).write_image(pixels, width, height, color.into()).ok()
        }
        _ => image::write_buffer_with_format(&mut file, pixels, width, height, color, kind).ok(),
    });
    encoded.map(|()| file.into_inner()).ok_or_else(|| Error::new(format!("{path:?} cannot hold {format}"), help))
}

fn check_format(path: &Path, format: Format) -> Result<(), Error> {
    encode(path, format, Size::new(1, 1), &vec![0; format.components().count() * format.element().bytes()]).map(drop)
}

fn too_many(path: &Path) -> Error {
    let help = "number the files, as in `frame-%04d.png`, name a folder, or pass `--frames 1`";
    Error::new(format!("{path:?} holds one picture, but there are more frames"), help)
}

pub(in crate::io) fn create(
    path: &Path,
    expected: &Expected,
    protected: &mut Protected,
) -> Result<Box<dyn Writer>, Error> {
    let path = if path.is_dir() || !is_picture(path) { path.join("%06d.png") } else { path.into() };
    check_format(&path, expected.spec.format)?;
    let target = match path.file_name().and_then(|name| Numbered::parse(name.to_str()?)) {
        Some(names) => {
            let folder = parent(&path);
            protected.claim_each(folder, &path, |name| names.could_give(name))?;
            let waiting = std::fs::create_dir_all(folder).and_then(|()| partial(0o777).tempdir_in(folder));
            Target::Numbered { names, waiting: waiting.map_err(|error| Error::io("write in", folder, &error))? }
        }
        None if expected.frames > Some(1) => return Err(too_many(&path)),
        None => Target::Single(Output::create(&Place::File(path.clone()), protected)?),
    };
    Ok(Box::new(PictureWriter { path, target, written: 0, packed: Vec::new() }))
}

impl Writer for PictureWriter {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        check_format(&self.path, spec.format)
    }

    fn write(&mut self, Outgoing { surface, .. }: Outgoing) -> Result<(), Error> {
        let (format, size) = (surface.layout().format(), surface.layout().size());
        planar::pack(surface, &mut self.packed)?;
        swap_if_blue_first(format, &mut self.packed);
        let file = encode(&self.path, format, size, &self.packed)?;
        self.written += 1;
        match &mut self.target {
            Target::Single(_) if self.written > 1 => Err(too_many(&self.path)),
            Target::Single(output) => output.write_frame(&file),
            Target::Numbered { names, waiting } => {
                std::fs::write(waiting.path().join(names.name(self.written - 1)), file)
                    .map_err(|error| Error::io("write", &self.path, &error))
            }
        }
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        match self.target {
            Target::Single(output) => output.finish(),
            Target::Numbered { names, waiting } => {
                let next = parent(&self.path).join(names.name(self.written));
                if next.exists() {
                    log::warn!(
                        "{next:?} and any pictures after it are not from this run; remove them, or write elsewhere"
                    );
                }
                (0..self.written).map(|number| names.name(number)).try_for_each(|name| {
                    let path = parent(&self.path).join(&name);
                    std::fs::rename(waiting.path().join(name), &path).map_err(|error| Error::io("write", &path, &error))
                })
            }
        }
    }
}
