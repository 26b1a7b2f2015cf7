//! A video file, or the elements after ours, as a sink.

use std::os::fd::AsRawFd;

use gstreamer::{Buffer, ClockTime, State};
use gstreamer_app::AppSrc;
use gstreamer_video::{VideoFieldOrder, VideoInfo, VideoInterlaceMode};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Scan, Size};

use super::caps::{colorimetry, video_format};
use super::{Running, description, failed};
use crate::Error;
use crate::io::output::{Destination, Output};
use crate::io::video::{self, Codec, Encoding, Timeline};
use crate::io::{Expected, Media, Outgoing, Staged, Writer, planar, same_picture};

const QUEUED_FRAMES: u64 = 4;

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
        // With B-frames and an uneven rate, the MP4 muxer ends the film before its last frames.
        Codec::H264 => "x264enc speed-preset=veryfast pass=qual quantizer=20 vbv-buf-capacity=0 bframes=0".to_owned(),
        Codec::Vp9 => "vp9enc min-quantizer=24 max-quantizer=24 deadline=1 cpu-used=6 lag-in-frames=0".into(),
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
pub(in crate::io) fn create(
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
        let mut bytes = vec![0; self.info.size()];
        let mut packed = &self.packed[..];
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
