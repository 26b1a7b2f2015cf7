//! One image topic, as a source.

use std::path::{Path, PathBuf};
use std::time::Duration;

use planeflow::surface::Surface;
use planeflow::{FrameSpec, Stamp};

use super::frames::{self, Decoded};
use super::messages::{self, CameraInfo, Header, IMAGE};
use super::parts::{Bag, Messages};
use super::storage::{Message, Record};
use super::topics::{beside, topic_of};
use super::video::{self, Codec};
use super::{Change, notes};
use crate::Error;
use crate::calibration::Calibrated;
use crate::io::converter::Converter;
use crate::io::{Clock, Declared, Description, Reader, planar, rate_of};

/// A bag states no rate, so that is judged from this many images.
const TIMED_IMAGES: usize = 8;

/// What is found by looking ahead in a bag, whose first image may come before its camera.
#[derive(Default)]
struct Survey {
    camera: Option<Calibrated>,
    rate: Option<[u32; 2]>,
    codec: Option<Codec>,
}

impl Survey {
    fn new(bag: &Bag, images: &str, mut cameras: Option<String>) -> Result<Self, Error> {
        let mut survey = Self::default();
        let mut times = Vec::new();
        bag.messages([images.into()].into_iter().chain(cameras.clone()).collect()).find(|record| {
            let Record::Message(message) = record else { return Ok(None) };
            if message.channel.topic == images && times.len() < TIMED_IMAGES {
                if times.is_empty() && message.channel.schema != IMAGE {
                    survey.codec = Codec::named(&messages::packet(&message)?.format)?;
                }
                times.push(messages::time(&message)?);
            } else if let Some(topic) = cameras.take_if(|cameras| message.channel.topic == *cameras) {
                // A pipeline that corrects no lens must still run.
                let camera = messages::decode::<CameraInfo>(&message).and_then(|info| info.camera());
                survey.camera = camera.inspect_err(|error| log::warn!("{topic:?} is passed over: {error}")).ok();
            }
            Ok((times.len() == TIMED_IMAGES && cameras.is_none()).then_some(()))
        })?;
        times.sort();
        Ok(Self { rate: rate_of(&times), ..survey })
    }

    fn complete(&self, picture: Description) -> Description {
        let clock = if picture.is_replay() { picture.clock } else { Some(Clock::Recorded) };
        Description { camera: self.camera.clone(), rate: self.rate.unwrap_or(picture.rate), clock, ..picture }
    }
}

/// What is kept while the messages go by.
struct Follower {
    path: PathBuf,
    declared: Declared,
    images: String,
    parameters: String,
    /// A bag's, or with a recording's latest camera.
    survey: Survey,
    changes: Vec<Change>,
    /// The last frame's sequence number: as MCAP has it, in 32 bits, and as we gave it.
    last_sequence: Option<(u32, u64)>,
    converter: Option<Converter>,
    spare: Vec<u8>,
}

struct BagReader {
    messages: Messages,
    follower: Follower,
    picture: Description,
    frames: Option<u64>,
    next: Option<(Vec<u8>, Stamp)>,
}

/// How messages name a topic of a bag.
fn topic_in(path: &Path, topic: &str) -> String {
    format!("{path:?}, topic {topic:?}")
}

impl Follower {
    fn sequence(&mut self, stored: u32, is_replay: bool) -> u64 {
        let sequence = match self.last_sequence {
            None => u64::from(if is_replay { stored } else { 0 }),
            // A number that goes backward is of a later run, in the next file.
            Some((last_stored, last)) if is_replay => last + (stored.wrapping_sub(last_stored) as i32).max(1) as u64,
            Some((_, last)) => last + 1,
        };
        self.last_sequence = Some((stored, sequence));
        sequence
    }

    fn frame(&mut self, message: &Message) -> Result<(Decoded, Stamp), Error> {
        let mut frame = match message.channel.schema.as_str() {
            IMAGE => frames::raw(message, &self.declared, std::mem::take(&mut self.spare))?,
            _ => frames::compressed(message, &self.declared, &mut self.converter)?,
        };
        frame.picture = self.survey.complete(frame.picture);
        let is_replay = frame.picture.is_replay();
        let time = if is_replay { Duration::from_nanos(message.publish_time) } else { messages::time(message)? };
        let mut stamp = messages::decode::<Header>(message)?.stamp(self.sequence(message.sequence, is_replay));
        stamp.timestamp = time;
        Ok((frame, stamp))
    }

    fn warn_of_skips(&self, metadata: &notes::Metadata) -> Result<(), Error> {
        let skipped = notes::read::<notes::End>(metadata)?.map(|end| end.skipped).unwrap_or_default();
        for (source, count) in skipped.iter().filter(|(source, _)| self.images == topic_of(source, "image")) {
            log::warn!("{:?} lacks {count} frame(s) of source {source:?}, which its recording skipped", self.path);
        }
        Ok(())
    }

    fn visit(&mut self, record: Record) -> Result<Option<(Decoded, Stamp)>, Error> {
        match record {
            Record::End(metadata) => self.warn_of_skips(metadata)?,
            Record::Message(message) if message.channel.topic == self.images => return self.frame(&message).map(Some),
            Record::Message(message) if message.channel.topic == self.parameters => {
                self.changes
                    .push(Change { number: message.sequence, text: messages::decode::<String>(&message)?.into() });
            }
            Record::Message(message) => self.survey.camera = Some(messages::decode::<CameraInfo>(&message)?.camera()?),
        }
        Ok(None)
    }

    fn next(&mut self, messages: &mut Messages) -> Result<Option<(Decoded, Stamp)>, Error> {
        messages.find(|record| self.visit(record)).map_err(|error| error.about(topic_in(&self.path, &self.images)))
    }
}

pub(in crate::io) fn open(path: &Path, topic: Option<&str>, declared: &Declared) -> Result<Box<dyn Reader>, Error> {
    let (bag, topics) = Bag::open(path)?;
    let about = |error: Error| error.about(format_args!("{path:?}"));
    let images = topics.choose(topic.or(declared.topic.as_deref()), &declared.name).map_err(about)?;
    let named = topic_in(path, &images);
    let parameters = beside(&images, "parameters");
    let cameras = topics.camera_of(&images);
    let mut wanted = vec![images.clone()];
    let mut survey = Survey::default();
    let mut changes = Vec::new();
    if topics.on(&images).any(|channel| channel.metadata.contains_key(notes::KEY)) {
        wanted.extend(cameras.into_iter().chain([parameters.clone()]));
        // The file was edited to make the changes, so it no longer says what the first frames had.
        let start = topics.on(&parameters).next().map(|channel| notes::read::<notes::Start>(&channel.metadata));
        let start = start.transpose().map_err(about)?.flatten();
        changes.extend(start.map(|start| Change { number: 0, text: start.pipeline.into() }));
    } else {
        survey = Survey::new(&bag, &images, cameras).map_err(|error| error.about(&named))?;
    }
    let mut messages = bag.messages(wanted);
    if let Some(codec) = survey.codec {
        return video::open(messages, codec, (path, named), declared, |picture| survey.complete(picture));
    }
    let frames = topics.on(&images).try_fold(0u64, |all, channel| all.checked_add(channel.messages?));
    let mut follower = Follower {
        path: path.into(),
        declared: declared.clone(),
        images,
        parameters,
        survey,
        changes,
        last_sequence: None,
        converter: None,
        spare: Vec::new(),
    };
    let empty = || Error::new("it has no images", "choose another `topic`, or record again").about(named);
    let (Decoded { picture, pixels }, stamp) = follower.next(&mut messages)?.ok_or_else(empty)?;
    Ok(Box::new(BagReader { messages, follower, picture, frames, next: Some((pixels, stamp)) }))
}

impl Reader for BagReader {
    fn picture(&self) -> &Description {
        &self.picture
    }

    fn frames(&self) -> Option<u64> {
        self.frames
    }

    fn has_next(&mut self) -> Result<bool, Error> {
        if self.next.is_none()
            && let Some((Decoded { picture, pixels }, stamp)) = self.follower.next(&mut self.messages)?
        {
            self.picture = picture;
            self.next = Some((pixels, stamp));
        }
        Ok(self.next.is_some())
    }

    fn read(&mut self, surface: &Surface, _: &FrameSpec) -> Result<(), Error> {
        let Some((pixels, _)) = self.next.take() else { return Ok(()) };
        planar::unpack(&pixels, surface).map(|()| self.follower.spare = pixels)
    }

    fn origin(&self) -> Option<&Path> {
        Some(&self.follower.path)
    }

    fn stamp(&self) -> Option<Stamp> {
        self.next.as_ref().map(|&(_, stamp)| stamp)
    }

    fn take_changes(&mut self) -> Vec<Change> {
        std::mem::take(&mut self.follower.changes)
    }
}
