//! An MCAP file's records, one chunk in memory at a time.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::Path;

use mcap::records::{Record, op};
use mcap::sans_io::{
    LinearReadEvent, LinearReader, LinearReaderOptions, SummaryReadEvent, SummaryReader, SummaryReaderOptions,
};
use mcap::{MAGIC, McapError, Summary};

use crate::Error;

/// The longest record or chunk.
pub(in crate::io::bag) const MOST_BYTES: usize = 1 << 30;
/// A length in the file is believed only as far as there are bytes to read.
const READ_BYTES: usize = 1 << 20;

pub(super) struct Records {
    file: BufReader<File>,
    reader: LinearReader,
    /// Whether its writer came to an end.
    is_whole: bool,
    has_ended: bool,
    /// Why the records of a file that is not whole have ended.
    pub(super) cut: Option<McapError>,
}

fn damaged(error: McapError) -> Error {
    match error {
        McapError::UnsupportedCompression(name) => {
            Error::new(format!("its chunks are compressed by {name:?}"), "write it again with zstd, lz4 or none")
        }
        // The parser's own message is a coloured backtrace.
        McapError::Parse(_) => {
            Error::new("it is damaged: a record is malformed", "copy it again, or try `mcap recover`")
        }
        error => Error::new(format!("it is damaged: {error}"), "copy it again, or try `mcap recover`"),
    }
}

impl Records {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let failed = |error| Error::io("read", path, &error);
        let file = File::open(path).map_err(failed)?;
        let about = file.metadata().map_err(failed)?;
        let has_magic_at = |offset| {
            let mut found = [0; MAGIC.len()];
            file.read_exact_at(&mut found, offset).is_ok() && found == MAGIC
        };
        let is_whole = about.len() > MAGIC.len() as u64 && has_magic_at(about.len() - MAGIC.len() as u64);
        let options =
            LinearReaderOptions::default().with_prevalidate_chunk_crcs(true).with_record_length_limit(MOST_BYTES);
        let reader = LinearReader::new_with_options(options);
        Ok(Self { file: BufReader::new(file), reader, is_whole, has_ended: false, cut: None })
    }

    /// The index at the file's end, if it has a sound one.
    pub(super) fn summary(mut self) -> Option<Summary> {
        let length = self.file.get_ref().metadata().ok().filter(|_| self.is_whole)?.len();
        let options = SummaryReaderOptions::default().with_file_size(length).with_record_length_limit(MOST_BYTES);
        let mut reader = SummaryReader::new_with_options(options);
        while let Some(event) = reader.next_event() {
            match event.ok()? {
                SummaryReadEvent::ReadRequest(bytes) => {
                    let read = self.file.read(reader.insert(bytes.min(READ_BYTES))).ok()?;
                    reader.notify_read(read);
                }
                SummaryReadEvent::SeekRequest(to) => reader.notify_seeked(self.file.seek(to).ok()?),
            }
        }
        reader.finish()
    }

    /// Goes on through schemas, channels, messages and metadata, until `visit` gives a value or they end.
    pub(super) fn find<T>(
        &mut self,
        mut visit: impl FnMut(Record) -> Result<Option<T>, Error>,
    ) -> Result<Option<T>, Error> {
        while !self.has_ended {
            let record = match self.reader.next_event() {
                Some(Ok(LinearReadEvent::ReadRequest(bytes))) => {
                    let read = self.file.read(self.reader.insert(bytes.min(READ_BYTES)));
                    self.reader.notify_read(read.map_err(|error| Error::new(error.to_string(), "check its device"))?);
                    continue;
                }
                Some(Ok(LinearReadEvent::Record { opcode, data })) => match opcode {
                    op::SCHEMA | op::CHANNEL | op::MESSAGE | op::METADATA => mcap::parse_record(opcode, data),
                    op::DATA_END => break,
                    _ => continue,
                },
                Some(Err(error)) => Err(error),
                None => break,
            };
            match record {
                Ok(record) => {
                    if let Some(found) = visit(record)? {
                        return Ok(Some(found));
                    }
                }
                Err(error) if self.is_whole => return Err(damaged(error)),
                // A writer that was killed may leave anything at the end, such as a chunk with no length yet.
                Err(error) => (self.cut, self.has_ended) = (Some(error), true),
            }
        }
        self.has_ended = true;
        Ok(None)
    }
}
