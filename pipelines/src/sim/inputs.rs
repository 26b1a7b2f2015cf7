//! The pictures that a simulated camera gives.

use planeflow::FrameSpec;
use planeflow::surface::Surface;

use crate::Error;
use crate::endpoint::{self, Next};
use crate::file::Source;
use crate::io::{self, FRAME_DEADLINE, Reader, Uri, camera};

enum Open {
    Files(Box<dyn Reader>),
    Video(Box<dyn endpoint::Source>),
}

impl Open {
    fn new(source: &Source) -> Result<Self, Error> {
        match camera::opener(&source.uri, &source.declared) {
            _ if source.uri.is_camera() => io::open(&Uri::Pattern, &source.declared).map(Self::Files),
            Some(mut open) => open().map(Self::Video),
            None => io::open(&source.uri, &source.declared).map(Self::Files),
        }
    }

    /// False at the end.
    fn read(&mut self, surface: &Surface, spec: &FrameSpec) -> Result<bool, Error> {
        match self {
            Self::Files(reader) => {
                if !reader.has_next()? {
                    return Ok(false);
                } else if reader.picture().layout != *surface.layout() {
                    let message =
                        format!("a picture is {}, and the first was {}", reader.picture().layout, surface.layout());
                    return Err(Error::new(message, "a simulation has one plan: set `format`, or resize the files"));
                }
                reader.read(surface, spec).map(|()| true)
            }
            Self::Video(video) => match video.next(FRAME_DEADLINE)? {
                Next::Frame(frame, _) => copy(&frame, surface).map(|()| true),
                Next::Nothing | Next::End => Ok(false),
            },
        }
    }
}

/// On this thread, since a stream's would let go of the surfaces at a time of its own.
pub(super) fn copy(from: &Surface, to: &Surface) -> Result<(), Error> {
    let mut packed = Vec::new();
    io::pack(from, &mut packed)?;
    io::unpack(&packed, to)
}

/// A source's frames, which start again when they end, so that a short file serves a long run.
pub(super) struct Looped<'a> {
    source: &'a Source,
    spec: &'a FrameSpec,
    open: Open,
    read: u64,
}

impl<'a> Looped<'a> {
    pub(super) fn open(source: &'a Source, spec: &'a FrameSpec) -> Result<Self, Error> {
        Ok(Self { source, spec, open: Open::new(source)?, read: 0 })
    }

    /// Passes over the frames before number `sequence`, so that a loss changes no other frame's picture.
    pub(super) fn read(&mut self, sequence: u64, surface: &Surface) -> Result<(), Error> {
        while self.read <= sequence {
            if !self.open.read(surface, self.spec)? {
                self.open = Open::new(self.source)?;
                let empty =
                    || Error::new(format!("{} has no frame left", self.source.uri), "give a file that has frames");
                self.open.read(surface, self.spec)?.then_some(()).ok_or_else(empty)?;
            }
            self.read += 1;
        }
        Ok(())
    }
}
