//! Headerless frames, back to back.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Chain, Cursor, IsTerminal, Read};
use std::os::fd::AsFd;

use planeflow::surface::{Format, Layout, Surface};
use planeflow::{FrameSpec, Size};

use super::output::Output;
use super::{Declared, Described, FRAME_DEADLINE, Outgoing, Place, Protected, Reader, Writer, same_picture, video};
use crate::Error;

/// An open file or pipe, whose first bytes can be looked at before it is read.
pub(super) struct Input {
    pub(super) bytes: BufReader<Chain<Cursor<Vec<u8>>, File>>,
    pub(super) place: Place,
    /// The bytes of a regular file, less a header that has been read.
    pub(super) length: Option<u64>,
}

impl Input {
    pub(super) fn open(place: &Place) -> Result<Self, Error> {
        if *place == Place::Standard && io::stdin().is_terminal() {
            return Err(Error::new(
                "frames would be read from the terminal",
                "pipe a program or a file to standard input",
            ));
        }
        let opened = || {
            let file: File = match place {
                Place::Standard => io::stdin().as_fd().try_clone_to_owned()?.into(),
                Place::File(path) => File::open(path)?,
            };
            let (about, mut start) = (file.metadata()?, Vec::new());
            (&file).take(video::MAGIC.len() as u64).read_to_end(&mut start)?;
            let bytes = BufReader::new(Cursor::new(start).chain(file));
            Ok(Self { bytes, place: place.clone(), length: about.is_file().then_some(about.len()) })
        };
        opened().map_err(|error| Error::io("read", place.path(), &error))
    }

    pub(super) fn start(&self) -> &[u8] {
        self.bytes.get_ref().get_ref().0.get_ref()
    }

    pub(super) fn failed(&self, error: io::Error) -> Error {
        Error::io("read", self.place.path(), &error)
    }
}

pub(super) struct RawReader {
    input: Input,
    picture: Described,
    done: u64,
    /// The count that a header gave, which the file must hold.
    promised: Option<u64>,
}

pub(super) fn open(place: &Place, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let input = Input::open(place)?;
    if input.start() == video::MAGIC {
        return video::open(input, declared);
    }
    let (format, size) = declared.format.zip(declared.size).ok_or_else(|| {
        Error::new(
            format!("{place} has no header that says what its frames are"),
            "give the source a `format` and a `size`",
        )
    })?;
    RawReader::boxed(input, declared.layout(format, size)?, None)
}

impl RawReader {
    pub(super) fn boxed(input: Input, layout: Layout, promised: Option<u64>) -> Result<Box<dyn Reader>, Error> {
        let (bytes, reader) =
            (layout.bytes() as u64, Self { input, picture: Described::new(layout), done: 0, promised });
        // Before the pools are allocated, which a wrong size could make huge.
        match reader.input.length {
            Some(length) if length < bytes && promised != Some(0) => Err(reader.cut_short(length)),
            _ => Ok(Box::new(reader)),
        }
    }

    fn cut_short(&self, left_over: u64) -> Error {
        let help = match self.promised {
            Some(frames) => {
                format!("its header promises {frames} frame(s), so it was cut short; copy or write it again")
            }
            None => "it was cut short, or `format`, `size` or `pitch` does not match it".into(),
        };
        Error::truncation(self.input.place.path(), self.done, left_over, self.picture.layout.bytes(), &help)
    }
}

impl Reader for RawReader {
    fn picture(&self) -> &Described {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        self.promised.or(self.input.length.map(|length| length / self.picture.layout.bytes() as u64))
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        match self.promised {
            Some(promised) => Ok(self.done < promised),
            None => {
                self.input.bytes.fill_buf().map(|bytes| !bytes.is_empty()).map_err(|error| self.input.failed(error))
            }
        }
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        let (mut guard, wanted) =
            (surface.write(FRAME_DEADLINE).map_err(Error::from_runtime)?, self.picture.layout.bytes());
        // Unlike `read_exact`, this tells how much was there.
        let mut filled = 0;
        while filled < wanted {
            match self.input.bytes.read(&mut guard[filled..wanted]) {
                Ok(0) => return Err(self.cut_short(filled as u64)),
                Ok(bytes) => filled += bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(self.input.failed(error)),
            }
        }
        self.done += 1;
        Ok(())
    }
}

struct RawWriter {
    output: Output,
    picture: (Format, Size),
}

pub(super) fn create(place: &Place, spec: &FrameSpec, protected: &mut Protected) -> Result<Box<dyn Writer>, Error> {
    Ok(Box::new(RawWriter { output: Output::create(place, protected)?, picture: (spec.format, spec.size) }))
}

impl Writer for RawWriter {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(&self.output.place, self.picture, spec)
    }

    fn write(&mut self, Outgoing { surface, .. }: Outgoing) -> Result<(), Error> {
        self.output.write_frame(&surface.read(FRAME_DEADLINE).map_err(Error::from_runtime)?[..surface.layout().bytes()])
    }

    fn may_block(&self) -> bool {
        !self.output.is_regular_file()
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        self.output.finish()
    }
}
