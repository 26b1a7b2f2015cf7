//! A golden's files, and those that a failure leaves beside it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use image::RgbImage;
use planeflow::FrameSpec;
use planeflow::surface::{Element, Format, Layout, Surface};

use super::samples::Samples;
use crate::Error;
use crate::io::{self, Declared, Earlier, Expected, Outgoing, Protected, SinkFiles, Uri};

pub(super) struct Files {
    /// The golden's path without its extension.
    stem: PathBuf,
    extension: &'static str,
    label: PathBuf,
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.extend([".", suffix].map(std::ffi::OsStr::new));
    path.into()
}

/// All that gives the samples their meaning. A mosaic's name leaves out its shift.
fn label_of(layout: &Layout) -> String {
    match layout.format() {
        format @ Format::Bayer(bayer) if bayer.shift() > 0 => {
            format!("{format} {} shifted by {}", layout.size(), bayer.shift())
        }
        format => format!("{format} {}", layout.size()),
    }
}

impl Files {
    pub(super) fn new(path: &Path, format: Format) -> Result<Self, Error> {
        // The writer would take `%d` for a frame's number.
        if path.file_name().and_then(|name| name.to_str()).is_none_or(|name| name.contains('%')) {
            return Err(Error::new(format!("{path:?} cannot name a golden"), "end it in a UTF-8 name without `%`"));
        }
        let fits_png =
            !format.is_yuv() && format.packing().is_none() && matches!(format.element(), Element::U8 | Element::U16);
        let (stem, extension) = match path.extension().and_then(|extension| extension.to_str()) {
            Some("png") if !fits_png => {
                let help = "end the name in `.npy`, or leave the extension out";
                return Err(Error::new(format!("{path:?} cannot hold {format} exactly"), help));
            }
            Some("png") => (path.with_extension(""), "png"),
            Some("npy") => (path.with_extension(""), "npy"),
            _ => (path.into(), if fits_png { "png" } else { "npy" }),
        };
        Ok(Self { stem, extension, label: with_suffix(path, "format") })
    }

    pub(super) fn golden(&self) -> PathBuf {
        with_suffix(&self.stem, self.extension)
    }

    /// Fails unless the golden has the format and size of `layout`, which has no padding.
    pub(super) fn read_golden(&self, layout: &Layout) -> Result<Samples, Error> {
        let (golden, ours) = (self.golden(), label_of(layout));
        match std::fs::read_to_string(&self.label) {
            Ok(theirs) if theirs.trim() != ours => {
                let change = format!("{:?} says {:?}, but the output is {ours:?}", self.label, theirs.trim());
                Err(Error::new(format!("the format or size is not the golden's: {change}"), ""))
            }
            _ if !golden.is_file() => Err(Error::new(format!("there is no golden {golden:?}"), "")),
            Err(error) => Err(Error::io("read the golden's format from", &self.label, &error)),
            Ok(_) if self.extension == "png" => read_picture(golden, layout),
            Ok(_) => read_array(&golden, layout),
        }
    }

    pub(super) fn write_golden(&self, surface: &Surface) -> Result<(), Error> {
        write(self.golden(), surface)?;
        std::fs::write(&self.label, label_of(surface.layout()) + "\n")
            .map_err(|error| Error::io("write", &self.label, &error))
    }

    pub(super) fn write_actual(&self, surface: &Surface) -> Result<PathBuf, Error> {
        write(with_suffix(&self.stem, &format!("actual.{}", self.extension)), surface)
    }

    pub(super) fn write_difference(&self, picture: &RgbImage) -> Result<PathBuf, Error> {
        let path = with_suffix(&self.stem, "diff.png");
        picture.save(&path).map_err(|error| Error::new(format!("cannot write {path:?}: {error}"), ""))?;
        Ok(path)
    }

    pub(super) fn remove_failures(&self) -> Result<(), Error> {
        let paths = ["actual.png", "actual.npy", "diff.png"].map(|suffix| with_suffix(&self.stem, suffix));
        // Looking first lets a test pass on a read-only file system.
        paths.iter().filter(|path| path.exists()).try_for_each(|path| match std::fs::remove_file(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(Error::io("remove", path, &error)),
            _ => Ok(()),
        })
    }
}

/// As a sink would, which goes by the extension.
fn write(path: PathBuf, surface: &Surface) -> Result<PathBuf, Error> {
    let uri =
        Uri::parse(&format!("./{}", path.file_name().unwrap_or_default().display()), path.parent().unwrap_or(&path))?;
    let spec = &FrameSpec::new(surface.layout().format(), surface.layout().size());
    let mut files = SinkFiles::plain(&uri, Expected::new(spec, [1, 1]), &mut Protected::default())?;
    files.write(&[Outgoing::unstamped(surface, spec)], None)?;
    files.finish()?.publish(Earlier::Replace).map(|()| path)
}

fn read_picture(path: PathBuf, layout: &Layout) -> Result<Samples, Error> {
    let declared = Declared { format: Some(layout.format()), size: Some(layout.size()), ..Declared::default() };
    let mut reader = io::open(&Uri::Pictures(path), &declared)?;
    let surface = Surface::new(layout.clone())?;
    reader.read(&surface, &FrameSpec::new(layout.format(), layout.size()))?;
    Samples::of(&surface)
}

/// A source's reader takes no interleaved tensors, and the label already gives the shape.
fn read_array(path: &Path, layout: &Layout) -> Result<Samples, Error> {
    let file = std::fs::read(path).map_err(|error| Error::io("read", path, &error))?;
    let header = file.strip_prefix(b"\x93NUMPY\x01\x00").and_then(<[u8]>::split_first_chunk);
    match header.and_then(|(length, rest)| rest.get(u16::from_le_bytes(*length).into()..)) {
        Some(packed) if packed.len() == layout.sample_bytes() => Ok(Samples::new(layout.clone(), packed.into())),
        _ => Err(Error::new(format!("{path:?} is not a whole .npy array of {}", label_of(layout)), "")),
    }
}
