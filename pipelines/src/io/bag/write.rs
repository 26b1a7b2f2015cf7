//! Writing a recording. It is always a capture, so a kill leaves it behind and a second run keeps it.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::time::Duration;

use mcap::records::{MessageHeader, Metadata};
use mcap::write::NoSeek;
use mcap::{McapError, WriteOptions};
use planeflow::Stamp;
use serde::Serialize;

use super::messages::{self, CAMERA_INFO, CameraInfo, Header, IMAGE, Image, STRING};
use super::storage::MOST_BYTES;
use super::topics::topic_of;
use super::{Change, encoding, notes};
use crate::Error;
use crate::io::output::{Destination, Output};
use crate::io::{Description, Earlier, Place, Protected, Rotation, Rotator, extension};
use crate::secrets::withhold;

const CHUNK_BYTES: u64 = 4 << 20;

/// A source's picture, made ready for each of its frames.
pub(crate) struct Shape {
    picture: Description,
    metadata: notes::Metadata,
}

impl Shape {
    pub(crate) fn new(picture: Description) -> Result<Self, Error> {
        if picture.layout.sample_bytes() > MOST_BYTES - 2 * CHUNK_BYTES as usize {
            return Err(Error::new(
                format!("a frame of {} is too large to record", picture.layout),
                "keep it under 1 GB",
            ));
        }
        Ok(Self { metadata: notes::write(notes::Picture::new(&picture))?, picture })
    }
}

/// One file of a recording.
pub(crate) struct Recording {
    writer: mcap::Writer<NoSeek<BufWriter<File>>>,
    output: Output,
    sources: Vec<String>,
    /// The pipeline's file at the start.
    start: notes::Metadata,
    message: Vec<u8>,
}

fn failed(destination: &Destination) -> impl Fn(McapError) -> Error {
    move |error| destination.failed(if let McapError::Io(cause) = error { cause } else { std::io::Error::other(error) })
}

impl Recording {
    pub(crate) fn create(
        path: &Path,
        rotation: Rotation,
        sources: Vec<String>,
        pipeline: &str,
        protected: &mut Protected,
    ) -> Result<(Self, Rotator), Error> {
        let mut destination = protected.claim(&Place::File(path.into()))?.rotating(rotation);
        destination.is_capture = true;
        if extension(path) != "mcap" {
            return Err(Error::new(format!("{path:?} would not be read as a recording"), "end its name with `.mcap`"));
        }
        let start = notes::write(notes::Start { pipeline: withhold(pipeline) })?;
        Ok((Self::open(&destination, sources, start)?, Rotator::new(&destination)))
    }

    fn open(destination: &Destination, sources: Vec<String>, start: notes::Metadata) -> Result<Self, Error> {
        let output = Output::create(destination)?;
        let file = output.file.try_clone().map_err(|error| destination.failed(error))?;
        // Compressing a camera's noise would take a core from the stages, and save little. Without seeking, a chunk
        // reaches the file only when it is whole.
        let options = WriteOptions::new()
            .profile("ros2")
            .library(concat!("planeflow ", env!("CARGO_PKG_VERSION")))
            .compression(None)
            .chunk_size(Some(CHUNK_BYTES))
            .disable_seeking(true)
            .calculate_data_section_crc(false);
        let writer = options.create(NoSeek::new(BufWriter::new(file))).map_err(failed(destination))?;
        let mut recording = Self { writer, output, sources, start: start.clone(), message: Vec::new() };
        recording.note(notes::START, start).and_then(|()| recording.flush()).map(|()| recording)
    }

    /// The file that follows this one, and takes its name with its first frame.
    pub(crate) fn successor(&self) -> Result<Self, Error> {
        Self::open(&self.output.destination, self.sources.clone(), self.start.clone())
    }

    fn note(&mut self, name: &str, metadata: notes::Metadata) -> Result<(), Error> {
        self.writer.write_metadata(&Metadata { name: name.into(), metadata }).map_err(failed(&self.output.destination))
    }

    /// The writer makes a new one only for new arguments.
    fn channel(&mut self, source: usize, part: &str, schema: &str, metadata: &notes::Metadata) -> Result<u16, Error> {
        let topic = topic_of(&self.sources[source], part);
        let schema = self.writer.add_schema(schema, "ros2msg", messages::definition(schema).as_bytes());
        schema
            .and_then(|schema| self.writer.add_channel(schema, &topic, "cdr", metadata))
            .map_err(failed(&self.output.destination))
    }

    fn write(&mut self, channel_id: u16, stamp: Stamp, time: Duration, message: &impl Serialize) -> Result<(), Error> {
        let log_time = time.as_nanos() as u64;
        let publish_time = stamp.timestamp.as_nanos() as u64;
        let header = MessageHeader { channel_id, sequence: stamp.sequence as u32, log_time, publish_time };
        messages::encode(message, &mut self.message)?;
        self.writer.write_to_known_channel(&header, &self.message).map_err(failed(&self.output.destination))
    }

    /// `pixels` are packed rows, and `time` is its place on a viewer's timeline.
    pub(crate) fn write_frame(
        &mut self,
        source: usize,
        Shape { picture, metadata }: &Shape,
        pixels: &[u8],
        stamp: Stamp,
        time: Duration,
    ) -> Result<(), Error> {
        let header = Header::new(stamp.timestamp, &self.sources[source]);
        let layout = &picture.layout;
        if let Some(camera) = &picture.camera {
            let channel = self.channel(source, "camera_info", CAMERA_INFO, &notes::Metadata::new())?;
            self.write(channel, stamp, time, &CameraInfo::new(header.clone(), camera))?;
        }
        let image = Image {
            header,
            height: layout.size().height,
            width: layout.size().width,
            encoding: encoding::name(layout.format()),
            is_bigendian: 0,
            step: layout.planes()[0].row_bytes() as u32,
            data: pixels.into(),
        };
        let channel = self.channel(source, "image", IMAGE, metadata)?;
        self.write(channel, stamp, time, &image)?;
        self.output.commit()
    }

    /// It holds from the next frame of `source` on.
    pub(crate) fn write_change(&mut self, source: usize, change: &Change, time: Duration) -> Result<(), Error> {
        // Every source gets the channel, since one that has ended must also be replayed with the first parameters.
        let start = self.start.clone();
        let channels = (0..self.sources.len()).map(|source| self.channel(source, "parameters", STRING, &start));
        let channel = channels.collect::<Result<Vec<_>, _>>()?[source];
        self.write(channel, Stamp::new(change.number.into(), time), time, &withhold(&change.text))
    }

    /// Ends the chunk, and hands it to the kernel.
    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        self.writer.flush().map_err(failed(&self.output.destination))
    }

    /// `skipped` has a count for each source.
    pub(crate) fn finish(mut self, skipped: &[u64]) -> Result<(), Error> {
        let skipped = self.sources.iter().cloned().zip(skipped.iter().copied()).filter(|&(_, count)| count > 0);
        self.note(notes::END, notes::write(notes::End { skipped: skipped.collect() })?)?;
        self.writer.finish().map_err(failed(&self.output.destination))?;
        let flushed = self.writer.into_inner().into_inner().into_inner();
        flushed.map_err(|error| self.output.destination.failed(error.into_error()))?;
        self.output.finish()?.publish(Earlier::Keep)
    }
}
