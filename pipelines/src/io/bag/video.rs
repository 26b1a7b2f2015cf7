//! A topic of H.264 or H.265 packets, through FFmpeg.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use planeflow::surface::Surface;
use planeflow::{FrameSpec, Stamp};

use super::messages::{self, Packet};
use super::parts::Messages;
use super::storage::Record;
use crate::Error;
use crate::io::ffmpeg::{Decoded, Decoder, Input};
use crate::io::video::Unpacker;
use crate::io::{Declared, Description, Reader, planar};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Codec {
    H264,
    H265,
}

impl Codec {
    /// Publishers name the codec, or its encoder. `None` for a picture's format.
    pub(super) fn named(format: &str) -> Result<Option<Self>, Error> {
        let says = |names: &[&str]| names.iter().any(|name| format.to_lowercase().contains(name));
        if says(&["av1", "vp8", "vp9", "theora"]) {
            let help = "H.264 and H.265 are read; republish it as `raw` with `ros2 run image_transport republish`";
            return Err(Error::new(format!("video of {format:?} is not supported"), help));
        }
        Ok(says(&["264", "avc"]).then_some(Self::H264).or(says(&["265", "hevc"]).then_some(Self::H265)))
    }

    /// Whether a packet has the parameters that decoding starts from, and whether it has a picture.
    fn contents(self, packet: &[u8]) -> [bool; 2] {
        let units = memchr::memmem::find_iter(packet, &[0, 0, 1]).filter_map(|at| packet.get(at + 3));
        let kinds: Vec<u8> =
            units.map(|header| if self == Self::H264 { header & 31 } else { header >> 1 & 63 }).collect();
        let (parameters, slices) = if self == Self::H264 { (7, 1..=5) } else { (33, 0..=21) };
        [kinds.contains(&parameters), kinds.iter().any(|kind| slices.contains(kind))]
    }
}

/// Writes the packets to FFmpeg, and sends each picture's time before it.
fn feed(
    mut packets: Messages,
    codec: Codec,
    mut pipe: impl Write,
    times: &Sender<Result<Duration, Error>>,
    topic: &str,
) -> Result<(), Error> {
    let mut skipped = 0;
    let mut has_started = false;
    let ended = packets.find(|record| {
        let Record::Message(message) = record else { return Ok(None) };
        let Packet { data, .. } = messages::packet(&message)?;
        let [has_parameters, has_picture] = codec.contents(&data);
        if !has_started && !has_parameters {
            skipped += 1;
            return Ok(None);
        } else if !std::mem::replace(&mut has_started, true) && skipped > 0 {
            log::warn!("the first {skipped} message(s) of {topic} come before a key frame, and cannot be decoded");
        }
        if has_picture {
            drop(times.send(Ok(messages::time(&message)?)));
        }
        // If FFmpeg has ended, it says why.
        Ok(pipe.write_all(&data).err())
    });
    match ended {
        Ok(_) if !has_started => Err(Error::new("it has no key frame in Annex B form", "record from before one")),
        ended => ended.map(drop),
    }
    // Before the pipe closes, so that this is known when FFmpeg ends.
    .or_else(|error| times.send(Err(error)).map_err(Error::internal))
}

/// Frames, with the times of their packets.
struct Timed {
    decoder: Decoder,
    topic: String,
    times: Receiver<Result<Duration, Error>>,
    /// Packets may come out of order, and frames never do.
    pending: BinaryHeap<Reverse<Duration>>,
}

impl Timed {
    fn next(&mut self) -> Result<Option<(Decoded, Duration)>, Error> {
        let frame = self.decoder.next();
        for time in self.times.try_iter() {
            self.pending.push(Reverse(time.map_err(|error| error.about(&self.topic))?));
        }
        let mismatch = |what: &str| {
            let help = "check that the recorder dropped no messages, and that each holds one frame";
            Error::new(format!("{} has {what}, so its frames' times are not known", self.topic), help)
        };
        match (frame?, self.pending.pop()) {
            (Some(frame), Some(Reverse(time))) => Ok(Some((frame, time))),
            (None, None) => Ok(None),
            (Some(_), None) => Err(mismatch("more frames than messages")),
            (None, Some(_)) => Err(mismatch(&format!("{} message(s) that gave no frame", self.pending.len() + 1))),
        }
    }
}

struct VideoReader {
    frames: Timed,
    path: PathBuf,
    unpacker: Unpacker,
    picture: Description,
    next: Option<(Decoded, Duration)>,
    done: u64,
}

/// `topic` is how messages name it, and `complete` adds what the bag says of the pictures.
pub(super) fn open(
    packets: Messages,
    codec: Codec,
    (path, topic): (&Path, String),
    declared: &Declared,
    complete: impl FnOnce(Description) -> Description,
) -> Result<Box<dyn Reader>, Error> {
    let mut decoder = Decoder::start(Input::Packets(if codec == Codec::H264 { "h264" } else { "hevc" }, path))?;
    let pipe = decoder.take_pipe();
    let (sender, times) = channel();
    let theirs = topic.clone();
    let work = move || pipe.map(|pipe| feed(packets, codec, pipe, &sender, &theirs));
    std::thread::Builder::new().name("packets".into()).spawn(work).map_err(Error::no_thread)?;
    let mut frames = Timed { decoder, topic, times, pending: BinaryHeap::new() };
    let first = frames.next()?.ok_or_else(|| Error::new(format!("{} has no frames", frames.topic), "record again"))?;
    let (unpacker, picture) = first.0.unpacker(declared, &path)?;
    Ok(Box::new(VideoReader {
        frames,
        path: path.into(),
        unpacker,
        picture: complete(picture),
        next: Some(first),
        done: 0,
    }))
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
            self.next = self.frames.next()?;
        }
        Ok(self.next.is_some())
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        self.done += 1;
        self.next.take().map_or(Ok(()), |(frame, _)| planar::unpack(self.unpacker.unpack(&frame.planes)?, surface))
    }

    fn origin(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn stamp(&self) -> Option<Stamp> {
        self.next.as_ref().map(|&(_, time)| Stamp::new(self.done, time))
    }
}
