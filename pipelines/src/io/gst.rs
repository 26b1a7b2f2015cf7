//! What GStreamer sources and sinks share, and the sink.

use std::os::fd::AsRawFd;

use gstreamer::prelude::*;
use gstreamer::{Buffer, ClockTime, Element, MessageType, MessageView, Pipeline, State, StateChangeSuccess};
use gstreamer_app::AppSrc;
use gstreamer_video::{
    VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoFormat, VideoInfo,
    VideoTransferFunction,
};
use planeflow::surface::Format;
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Size};

use super::output::Output;
use super::uri::Place;
use super::{Expected, Media, Outgoing, Protected, Writer, planar, same_picture};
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

/// A pipeline, which is shut down when this is dropped.
pub(super) struct Running {
    pub(super) pipeline: Pipeline,
    pub(super) media: Media,
}

fn failed(media: &Media, why: impl std::fmt::Display) -> Error {
    Error::new(
        format!("GStreamer failed on {media}: {why}"),
        "try it with `gst-launch-1.0`; a plugin may need installing",
    )
}

impl Running {
    pub(super) fn parse(media: &Media, description: &str) -> Result<Self, Error> {
        gstreamer::init().map_err(|error| failed(media, error))?;
        let element = gstreamer::parse::launch_full(description, None, gstreamer::ParseFlags::FATAL_ERRORS)
            .map_err(|error| failed(media, error))?;
        Ok(Self { pipeline: element.downcast().map_err(|_| failed(media, "it is no pipeline"))?, media: media.clone() })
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
            Some(MessageView::Error(error)) => Err(failed(&self.media, error.error())),
            other => Ok(other.is_some()),
        }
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
    frames: u64,
    packed: Vec<u8>,
    /// Dropped before the file that it writes.
    running: Running,
    file: Option<Output>,
}

fn encoder(path: &std::path::Path) -> Result<&'static str, Error> {
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "mp4" => Ok("x264enc speed-preset=veryfast pass=qual ! mp4mux"),
        "mov" => Ok("x264enc speed-preset=veryfast pass=qual ! qtmux"),
        "mkv" => Ok("x264enc speed-preset=veryfast pass=qual ! matroskamux"),
        other => Err(Error::new(
            format!(".{other} files are only read"),
            "write .mp4, .mov or .mkv, or give a `gst:` description",
        )),
    }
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

pub(super) fn create(
    media: &Media,
    Expected { spec, rate, .. }: &Expected,
    protected: &mut Protected,
) -> Result<Box<dyn Writer>, Error> {
    let (tail, file) = match media {
        Media::Description(text) => (text.clone(), None),
        Media::Rtsp(_) => {
            return Err(Error::new("an RTSP address is only read", "use `gst:` with `rtspclientsink` to publish"));
        }
        Media::File(_) if spec.size.width % 2 + spec.size.height % 2 > 0 => {
            return Err(Error::new(
                format!("H.264 cannot hold a picture of {}", spec.size),
                "`resize` it to even sides",
            ));
        }
        Media::File(path) => {
            let (encoder, file) = (encoder(path)?, Output::create(&Place::File(path.clone()), protected)?);
            let descriptor = file.file.get_ref().as_raw_fd();
            (
                format!("videoconvert ! video/x-raw,format=I420 ! {encoder} ! fdsink sync=false fd={descriptor}"),
                Some(file),
            )
        }
    };
    let running = Running::parse(media, &format!("appsrc name=planeflow-end format=time ! {tail}"))?;
    let (colorimetry, fps) = (colorimetry(spec), gstreamer::Fraction::new(rate[0] as i32, rate[1] as i32));
    let info = VideoInfo::builder(video_format(spec.format)?, spec.size.width, spec.size.height).fps(fps);
    let info = if spec.format.is_yuv() { info.colorimetry(&colorimetry) } else { info }
        .build()
        .map_err(|error| failed(media, error))?;
    let source: AppSrc = running.end()?;
    source.set_caps(info.to_caps().ok().as_ref());
    running.set_state(State::Playing)?;
    Ok(Box::new(Sink { source, info, picture: (spec.format, spec.size), frames: 0, packed: Vec::new(), running, file }))
}

impl Writer for Sink {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(&self.running.media, self.picture, spec)
    }

    fn write(&mut self, Outgoing { surface, .. }: Outgoing) -> Result<(), Error> {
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
        let time = |frame: u64| {
            ClockTime::SECOND.mul_div_floor(frame * self.info.fps().denom() as u64, self.info.fps().numer() as u64)
        };
        let mut buffer = Buffer::from_mut_slice(bytes);
        buffer.make_mut().set_pts(time(self.frames));
        buffer.make_mut().set_duration(time(1));
        self.frames += 1;
        let pushed = self.source.push_buffer(buffer).map(drop).map_err(|error| failed(&self.running.media, error));
        self.running.check().and(pushed)
    }

    fn may_block(&self) -> bool {
        self.file.is_none()
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        let Self { source, running, file, .. } = *self;
        source.end_of_stream().map_err(|error| failed(&running.media, error))?;
        if !running.has_ended(DRAINING)? {
            return Err(failed(&running.media, "it did not finish"));
        }
        drop(running);
        file.map_or(Ok(()), Output::finish)
    }
}
