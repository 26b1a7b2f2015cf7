//! A video file as a source.

use std::path::Path;
use std::time::Duration;

use planeflow::surface::{Format, Surface};
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Size, Stamp};

use super::{Decoded, Decoder, Input};
use crate::Error;
use crate::io::video::Unpacker;
use crate::io::{Clock, Declared, Description, Reader, planar};

struct VideoReader {
    decoder: Decoder,
    unpacker: Unpacker,
    picture: Description,
    next: Option<Decoded>,
    /// The frame before's.
    last: Option<Stamp>,
}

pub(in crate::io) fn open(path: &Path, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    path.metadata().map_err(|error| Error::io("read", path, &error))?;
    let mut decoder = Decoder::start(Input::File(path))?;
    let first = decoder.next()?.ok_or_else(|| decoder.ffmpeg.failure("gave no frame"))?;
    let (unpacker, picture) = first.unpacker(declared, &path)?;
    let picture = Description { clock: Some(Clock::Video), ..picture };
    Ok(Box::new(VideoReader { decoder, unpacker, picture, next: Some(first), last: None }))
}

/// The RGB of a picture file, whose YCbCr is as in JPEG but for its `range`.
pub(in crate::io) fn still(path: &Path, size: Size, range: ColorRange) -> Result<Vec<u8>, Error> {
    let declared = Declared {
        format: Some(Format::Rgb8),
        size: Some(size),
        color: Some(ColorMatrix::Bt601),
        range: Some(range),
        ..Declared::default()
    };
    let mut decoder = Decoder::start(Input::File(path))?;
    let frame = decoder.next()?.ok_or_else(|| decoder.ffmpeg.failure("gave no frame"))?;
    frame.unpacker(&declared, &path)?.0.unpack(&frame.planes).map(Vec::from)
}

impl Reader for VideoReader {
    fn picture(&self) -> &Description {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        None
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        if self.next.is_none() {
            self.next = self.decoder.next()?;
        }
        Ok(self.next.is_some())
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        self.last = self.stamp();
        self.next.take().map_or(Ok(()), |frame| planar::unpack(self.unpacker.unpack(&frame.planes)?, surface))
    }

    /// A bare stream may give a frame no time.
    fn stamp(&self) -> Option<Stamp> {
        let [frames, seconds] = self.picture.rate;
        let period = Duration::from_secs(seconds.into()) / frames;
        let following =
            self.last.map_or(Stamp::default(), |last| Stamp::new(last.sequence + 1, last.timestamp + period));
        Some(Stamp::new(following.sequence, self.next.as_ref()?.time.unwrap_or(following.timestamp)))
    }
}
