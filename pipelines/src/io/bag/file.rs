//! An MCAP file that is being written. A kill leaves its whole chunks readable.

use std::fs::File;
use std::io::BufWriter;
use std::time::{Duration, Instant};

use mcap::records::{MessageHeader, Metadata};
use mcap::write::NoSeek;
use mcap::{McapError, WriteOptions};
use planeflow::Stamp;

use super::definitions::definition;
use super::notes;
use crate::Error;
use crate::io::Staged;
use crate::io::output::{Destination, Output};

pub(super) const CHUNK_BYTES: u64 = 4 << 20;
/// Small messages would otherwise wait in memory for minutes.
const LONGEST_CHUNK: Duration = Duration::from_secs(1);

pub(super) struct BagFile {
    writer: mcap::Writer<NoSeek<BufWriter<File>>>,
    pub(super) output: Output,
    pub(super) is_compressed: bool,
    flushed: Instant,
}

fn failed(destination: &Destination) -> impl Fn(McapError) -> Error {
    move |error| destination.failed(if let McapError::Io(cause) = error { cause } else { std::io::Error::other(error) })
}

impl BagFile {
    pub(super) fn create(destination: &Destination, is_compressed: bool) -> Result<Self, Error> {
        let output = Output::create(destination)?;
        let file = output.file.try_clone().map_err(|error| destination.failed(error))?;
        // Without seeking, a chunk reaches the file only when it is whole.
        let options = WriteOptions::new()
            .profile("ros2")
            .library(concat!("planeflow ", env!("CARGO_PKG_VERSION")))
            .compression(is_compressed.then_some(mcap::Compression::Zstd))
            .compression_level(1)
            .compression_threads(0)
            .chunk_size(Some(CHUNK_BYTES))
            .disable_seeking(true)
            .calculate_data_section_crc(false);
        let writer = options.create(NoSeek::new(BufWriter::new(file))).map_err(failed(destination))?;
        Ok(Self { writer, output, is_compressed, flushed: Instant::now() })
    }

    pub(super) fn note(&mut self, name: &str, metadata: notes::Metadata) -> Result<(), Error> {
        self.writer.write_metadata(&Metadata { name: name.into(), metadata }).map_err(failed(&self.output.destination))
    }

    /// The writer makes a new one only for new arguments.
    pub(super) fn channel(&mut self, topic: &str, schema: &str, metadata: &notes::Metadata) -> Result<u16, Error> {
        let schema = self.writer.add_schema(schema, "ros2msg", definition(schema).as_bytes());
        schema
            .and_then(|schema| self.writer.add_channel(schema, topic, "cdr", metadata))
            .map_err(failed(&self.output.destination))
    }

    /// `time` is its place on a viewer's timeline.
    pub(super) fn write(&mut self, channel_id: u16, stamp: Stamp, time: Duration, message: &[u8]) -> Result<(), Error> {
        let log_time = time.as_nanos() as u64;
        let publish_time = stamp.timestamp.as_nanos() as u64;
        let header = MessageHeader { channel_id, sequence: stamp.sequence as u32, log_time, publish_time };
        self.writer.write_to_known_channel(&header, message).map_err(failed(&self.output.destination))
    }

    /// Says that it holds a whole frame more.
    pub(super) fn commit(&mut self) -> Result<(), Error> {
        if self.output.destination.is_capture && self.flushed.elapsed() > LONGEST_CHUNK {
            self.flush()?;
        }
        self.output.commit()
    }

    /// Ends the chunk, and hands it to the kernel.
    pub(super) fn flush(&mut self) -> Result<(), Error> {
        self.flushed = Instant::now();
        self.writer.flush().map_err(failed(&self.output.destination))
    }

    pub(super) fn finish(mut self) -> Result<Staged, Error> {
        self.writer.finish().map_err(failed(&self.output.destination))?;
        let flushed = self.writer.into_inner().into_inner().into_inner();
        flushed.map_err(|error| self.output.destination.failed(error.into_error()))?;
        self.output.finish()
    }
}
