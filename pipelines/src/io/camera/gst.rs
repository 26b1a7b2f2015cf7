//! A GStreamer pipeline as a source.

use std::time::{Duration, Instant};

use gstreamer::prelude::*;
use gstreamer::{Buffer, ClockTime, MappedBuffer, Sample, State, StateChangeSuccess};
use gstreamer_app::AppSink;
use gstreamer_video::prelude::*;
use gstreamer_video::{
    VideoBufferFlags, VideoCapsBuilder, VideoColorMatrix, VideoColorRange, VideoFieldOrder, VideoInfo, VideoMeta,
};
use planeflow::surface::{Layout, Surface};
use planeflow::{ColorMatrix, ColorRange, Scan, Size, Stamp};

use super::{Camera, Shot};
use crate::Error;
use crate::io::gst::{FORMATS, Running, description, video_format};
use crate::io::{Clock, Declared, Described, Media, video};

/// A source that has given no frame by then is taken to be unreachable.
const FIRST_FRAME: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(50);

struct Source {
    sink: AppSink,
    picture: Described,
    /// It was pulled to learn the picture.
    first: Option<Sample>,
    frames: u64,
    running: Running,
}

/// With the strides and offsets of the buffer itself, which a decoder may pad.
fn describe(sample: &Sample) -> Option<Described> {
    let info = VideoInfo::from_caps(sample.caps()?).ok()?;
    let (_, format) = FORMATS.iter().find(|(theirs, _)| *theirs == info.format())?;
    let meta = sample.buffer()?.meta::<VideoMeta>();
    let (strides, offsets) =
        meta.as_ref().map_or((info.stride(), info.offset()), |meta| (meta.stride(), meta.offset()));
    let pitches: Vec<usize> = strides.iter().map(|&stride| stride.try_into().ok()).collect::<Option<_>>()?;
    let layout = Layout::packed(*format, Size::new(info.width(), info.height())).ok()?;
    let mut picture = Described::new(layout.with_pitches(&pitches).ok()?.with_offsets(offsets).ok()?);
    picture.color = match info.colorimetry().matrix() {
        VideoColorMatrix::Bt601 => Some(ColorMatrix::Bt601),
        VideoColorMatrix::Bt709 => Some(ColorMatrix::Bt709),
        VideoColorMatrix::Bt2020 => Some(ColorMatrix::Bt2020),
        _ => None,
    };
    let is_full = info.colorimetry().range() == VideoColorRange::Range0_255;
    picture.range = info.is_yuv().then_some(if is_full { ColorRange::Full } else { ColorRange::Limited });
    picture.tags.pixel_aspect = video::aspect([info.par().numer(), info.par().denom()].map(|side| side.max(0) as u64));
    picture.tags.scan = match info.field_order() {
        _ if !info.is_interlaced() => Scan::Progressive,
        VideoFieldOrder::TopFieldFirst => Scan::TopFirst,
        VideoFieldOrder::BottomFieldFirst => Scan::BottomFirst,
        // Then each buffer says.
        _ if sample.buffer()?.video_flags().contains(VideoBufferFlags::TFF) => Scan::TopFirst,
        _ => Scan::BottomFirst,
    };
    let rate = [info.fps().numer(), info.fps().denom()].map(|part| part.max(0) as u32);
    picture.rate = if rate.contains(&0) { picture.rate } else { rate };
    Some(picture)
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

pub(super) fn open(media: &Media, declared: &Declared) -> Result<Box<dyn Camera>, Error> {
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
    match (media, running.pipeline.by_name("planeflow-place")) {
        (Media::Rtsp(address), Some(element)) => element.set_property("location", address.reveal()),
        (Media::File(path), Some(element)) => {
            std::fs::File::open(path).map_err(|error| Error::io("read", path, &error))?;
            element.set_property("location", path.to_string_lossy().as_ref());
        }
        _ => {}
    }
    let sink: AppSink = running.end()?;
    let formats = declared.format.map_or_else(
        || Ok(FORMATS.iter().map(|(theirs, _)| *theirs).collect()),
        |format| video_format(format).map(|one| vec![one]),
    );
    sink.set_caps(Some(&VideoCapsBuilder::new().format_list(formats?).build()));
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
    let mut picture = describe(&first)
        .ok_or_else(|| Error::new(format!("{media} gives frames that cannot be read"), "set `format`"))?;
    declared.check_size(picture.layout.size(), format_args!("{media}"))?;
    picture = if is_live { picture.live() } else { Described { clock: Some(Clock::Video), ..picture } };
    Ok(Box::new(Source { sink, picture, first: Some(first).filter(|_| !is_live), frames: 0, running }))
}

impl Camera for Source {
    fn picture(&self) -> &Described {
        &self.picture
    }

    fn next(&mut self, timeout: Duration) -> Result<Shot, Error> {
        let pulled = self
            .first
            .take()
            .map_or_else(|| pull(&self.running, &self.sink, timeout), |first| Ok(Some(Some(first))))?;
        let Some(pulled) = pulled else {
            // A server that hangs up looks like the end of a film.
            let has_hung_up = matches!(self.running.media, Media::Rtsp(_));
            return if has_hung_up {
                Err(Error::new(format!("{} ended its stream", self.running.media), "check the server"))
            } else {
                Ok(Shot::End)
            };
        };
        let Some(sample) = pulled else { return Ok(Shot::Nothing) };
        let picture = describe(&sample).filter(|picture| picture.layout.same_picture(&self.picture.layout));
        let changed = || {
            Error::new(
                format!("{} changed its size or format", self.running.media),
                "end a `gst:` description with `videoscale` and a fixed size",
            )
        };
        let (layout, buffer) = picture.map(|picture| picture.layout).zip(sample.buffer_owned()).ok_or_else(changed)?;
        // A live pipeline's clock is the monotonic one, unless a source brings its own.
        let base = self.running.pipeline.base_time().filter(|_| self.picture.is_live).unwrap_or_default();
        // A file's stamps count from its edit list's start, as a player's do.
        let segment = sample.segment().and_then(|segment| segment.downcast_ref::<ClockTime>());
        let shown = segment.filter(|_| !self.picture.is_live).and_then(|segment| segment.to_stream_time(buffer.pts()));
        let timestamp = shown.or(buffer.pts()).map_or(Duration::ZERO, |time| base.saturating_add(time).into());
        let mapped: Option<MappedBuffer<_>> = Buffer::into_mapped_buffer_readable(buffer).ok();
        self.frames += 1;
        let surface = mapped.and_then(|mapped| Surface::wrap_read_only(mapped, layout).ok());
        Ok(surface.map_or(Shot::Nothing, |surface| Shot::Frame(surface, Stamp::new(self.frames - 1, timestamp))))
    }
}
