//! Headerless frames, back to back.

use std::io::{self, BufRead, Read};

use planeflow::surface::{Format, Surface};
use planeflow::{FrameSpec, Size};

use super::output::{Destination, Output};
use super::{
    Declared, Description, Expected, FRAME_DEADLINE, Input, Outgoing, Place, Reader, Staged, Writer, extension,
    same_picture, y4m,
};
use crate::Error;

/// Extensions that say nothing of what a file holds.
const NEUTRAL: [&str; 8] = ["", "raw", "bin", "dat", "data", "out", "dump", "frames"];

struct RawReader {
    input: Input,
    picture: Description,
    /// From one frame to the next.
    frame_bytes: usize,
    done: u64,
}

pub(super) fn open(place: &Place, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let input = Input::open(place)?;
    if input.start() == y4m::MAGIC {
        return y4m::open(input, declared);
    }
    let (format, size) = declared.format.zip(declared.size).ok_or_else(|| {
        Error::new(
            format!("{place} has no header that says what its frames are"),
            "give the source a `format` and a `size`",
        )
    })?;
    let layout = declared.layout(format, size)?;
    let bytes = layout.bytes();
    let frame_bytes = declared.frame_bytes.unwrap_or(bytes);
    if frame_bytes < bytes {
        let message = format!("`frame_bytes` is {frame_bytes}, but the planes of {layout} end at byte {bytes}");
        return Err(Error::new(message, "give the distance from one frame to the next").at_key("frame_bytes"));
    }
    let reader = RawReader { input, picture: Description::new(layout), frame_bytes, done: 0 };
    // Before the pools are allocated, which a wrong size could make huge.
    match reader.input.length {
        Some(length) if length < bytes as u64 => Err(reader.cut_short(length)),
        _ => Ok(Box::new(reader)),
    }
}

impl RawReader {
    fn cut_short(&self, left_over: u64) -> Error {
        let help = "it was cut short, or `format`, `size`, `pitch` or `frame_bytes` does not match it";
        Error::truncation(self.input.place.path(), self.done, left_over, self.frame_bytes, help)
    }

    /// The bytes after a frame's planes, which the last frame may lack.
    fn padding(&self) -> u64 {
        (self.frame_bytes - self.picture.layout.bytes()) as u64
    }
}

impl Reader for RawReader {
    fn picture(&self) -> &Description {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        self.input.length.map(|length| length.saturating_add(self.padding()) / self.frame_bytes as u64)
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        self.input.bytes.fill_buf().map(|bytes| !bytes.is_empty()).map_err(|error| self.input.failed(error))
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        let mut guard = surface.write(FRAME_DEADLINE)?;
        let wanted = self.picture.layout.bytes();
        let filled = self.input.fill(&mut guard[..wanted])?;
        if filled < wanted {
            return Err(self.cut_short(filled as u64));
        }
        let padding = self.padding();
        let skipped = io::copy(&mut self.input.bytes.by_ref().take(padding), &mut io::sink());
        skipped.map_err(|error| self.input.failed(error))?;
        self.done += 1;
        Ok(())
    }
}

struct RawWriter {
    output: Output,
    picture: (Format, Size),
}

pub(super) fn create(destination: &Destination, Expected { spec, .. }: &Expected) -> Result<Box<dyn Writer>, Error> {
    Ok(Box::new(RawWriter { output: Output::create(destination)?, picture: (spec.format, spec.size) }))
}

/// Whether a file of that extension may hold headerless frames of `format`.
fn suits(extension: &str, format: Format) -> bool {
    let name = format.to_string();
    match extension {
        "yuv" => format.is_yuv(),
        "yuy2" => format == Format::Yuyv,
        "gray" | "grey" | "y" | "mono" => format.is_gray(),
        _ => {
            // As `rgb` in `rgb8`, `rggb` in `bayer-rggb10`, and `f32` in a tensor's name.
            let is_named = |word: &str| [word, word.trim_end_matches(char::is_numeric)].contains(&extension);
            NEUTRAL.contains(&extension) || name == extension || name.split('-').any(is_named)
        }
    }
}

/// As `create`, unless the file's name would promise something else.
pub(super) fn create_by_name(destination: &Destination, expected: &Expected) -> Result<Box<dyn Writer>, Error> {
    let path = destination.place.path();
    let format = expected.spec.format;
    if (path.is_file() || !path.exists()) && !suits(&extension(path), format) {
        let help = "name it .mp4, .y4m, .npy, .png or .raw, or write `raw:PATH` to keep this name";
        return Err(Error::new(format!("{path:?} would hold headerless frames of {format}, unlike its name"), help));
    }
    create(destination, expected)
}

impl Writer for RawWriter {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(&self.output.destination.place, self.picture, spec)
    }

    fn write(&mut self, Outgoing { surface, .. }: Outgoing) -> Result<(), Error> {
        let bytes = surface.read(FRAME_DEADLINE)?;
        self.output.write_frame(&[&bytes[..surface.layout().bytes()]])
    }

    fn may_block(&self) -> bool {
        !self.output.is_regular_file()
    }

    fn finish(self: Box<Self>) -> Result<Staged, Error> {
        self.output.finish()
    }
}
