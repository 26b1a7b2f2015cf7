//! All that one sink writes: its frames, a batch's list of slots, and their rotation.

use std::path::Path;

use planeflow::FrameSpec;
use planeflow::surface::Surface;

use super::output::{Destination, Output, Rotator};
use super::uri::{Container, extension};
use super::{
    Earlier, Expected, FRAME_DEADLINE, Media, Outgoing, Place, Progress, Protected, Rotation, Staged, Uri, Writer, bag,
    lists, mqtt, npy, numbered, picture, raw, registered, ros, uri, video, y4m, zenoh,
};
use crate::{Error, endpoint};

type Opener = Box<dyn Fn() -> Result<Box<dyn Writer>, Error> + Send>;

/// The files that are being written now.
struct Segment {
    writer: Option<Box<dyn Writer>>,
    slots: Option<Output>,
}

impl Segment {
    fn open(opener: Option<&Opener>, slots: Option<&Destination>) -> Result<Self, Error> {
        let writer = opener.map(|open| open()).transpose().map_err(|error| error.at_key("uri"))?;
        Ok(Self { writer, slots: slots.map(Output::create).transpose()? })
    }

    fn finish(self) -> Result<Staged, Error> {
        let staged = [self.writer.map(|writer| writer.finish()), self.slots.map(Output::finish)];
        let staged: Vec<Staged> = staged.into_iter().flatten().collect::<Result<_, _>>()?;
        Ok(Staged::new(|earlier| staged.into_iter().try_for_each(|staged| staged.publish(earlier))))
    }
}

pub(crate) struct SinkFiles {
    segment: Segment,
    opener: Option<Opener>,
    slots: Option<Destination>,
    rotator: Option<Rotator>,
    is_capture: bool,
}

/// `None` unless `uri` takes frames as they are, and not into a file or a stream of ours.
pub(crate) fn open_sink(uri: &Uri, name: &str, expected: &Expected) -> Result<Option<Box<dyn endpoint::Sink>>, Error> {
    let opened = match uri {
        Uri::Registered(address) => registered::open_sink(address, name),
        Uri::Ros(topic) => ros::open_sink(topic, name, expected),
        Uri::Zenoh(key) => zenoh::open_sink(key, name, expected),
        _ => return Ok(None),
    };
    opened.map(Some).map_err(|error| error.at_key("uri"))
}

/// Where `uri` writes, if that is a file or a stream of ours.
fn claim(uri: &Uri, protected: &mut Protected) -> Result<Option<Destination>, Error> {
    let refuse = |message: &str, help: &str| Err(Error::new(message, help));
    match uri {
        Uri::Null
        | Uri::Media(Media::Description(_) | Media::Rtsp(_))
        | Uri::Registered(_)
        | Uri::Mqtt(_)
        | Uri::Ros(_)
        | Uri::Zenoh(_)
        | Uri::Bag(..)
        | Uri::App => Ok(None),
        Uri::Pictures(path) => picture::claim(path, protected).map(Some),
        Uri::Media(Media::File(path)) if uri.is_clips() => numbered::claim(path, protected).map(Some),
        Uri::Stream(_, Place::File(path)) if numbered::is_numbered(path) => {
            refuse(&format!("{path:?} has a number, but holds all frames"), "remove it; `rotate_s` starts new files")
        }
        Uri::Stream(_, place) => protected.claim(place).map(Some),
        Uri::Media(Media::File(path)) => protected.claim(&Place::File(path.clone())).map(Some),
        Uri::Pattern | Uri::Vacant => {
            refuse(&format!("`{uri}` takes no frames"), "use `null:` for a sink that keeps nothing")
        }
        Uri::V4l2(_) => refuse("a camera takes no frames", "use `gst:` with `v4l2sink` for a V4L2 output"),
        Uri::Unset(variable) => Err(uri::unset(variable)),
    }
}

fn opener(uri: &Uri, destination: Option<Destination>, expected: Expected, is_capture: bool) -> Option<Opener> {
    type Create = fn(&Destination, &Expected) -> Result<Box<dyn Writer>, Error>;
    let create: Create = match uri {
        Uri::Mqtt(address) => {
            let address = address.clone();
            return Some(Box::new(move || mqtt::create(&address, &expected, is_capture)));
        }
        _ if uri.is_clips() => video::create_clips,
        Uri::Media(media) => {
            let media = media.clone();
            return Some(Box::new(move || video::create(&media, destination.as_ref(), &expected)));
        }
        Uri::Stream(Container::Raw, _) => raw::create,
        Uri::Stream(Container::Unnamed, _) => raw::create_by_name,
        Uri::Stream(Container::Y4m, _) => y4m::create,
        Uri::Stream(Container::Npy, _) => npy::create,
        Uri::Stream(Container::JsonLines, _) => lists::create,
        _ => picture::create,
    };
    let destination = destination?;
    Some(Box::new(move || create(&destination, &expected)))
}

fn claim_slots(path: &Path, protected: &mut Protected) -> Result<Destination, Error> {
    let destination = protected.claim(&Place::File(path.into()))?;
    if destination.file().is_some() && !["", "jsonl", "ndjson", "txt", "log"].contains(&&*extension(path)) {
        return Err(Error::new(format!("{path:?} would hold JSON Lines"), "end its name with `.jsonl`"));
    }
    Ok(destination)
}

impl SinkFiles {
    pub(crate) fn create(
        uri: &Uri,
        expected: Expected,
        slots: Option<&Path>,
        rotation: Rotation,
        protected: &mut Protected,
    ) -> Result<Self, Error> {
        if let Uri::Bag(path, topic) = uri {
            if rotation.rotates() {
                return Err(Error::new(
                    "a bag that sinks write does not rotate",
                    "remove `rotate_s` and `rotate_bytes`",
                ));
            }
            let writer =
                bag::create(path, topic.as_deref(), &expected, protected).map_err(|error| error.at_key("uri"))?;
            let segment = Segment { writer: Some(writer), slots: None };
            return Ok(Self { segment, opener: None, slots: None, rotator: None, is_capture: protected.is_capture });
        }
        let frames = claim(uri, protected).map_err(|error| error.at_key("uri"))?;
        let mut frames = frames.map(|destination| destination.rotating(rotation));
        let mut slots =
            slots.map(|path| claim_slots(path, protected)).transpose().map_err(|error| error.at_key("slots"))?;
        // Each picture or clip is a file of its own.
        let leads = frames
            .as_mut()
            .filter(|frames| frames.file().is_some() && !matches!(uri, Uri::Pictures(_)) && !uri.is_clips());
        slots = slots.map(|slots| slots.rotating(rotation));
        let rotator = leads.map(|frames| {
            frames.companion = slots.as_ref().and_then(Destination::file).map(Path::to_owned);
            Rotator::new(frames)
        });
        let is_capture =
            frames.as_ref().map_or(protected.is_capture && matches!(uri, Uri::Mqtt(_)), |frames| frames.is_capture);
        let opener = opener(uri, frames, expected, is_capture);
        Ok(Self { segment: Segment::open(opener.as_ref(), slots.as_ref())?, opener, slots, rotator, is_capture })
    }

    /// Of a sink with no batch and no rotation.
    pub(crate) fn plain(uri: &Uri, expected: Expected, protected: &mut Protected) -> Result<Self, Error> {
        Self::create(uri, expected, None, Rotation::default(), protected)
    }

    pub(crate) fn is_capture(&self) -> bool {
        self.is_capture
    }

    pub(crate) fn keeps_frames(&self) -> bool {
        self.segment.writer.is_some()
    }

    /// Whether frames of `spec` may follow the ones so far.
    pub(crate) fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        self.segment.writer.as_ref().map_or(Ok(()), |writer| writer.accepts(spec))
    }

    /// Whether a write can wait for another program, perhaps for ever.
    pub(crate) fn may_block(&self) -> bool {
        self.segment.writer.as_ref().is_some_and(|writer| writer.may_block())
    }

    pub(crate) fn progress(&self) -> Option<Progress> {
        self.segment.writer.as_ref()?.progress()
    }

    /// Writes a frame of a sink that cuts clips. The first byte of `cue` says whether it is to be in one.
    pub(crate) fn write_with_cue(&mut self, frame: Outgoing, cue: &Surface) -> Result<(), Error> {
        if cue.read(FRAME_DEADLINE)?[0] != 0 {
            self.segment.writer.iter_mut().for_each(|writer| writer.cue());
        }
        self.write(&[frame], None)
    }

    /// Writes a frame, or a batch's frames and the `line` that names them.
    pub(crate) fn write(&mut self, frames: &[Outgoing], line: Option<&serde_json::Value>) -> Result<(), Error> {
        let timestamp = frames.iter().map(|frame| frame.stamp.timestamp).max().unwrap_or_default();
        let mut full = None;
        if self.rotator.as_ref().is_some_and(|rotator| rotator.is_due(timestamp)) {
            let next = Segment::open(self.opener.as_ref(), self.slots.as_ref())?;
            full = Some(std::mem::replace(&mut self.segment, next));
        }
        let written = self.write_to_segment(frames, line);
        let close = full.map(|full| move || full.finish()?.publish(Earlier::Keep));
        // Even after a failure, the full segment must be closed.
        written.and(self.rotator.as_mut().map_or(Ok(()), |rotator| rotator.wrote(timestamp, close)))
    }

    fn write_to_segment(&mut self, frames: &[Outgoing], line: Option<&serde_json::Value>) -> Result<(), Error> {
        if let Some(writer) = &mut self.segment.writer {
            frames.iter().try_for_each(|&frame| writer.write(frame))?;
        }
        match self.segment.slots.as_mut().zip(line) {
            Some((slots, line)) => slots.write_frame(&[format!("{line}\n").as_bytes()]),
            None => Ok(()),
        }
    }

    pub(crate) fn finish(mut self) -> Result<Staged, Error> {
        let earlier = self.rotator.as_mut().map_or(Ok(()), Rotator::wait);
        let staged = self.segment.finish();
        earlier.and(staged)
    }
}
