//! A video file as a sink.

use std::io::Write;
use std::process::{Command, Stdio};

use crossbeam::channel::{SendTimeoutError, Sender, bounded};
use planeflow::surface::Format;
use planeflow::{ColorMatrix, ColorRange, FrameSpec, Scan, Size};

use super::process::{self, Ffmpeg, POLL};
use super::{PRIMARIES, TRANSFERS, matroska};
use crate::Error;
use crate::io::output::{Destination, Output};
use crate::io::video::{self, Codec, Encoding, Timeline};
use crate::io::{Expected, Media, Outgoing, Staged, Writer, planar, same_picture};

/// Frames wait here while FFmpeg starts, so that a camera loses none.
const QUEUED_BYTES: u64 = 48 << 20;
const MOST_QUEUED_FRAMES: u64 = 16;

struct Encoder {
    /// `None` once FFmpeg is to finish.
    frames: Option<Sender<[Vec<u8>; 2]>>,
    /// It is gone before the file that it writes.
    ffmpeg: Ffmpeg,
    output: Output,
    encoding: Encoding,
    size: Size,
    timeline: Timeline,
}

/// As the encoder's options, which old releases heed, and on the frames, which new ones do.
fn add_tags(command: &mut Command, spec: &FrameSpec) {
    let matrix = match spec.color {
        ColorMatrix::Bt709 => "bt709",
        ColorMatrix::Bt2020 => "bt2020nc",
        _ => "smpte170m",
    };
    let named = |names: &[(u8, &'static str)], code| names.iter().find(|(known, _)| Some(*known) == code).copied();
    let range = if spec.range == ColorRange::Full { "pc" } else { "tv" };
    let mut parameters = format!("range={range}:colorspace={matrix}");
    command.args(["-color_range", range, "-colorspace", matrix]);
    for (key, found) in [
        ("color_primaries", named(&PRIMARIES, spec.tags.primaries)),
        ("color_trc", named(&TRANSFERS, spec.tags.transfer)),
    ] {
        if let Some((code, name)) = found {
            command.args([format!("-{key}"), code.to_string()]);
            parameters += &format!(":{key}={name}");
        }
    }
    // H.264 codes fields only where each has whole chroma rows.
    if spec.tags.scan != Scan::Progressive && spec.size.height.is_multiple_of(4) {
        command.args(["-flags", "+ildct+ilme"]);
        parameters += if spec.tags.scan == Scan::TopFirst { ":field_mode=tff" } else { ":field_mode=bff" };
    }
    let [width, height] = video::fraction(spec.tags.pixel_aspect);
    command.args(["-vf", &format!("setsar={width}/{height}:max=65535,setparams={parameters}")]);
}

/// Constant quality, with no ceiling on the bit rate. A capture holds no frame back.
fn add_codec(
    command: &mut Command,
    codec: Codec,
    Expected { spec, rate: [frames, seconds], .. }: &Expected,
    is_capture: bool,
) {
    if codec == Codec::Vp9 {
        command.args(["-c:v", "libvpx-vp9", "-crf", "24", "-b:v", "0", "-deadline", "realtime", "-cpu-used", "6"]);
        command.args(["-lag-in-frames", "0"]);
        return;
    }
    command.args(["-c:v", "libx264", "-preset", "veryfast", "-crf", "20"]);
    // It would take the ticks of the time base for frames, and ask for a level that few players have.
    command.args(["-x264-params", &format!("fps={frames}/{seconds}")]);
    // H.264 has no odd sides in 4:2:0.
    if !(spec.size.width.is_multiple_of(2) && spec.size.height.is_multiple_of(2)) {
        command.args(["-pix_fmt", "yuv444p"]);
    }
    if is_capture {
        command.args(["-tune", "zerolatency"]);
    }
}

/// A capture, or a pipe, opens at every moment, with all but its last half second.
fn add_container(command: &mut Command, encoding: &Encoding, output: &Output) {
    // What the shell opened may be appended to, and a pipe cannot seek.
    let is_stream = output.destination.file().is_none();
    if output.destination.is_capture || is_stream {
        command.args(["-flush_packets", "1"]);
        match encoding.container {
            _ if encoding.is_mp4() => {
                command.args(["-movflags", "+empty_moov+default_base_moof", "-frag_duration", "400000"])
            }
            "mpegts" => command,
            _ => command.args(["-cluster_time_limit", "400"]),
        };
    }
    command.args(["-f", encoding.container, "-y", if is_stream { "pipe:1" } else { "file:/proc/self/fd/1" }]);
}

pub(in crate::io) fn create(destination: &Destination, expected: &Expected) -> Result<Box<dyn Writer>, Error> {
    let path = destination.place.path();
    let encoding = Encoding::of(path)?;
    let media = Media::File(path.into());
    let output = Output::create(destination)?;
    let mut command = process::command("error");
    command.args(["-f", "matroska", "-probesize", "32", "-i", "pipe:0"]).stdin(Stdio::piped());
    command.args(process::every_frame(&media)?).args(["-enc_time_base", "1/90000"]);
    add_tags(&mut command, &expected.spec);
    add_codec(&mut command, encoding.codec, expected, destination.is_capture);
    if encoding.is_mp4() && !process::is_recent(&media)? {
        // Its edit list would end the film before the last frames, and B-frames need one.
        command.args(["-bf", "0", "-use_editlist", "0"]);
    }
    add_container(&mut command, &encoding, &output);
    let file = output.file.try_clone().map_err(|error| destination.failed(error))?;
    let mut ffmpeg = Ffmpeg::spawn(command, Some(file.into()), &media, |_| ())?;

    let size = expected.spec.size;
    let timeline = Timeline::new(expected);
    let header = matroska::header(size, timeline.period);
    let (frames, queued) =
        bounded::<[Vec<u8>; 2]>((QUEUED_BYTES / (2 * size.area())).clamp(1, MOST_QUEUED_FRAMES) as usize);
    let pipe = ffmpeg.child.stdin.take();
    // A write fails only if FFmpeg has ended, which then says why.
    let write = move || {
        let mut pipe = pipe?;
        [header].into_iter().chain(queued.into_iter().flatten()).try_for_each(|bytes| pipe.write_all(&bytes)).ok()
    };
    std::thread::Builder::new().name("encoder".into()).spawn(write).map_err(Error::no_thread)?;
    Ok(Box::new(Encoder { frames: Some(frames), ffmpeg, output, encoding, size, timeline }))
}

impl Writer for Encoder {
    fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        same_picture(&self.ffmpeg.media, (Format::I420, self.size), spec)
    }

    fn write(&mut self, Outgoing { surface, stamp, .. }: Outgoing) -> Result<(), Error> {
        let mut planes = Vec::new();
        planar::pack(surface, &mut planes)?;
        let mut frame = Some([matroska::frame_start(self.timeline.place(stamp.timestamp), planes.len()), planes]);
        let send = || match self.frames.as_ref()?.send_timeout(frame.take()?, POLL) {
            Err(SendTimeoutError::Timeout(unsent)) => {
                frame = Some(unsent);
                None
            }
            sent => Some(sent.is_ok()),
        };
        let is_taken = self.ffmpeg.wait_for(send).inspect_err(|_| self.ffmpeg.kill_group())?;
        if !is_taken {
            self.ffmpeg.finish()?;
            return Err(self.ffmpeg.failure("ended early"));
        }
        self.output.commit()
    }

    fn may_block(&self) -> bool {
        !self.output.is_regular_file()
    }

    fn finish(mut self: Box<Self>) -> Result<Staged, Error> {
        self.frames = None;
        let Self { ffmpeg, output, encoding, .. } = *self;
        let ended = ffmpeg.finish();
        drop(ffmpeg);
        if ended.is_err() && encoding.is_mp4() && output.destination.file().is_some() {
            // FFmpeg's error says more.
            let _ = video::trim_fragments(&output.file);
        }
        ended.and(output.finish())
    }
}
