//! A file or a pipe that frames are read from.

use std::fs::File;
use std::io::{self, BufReader, Chain, Cursor, IsTerminal, Read};
use std::os::fd::AsFd;

use super::{Place, y4m};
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
            let about = file.metadata()?;
            let mut start = Vec::new();
            (&file).take(y4m::MAGIC.len() as u64).read_to_end(&mut start)?;
            let bytes = BufReader::new(Cursor::new(start).chain(file));
            Ok(Self { bytes, place: place.clone(), length: about.is_file().then_some(about.len()) })
        };
        opened().map_err(|error| Error::io("read", place.path(), &error))
    }

    pub(super) fn start(&self) -> &[u8] {
        self.bytes.get_ref().get_ref().0.get_ref()
    }

    /// Unlike `read_exact`, this tells how much was there.
    pub(super) fn fill(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.bytes.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(bytes) => filled += bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(self.failed(error)),
            }
        }
        Ok(filled)
    }

    pub(super) fn failed(&self, error: io::Error) -> Error {
        Error::io("read", self.place.path(), &error)
    }
}
