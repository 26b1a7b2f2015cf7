//! What GStreamer sources and sinks share, and the sink.

use std::cell::Cell;
use std::os::fd::AsRawFd;

use gstreamer::prelude::*;
use gstreamer::{Buffer, ClockTime, Element, MessageType, MessageView, Pipeline, State, StateChangeSuccess};
use gstreamer_app::AppSrc;
use gstreamer_video::{
    VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoFieldOrder, VideoFormat, VideoInfo,
    VideoInterlaceMode, VideoTransferFunction,
};
use planeflow::surface::Format;
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Scan, Size};

use super::address::Address;
use super::output::{Destination, Output};
use super::video::{self, Codec, Encoding, Timeline};
use super::{Expected, Media, Outgoing, Staged, Writer, planar, same_picture};
use crate::Error;

/// In the order in which a source prefers them, where it must convert.
pub(super) const FORMATS: [(VideoFormat, Format); 11] = [
    (VideoFormat::Nv12, Format::Nv12),
    (VideoFormat::I420, Format::I420),
    (VideoFormat::Nv21, Format::Nv21),
    (VideoFormat::Yuy2, Format::Yuyv),
    (VideoFormat::Uyvy, Format::Uyvy),
    (VideoFormat::Rgb, Format::Rgb8),
    (VideoFormat::Bgr, Format::Bgr8),
    (VideoFormat::Rgba, Format::Rgba8),
    (VideoFormat::Bgra, Format::Bgra8),
    (VideoFormat::Gray8, Format::Gray8),
    (VideoFormat::Gray16Le, Format::Gray16),
];
/// For an encoder to empty itself.
const DRAINING: ClockTime = ClockTime::from_seconds(60);
const QUEUED_FRAMES: u64 = 4;

pub(super) fn video_format(format: Format) -> Result<VideoFormat, Error> {
    let unknown = || {
        Error::new(
            format!("GStreamer has no video of {format}"),
            "use a YUV, 8-bit RGB or grey format, with a `convert` stage",
        )
    };
    FORMATS.iter().find(|(_, ours)| *ours == format).map(|(theirs, _)| *theirs).ok_or_else(unknown)
}

/// Without its `gst:`.
pub(super) fn description(address: &Address) -> &str {
    address.reveal().strip_prefix("gst:").unwrap_or_default()
}

/// A pipeline, which is shut down when this is dropped.
pub(super) struct Running {
    pub(super) pipeline: Pipeline,
    pub(super) media: Media,
    has_failed: Cell<bool>,
}

fn failed(media: &Media, why: impl std::fmt::Display) -> Error {
    Error::new(
        format!("GStreamer failed on {media}: {}", media.scrub(&why.to_string())),
        "try it with `gst-launch-1.0`; a plugin may need installing",
    )
}

impl Running {
    pub(super) fn parse(media: &Media, description: &str) -> Result<Self, Error> {
        gstreamer::init().map_err(|error| failed(media, error))?;
        let element = gstreamer::parse::launch_full(description, None, gstreamer::ParseFlags::FATAL_ERRORS)
            .map_err(|error| failed(media, error))?;
        let pipeline = element.downcast().map_err(|_| failed(media, "it is no pipeline"))?;
        Ok(Self { pipeline, media: media.clone(), has_failed: Cell::new(false) })
    }

    /// The element that we added to the description.
    pub(super) fn end<T: IsA<Element>>(&self) -> Result<T, Error> {
        self.pipeline
            .by_name("planeflow-end")
            .and_then(|end| end.downcast().ok())
            .ok_or_else(|| failed(&self.media, "it is not one chain"))
    }

    pub(super) fn set_state(&self, state: State) -> Result<StateChangeSuccess, Error> {
        self.pipeline.set_state(state).map_err(|error| self.check().err().unwrap_or_else(|| failed(&self.media, error)))
    }

    /// Whether the stream ended within `timeout`, unless it failed. Other messages are thrown away, or they would pile up.
    fn has_ended(&self, timeout: ClockTime) -> Result<bool, Error> {
        let message = self
            .pipeline
            .bus()
            .and_then(|bus| bus.timed_pop_filtered(timeout, &[MessageType::Error, MessageType::Eos]));
        match message.as_ref().map(|message| message.view()) {
            Some(MessageView::Error(error)) => {
                self.has_failed.set(true);
                Err(failed(&self.media, error.error()))
            }
            other => Ok(other.is_some()),
        }
    }

    fn drain(&self, source: &AppSrc) -> Result<(), Error> {
        if self.has_failed.get() {
            return Err(failed(&self.media, "it has stopped"));
        }
        source.end_of_stream().map_err(|error| failed(&self.media, error))?;
        self.has_ended(DRAINING)?.then_some(()).ok_or_else(|| failed(&self.media, "it did not finish"))
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        self.has_ended(ClockTime::ZERO).map(drop)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Going down does not fail.
        let _ = self.pipeline.set_state(State::Null);
    }
}

struct Sink {
    source: AppSrc,
    info: VideoInfo,
    picture: (Format, Size),
    timeline: Timeline,
    packed: Vec<u8>,
    /// Dropped before the file that it writes.
    running: Running,
    file: Option<Output>,
}

/// The elements that write a file. A capture opens at every moment, with all but its last half second.
fn encoder(spec: &FrameSpec, output: &Output) -> Result<String, Error> {
    let encoding = Encoding::of(output.destination.place.path())?;
    let is_stream = output.destination.is_capture || output.destination.file().is_none();
    let mut codec = match encoding.codec {
        // Without a buffer of 0, the default bit rate is a ceiling on constant quality.
        Codec::H264 => "x264enc speed-preset=veryfast pass=qual quantizer=20 vbv-buf-capacity=0".to_owned(),
        Codec::Vp9 => "vp9enc end-usage=q cq-level=24 deadline=1 cpu-used=6 lag-in-frames=0".into(),
    };
    if encoding.codec == Codec::H264 {
        codec += if is_stream { " tune=zerolatency key-int-max=15" } else { "" };
        codec += if is_interlaced(spec) { " interlaced=true" } else { "" };
    }
    let fragments = if is_stream { " fragment-duration=400 streamable=true" } else { "" };
    let muxer = match encoding.container {
        "mp4" => format!("mp4mux trak-timescale=90000{fragments}"),
        "mov" => format!("qtmux trak-timescale=90000{fragments}"),
        "mpegts" => "mpegtsmux".into(),
        "webm" => format!("webmmux streamable={is_stream}"),
        _ => format!("matroskamux streamable={is_stream}"),
    };
    // H.264 has no odd sides in 4:2:0.
    let is_even = spec.size.width.is_multiple_of(2) && spec.size.height.is_multiple_of(2);
    let format = if is_even { "I420" } else { "Y444" };
    let descriptor = output.file.as_raw_fd();
    Ok(format!("videoconvert ! video/x-raw,format={format} ! {codec} ! {muxer} ! fdsink sync=false fd={descriptor}"))
}

/// H.264 codes fields only where each has whole chroma rows.
fn is_interlaced(spec: &FrameSpec) -> bool {
    spec.tags.scan != Scan::Progressive && spec.size.height.is_multiple_of(4)
}

fn colorimetry(spec: &FrameSpec) -> VideoColorimetry {
    let (matrix, primaries) = match spec.color {
        ColorMatrix::Bt709 => (VideoColorMatrix::Bt709, VideoColorPrimaries::Bt709),
        ColorMatrix::Bt2020 => (VideoColorMatrix::Bt2020, VideoColorPrimaries::Bt2020),
        _ => (VideoColorMatrix::Bt601, VideoColorPrimaries::Smpte170m),
    };
    let range = if spec.range == ColorRange::Full { VideoColorRange::Range0_255 } else { VideoColorRange::Range16_235 };
    VideoColorimetry::new(range, matrix, VideoTransferFunction::Bt709, primaries)
}

fn video_info(media: &Media, Expected { spec, rate, .. }: &Expected) -> Result<VideoInfo, Error> {
    let fraction = |[above, below]: [u32; 2]| gstreamer::Fraction::new(above as i32, below as i32);
    let colorimetry = colorimetry(spec);
    let mut info = VideoInfo::builder(video_format(spec.format)?, spec.size.width, spec.size.height)
        .fps(fraction(*rate))
        .par(fraction(video::fraction(spec.tags.pixel_aspect)))
        .colorimetry_if(&colorimetry, spec.format.is_yuv());
    if is_interlaced(spec) {
        let is_top_first = spec.tags.scan == Scan::TopFirst;
        let order = if is_top_first { VideoFieldOrder::TopFieldFirst } else { VideoFieldOrder::BottomFieldFirst };
        info = info.interlace_mode(VideoInterlaceMode::Interleaved).field_order(order);
    }
    info.build().map_err(|error| failed(media, error))
}

/// `destination` is a file's.
pub(super) fn create(
    media: &Media,
    destination: Option<&Destination>,
    expected: &Expected,
) -> Result<Box<dyn Writer>, Error> {
    let spec = &expected.spec;
    let file = destination.map(Output::create).transpose()?;
    let tail = match (&file, media) {
        (Some(output), _) => encoder(spec, output)?,
        (None, Media::Description(address)) => description(address).into(),
        (None, _) => return Err(failed(media, "it is only read")),
    };
    let running = Running::parse(media, &format!("appsrc name=planeflow-end format=time ! {tail}"))?;
    let info = video_info(media, expected)?;
    let source: AppSrc = running.end()?;
    source.set_caps(info.to_caps().ok().as_ref());
    running.set_state(State::Playing)?;
    let timeline = Timeline::new(expected);
    Ok(Box::new(Sink { source, info, picture: (spec.format, spec.size), timeline, packed: Vec::new(), running, file }))
}

impl Writer for Sink {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(&self.running.media, self.picture, spec)
    }

    fn write(&mut self, Outgoing { surface, stamp, .. }: Outgoing) -> Result<(), Error> {
        // The element's own blocking would never return if the pipeline failed meanwhile.
        while self.source.current_level_bytes() >= QUEUED_FRAMES * self.info.size() as u64 {
            self.running.has_ended(ClockTime::MSECOND)?;
        }
        planar::pack(surface, &mut self.packed)?;
        let (mut bytes, mut packed) = (vec![0; self.info.size()], &self.packed[..]);
        for (index, plane) in surface.layout().planes().iter().enumerate() {
            let rows = bytes[self.info.offset()[index]..].chunks_mut(self.info.stride()[index] as usize);
            for (row, samples) in rows.take(plane.rows()).zip(packed.chunks(plane.row_bytes())) {
                row[..samples.len()].copy_from_slice(samples);
            }
            packed = &packed[plane.row_bytes() * plane.rows()..];
        }
        let clock_time = |time: std::time::Duration| ClockTime::from_nseconds(time.as_nanos() as u64);
        let mut buffer = Buffer::from_mut_slice(bytes);
        buffer.make_mut().set_pts(clock_time(self.timeline.place(stamp.timestamp)));
        buffer.make_mut().set_duration(clock_time(self.timeline.period));
        let pushed = self.source.push_buffer(buffer).map(drop).map_err(|error| failed(&self.running.media, error));
        self.running.check().and(pushed)?;
        self.file.as_mut().map_or(Ok(()), Output::commit)
    }

    fn may_block(&self) -> bool {
        !self.file.as_ref().is_some_and(Output::is_regular_file)
    }

    fn finish(self: Box<Self>) -> Result<Staged, Error> {
        let Self { source, running, file, .. } = *self;
        let ended = running.drain(&source);
        drop(running);
        let Some(output) = file else { return ended.map(|()| Staged::done()) };
        let is_mp4 = output.destination.file().is_some_and(|path| Encoding::of(path).is_ok_and(|kind| kind.is_mp4()));
        if ended.is_err() && is_mp4 {
            // GStreamer's error says more.
            let _ = video::trim_fragments(&output.file);
        }
        ended.and(output.finish())
    }
}
