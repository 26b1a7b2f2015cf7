//! A GStreamer pipeline as a source.

use std::time::{Duration, Instant};

use gstreamer::prelude::*;
use gstreamer::{BufferFlags, ClockTime, Sample, State, StateChangeSuccess};
use gstreamer_app::AppSink;
use gstreamer_video::{VideoCapsBuilder, VideoFormat};
use planeflow::Stamp;
use planeflow::surface::Surface;

use super::caps::{self, CODINGS, FORMATS, video_format};
use super::{Running, description, file};
use crate::Error;
use crate::endpoint::{Next, Source};
use crate::io::video::{Coding, Unpacker};
use crate::io::{Clock, Declared, Description, Media};

/// A source that has given no frame by then is taken to be unreachable.
const FIRST_FRAME: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(50);

struct Appsink {
    sink: AppSink,
    picture: Description,
    /// Unless the stages read the buffers as they are.
    unpacker: Option<(Unpacker, Coding)>,
    /// It was pulled to learn the picture.
    first: Option<Sample>,
    frames: u64,
    is_cut: bool,
    running: Running,
}

/// What the pipeline may give. A description is asked for the source's `format`, which may choose a camera's mode.
fn accepted(media: &Media, declared: &Declared) -> Result<Vec<VideoFormat>, Error> {
    let own = FORMATS.iter().filter(|(_, ours)| declared.format.is_none_or(|format| format == *ours));
    let own = own.map(|(theirs, _)| *theirs);
    Ok(match (media, declared.format) {
        (Media::Description(_), Some(format)) => vec![video_format(format)?],
        _ => own.chain(CODINGS.map(|(theirs, ..)| theirs)).collect(),
    })
}

fn describe(
    sample: &Sample,
    media: &Media,
    declared: &Declared,
) -> Result<(Description, Option<(Unpacker, Coding)>), Error> {
    let unreadable = || Error::new(format!("{media} gives frames that cannot be read"), "set `format`");
    let (info, buffer) = caps::info(sample).zip(sample.buffer()).ok_or_else(unreadable)?;
    let (color, range, tags) = caps::tags(&info, buffer);
    let origin = format_args!("{media}");
    let layout = caps::layout(&info, buffer).filter(|layout| declared.format.is_none_or(|own| own == layout.format()));
    let (mut picture, unpacker) = match layout {
        Some(layout) => (Description { color, range, tags, ..Description::new(layout) }, None),
        None => {
            let coding = caps::coding(&info).ok_or_else(unreadable)?;
            let unpacker = Unpacker::new(coding, (color, range, tags), declared, &origin)?;
            (unpacker.packed_picture()?, Some((unpacker, coding)))
        }
    };
    declared.check_size(picture.layout.size(), origin)?;
    let rate = [info.fps().numer(), info.fps().denom()].map(|part| part.max(0) as u32);
    picture.rate = if rate.contains(&0) { picture.rate } else { rate };
    Ok((picture, unpacker))
}

/// `None` at the end, and `Some(None)` if no frame came in time.
fn pull(running: &Running, sink: &AppSink, timeout: Duration) -> Result<Option<Option<Sample>>, Error> {
    let sample = sink.try_pull_sample(ClockTime::from_nseconds(timeout.as_nanos() as u64));
    // The frames before an error are good.
    if sample.is_none() {
        running.check()?;
    }
    Ok((sample.is_some() || !sink.is_eos()).then_some(sample))
}

pub(in crate::io) fn open(media: &Media, declared: &Declared) -> Result<Box<dyn Source>, Error> {
    // A Jetson's decoders leave their frames in memory that only its own converter reads.
    let is_jetson = gstreamer::init().is_ok() && gstreamer::ElementFactory::find("nvvidconv").is_some();
    let decode = if is_jetson { "decodebin ! nvvidconv" } else { "decodebin" };
    let head = match media {
        Media::Description(address) => description(address).into(),
        Media::Rtsp(_) => {
            format!("rtspsrc name=planeflow-place latency=100 ! application/x-rtp,media=video ! {decode}")
        }
        Media::File(_) => {
            format!("filesrc name=planeflow-place ! {decode} ! videoconvert ! videoflip video-direction=auto")
        }
    };
    let running =
        Running::parse(media, &format!("{head} ! videoconvert ! appsink name=planeflow-end sync=false max-buffers=2"))?;
    let mut is_cut = false;
    match (media, running.pipeline.by_name("planeflow-place")) {
        (Media::Rtsp(address), Some(element)) => element.set_property("location", address.reveal()),
        (Media::File(path), Some(element)) => {
            is_cut = file::is_cut(&std::fs::File::open(path).map_err(|error| Error::io("read", path, &error))?);
            file::prepare(&running.pipeline);
            element.set_property("location", path.to_string_lossy().as_ref());
        }
        _ => {}
    }
    let sink: AppSink = running.end()?;
    sink.set_caps(Some(&VideoCapsBuilder::new().format_list(accepted(media, declared)?).build()));
    let is_live = running.set_state(State::Paused)? == StateChangeSuccess::NoPreroll || matches!(media, Media::Rtsp(_));
    running.set_state(State::Playing)?;

    let start = Instant::now();
    let first = loop {
        match pull(&running, &sink, POLL)? {
            Some(Some(sample)) => break sample,
            Some(None) if start.elapsed() < FIRST_FRAME => {}
            _ => {
                return Err(Error::new(
                    format!("{media} gave no frame"),
                    "check it with `gst-launch-1.0`, and that it has video",
                ));
            }
        }
    };
    let (mut picture, unpacker) = describe(&first, media, declared)?;
    picture = if is_live { picture.live() } else { Description { clock: Some(Clock::Video), ..picture } };
    Ok(Box::new(Appsink {
        sink,
        picture,
        unpacker,
        first: Some(first).filter(|_| !is_live),
        frames: 0,
        is_cut,
        running,
    }))
}

impl Appsink {
    fn end(&self) -> Result<Next, Error> {
        let Self { frames, running: Running { media, .. }, .. } = self;
        if self.is_cut {
            let message = format!("{media} was cut short, and gave {frames} whole frame(s)");
            Err(Error::new(message, "copy it again").after_good_frames())
        } else if matches!(media, Media::Rtsp(_)) {
            // A server that hangs up looks like the end of a film.
            Err(Error::new(format!("{media} ended its stream"), "check the server"))
        } else {
            Ok(Next::End)
        }
    }

    fn surface(&mut self, sample: &Sample) -> Result<Surface, Error> {
        let changed = || {
            let help = "end a `gst:` description with `videoscale` and a fixed size";
            Error::new(format!("{} changed its size or format", self.running.media), help)
        };
        let (info, buffer) = caps::info(sample).zip(sample.buffer_owned()).ok_or_else(changed)?;
        if let Some((unpacker, coding)) = &mut self.unpacker {
            let planes = caps::planes(&info, &buffer).filter(|_| caps::coding(&info) == Some(*coding));
            let pixels = unpacker.unpack(&planes.ok_or_else(changed)?)?.to_vec();
            return Surface::wrap(pixels, self.picture.layout.clone()).map_err(Error::from);
        }
        let layout = caps::layout(&info, &buffer).filter(|layout| layout.same_picture(&self.picture.layout));
        let (layout, mapped) = layout.zip(buffer.into_mapped_buffer_readable().ok()).ok_or_else(changed)?;
        Surface::wrap_read_only(mapped, layout).map_err(Error::from)
    }
}

impl Source for Appsink {
    fn describe(&self) -> &Description {
        &self.picture
    }

    fn next(&mut self, timeout: Duration) -> Result<Next, Error> {
        let pulled = self
            .first
            .take()
            .map_or_else(|| pull(&self.running, &self.sink, timeout), |first| Ok(Some(Some(first))))?;
        let Some(pulled) = pulled else { return self.end() };
        let Some(sample) = pulled else { return Ok(Next::Nothing) };
        let Some(buffer) = sample.buffer() else { return Ok(Next::Nothing) };
        self.frames += 1;
        if buffer.flags().contains(BufferFlags::CORRUPTED) {
            let message = format!("{} is damaged after {} frame(s)", self.running.media, self.frames - 1);
            // A camera's frame is counted as lost.
            return if self.picture.is_live { Ok(Next::Nothing) } else { Err(Error::new(message, "copy it again")) };
        }
        // A live pipeline's clock is the monotonic one, unless a source brings its own.
        let base = self.running.pipeline.base_time().filter(|_| self.picture.is_live).unwrap_or_default();
        // A file's stamps count from its edit list's start, as a player's do.
        let segment = sample.segment().and_then(|segment| segment.downcast_ref::<ClockTime>());
        let shown = segment.filter(|_| !self.picture.is_live).and_then(|segment| segment.to_stream_time(buffer.pts()));
        let timestamp = shown.or(buffer.pts()).map_or(Duration::ZERO, |time| base.saturating_add(time).into());
        Ok(Next::Frame(self.surface(&sample)?, Stamp::new(self.frames - 1, timestamp)))
    }
}
