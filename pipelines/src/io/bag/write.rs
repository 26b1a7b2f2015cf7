//! Writing a recording. It is always a capture, so a kill leaves it behind and a second run keeps it.

use std::path::Path;
use std::time::Duration;

use planeflow::Stamp;
use serde::Serialize;

use super::file::{BagFile, CHUNK_BYTES};
use super::messages::{self, CAMERA_INFO, CameraInfo, Header, IMAGE, Image, STRING};
use super::storage::MOST_BYTES;
use super::topics::topic_of;
use super::{Change, encoding, notes};
use crate::Error;
use crate::io::{Description, Earlier, Place, Protected, Rotation, Rotator, extension};
use crate::secrets::withhold;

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
    file: BagFile,
    sources: Vec<String>,
    /// The pipeline's file at the start.
    start: notes::Metadata,
    message: Vec<u8>,
}

impl Recording {
    pub(crate) fn create(
        path: &Path,
        (rotation, is_compressed): (Rotation, bool),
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
        Ok((Self::open(BagFile::create(&destination, is_compressed)?, sources, start)?, Rotator::new(&destination)))
    }

    fn open(mut file: BagFile, sources: Vec<String>, start: notes::Metadata) -> Result<Self, Error> {
        file.note(notes::START, start.clone())?;
        file.flush()?;
        Ok(Self { file, sources, start, message: Vec::new() })
    }

    /// The file that follows this one, and takes its name with its first frame.
    pub(crate) fn successor(&self) -> Result<Self, Error> {
        let file = BagFile::create(&self.file.output.destination, self.file.is_compressed)?;
        Self::open(file, self.sources.clone(), self.start.clone())
    }

    fn channel(&mut self, source: usize, part: &str, schema: &str, metadata: &notes::Metadata) -> Result<u16, Error> {
        self.file.channel(&topic_of(&self.sources[source], part), schema, metadata)
    }

    fn write(&mut self, channel: u16, stamp: Stamp, time: Duration, message: &impl Serialize) -> Result<(), Error> {
        messages::encode(message, &mut self.message)?;
        self.file.write(channel, stamp, time, &self.message)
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
        let header = Header::new(stamp.timestamp, stamp.frame_id.unwrap_or(&self.sources[source]));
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
        self.file.commit()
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
        self.file.flush()
    }

    /// `skipped` has a count for each source.
    pub(crate) fn finish(mut self, skipped: &[u64]) -> Result<(), Error> {
        let skipped = self.sources.iter().cloned().zip(skipped.iter().copied()).filter(|&(_, count)| count > 0);
        self.file.note(notes::END, notes::write(notes::End { skipped: skipped.collect() })?)?;
        self.file.finish()?.publish(Earlier::Keep)
    }
}
