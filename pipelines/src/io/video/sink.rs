//! What a video sink takes, and how its file is encoded, whoever encodes it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Duration;

use planeflow::primitive::Operation;
use planeflow::surface::{Element, Format};
use planeflow::{ColorMatrix, ColorRange, FrameSpec};

use super::{Backend, backend};
use crate::Error;
use crate::io::output::Destination;
use crate::io::uri::Container;
use crate::io::{Expected, Media, Uri, Writer, extension, ffmpeg, gst};
use crate::ops::Millimetres;
use crate::ops::{Convert, Demosaic, Levels};
use crate::tables::Compression;
use planeflow::Meaning;

/// A player could not wait longer for a frame, and MP4 could not say so.
const LONGEST_GAP: Duration = Duration::from_secs(3600);

/// The stages that make frames of `spec` into what the sink of `uri` holds.
pub(crate) fn conversion(
    uri: &Uri,
    spec: &FrameSpec,
    hardware: Option<super::HardwareUse>,
    compression: Option<Compression>,
) -> Result<Vec<Box<dyn Operation>>, Error> {
    let format = spec.format;
    let is_message = matches!(uri, Uri::Ros(_) | Uri::Bag(..));
    let is_picture_file = match uri {
        Uri::Pictures(path) => !crate::io::extension(path).starts_with("tif") && !crate::io::cloud::is_cloud(path),
        _ => is_message && matches!(compression, Some(Compression::Jpeg | Compression::Png)),
    };
    if is_picture_file && format == Format::F32 && spec.tags.meaning == Some(Meaning::Depth) {
        return Ok(vec![Box::new(Millimetres)]);
    }
    let mut convert = Convert::new(Format::I420);
    let is_held = match uri {
        // Players then show the right colours even if the encoder drops the tags.
        _ if hardware.is_some() => {
            convert.format = Format::Nv12;
            convert.color = Some(ColorMatrix::usual_for(spec.size));
            convert.range = Some(ColorRange::Limited);
            (format, Some(spec.color), Some(spec.range)) == (convert.format, convert.color, convert.range)
        }
        Uri::Stream(Container::Y4m, _) => {
            convert.color = Some(ColorMatrix::usual_for(spec.size));
            format.is_yuv() || [Format::Gray8, Format::Gray16].contains(&format)
        }
        Uri::Media(Media::File(_) | Media::Rtsp(_)) => format == Format::I420,
        // ROS takes all YUV for limited-range BT.601, and has no I420.
        _ if is_message => {
            convert.format = Format::Rgb8;
            let is_as_ros_means = (spec.color, spec.range) == (ColorMatrix::Bt601, ColorRange::Limited);
            !format.is_yuv() || is_as_ros_means && format != Format::I420 && !is_picture_file
        }
        Uri::Pictures(_) => {
            convert.format = Format::Rgb8;
            !format.is_yuv()
        }
        Uri::Media(Media::Description(_)) => {
            convert.format = Format::Rgb8;
            format.is_yuv()
                || format == Format::Gray16
                || format.element() == Element::U8 && format.is_rgb()
                || format == Format::Gray8
        }
        _ => true,
    };
    Ok(match format {
        _ if is_held => vec![],
        Format::Bayer(_) => vec![Box::new(Levels::default()), Box::new(Demosaic::default()), Box::new(convert)],
        Format::S16 | Format::F16 | Format::F32 | Format::Tensor(_) => {
            let help = "write a .npy file, or put a `colormap` stage before the sink to say what is black and white";
            return Err(Error::new(format!("{uri} cannot hold {format}"), help).at_key("uri"));
        }
        _ => vec![Box::new(convert)],
    })
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::io) enum Codec {
    H264,
    Vp9,
}

/// A kind of video file that can be written.
pub(in crate::io) struct Encoding {
    pub(in crate::io) codec: Codec,
    /// As FFmpeg names it.
    pub(in crate::io) container: &'static str,
}

impl Encoding {
    pub(in crate::io) fn of(path: &Path) -> Result<Self, Error> {
        let (codec, container) = match &*extension(path) {
            "mp4" | "m4v" => (Codec::H264, "mp4"),
            "mov" => (Codec::H264, "mov"),
            "mkv" => (Codec::H264, "matroska"),
            "ts" => (Codec::H264, "mpegts"),
            "webm" => (Codec::Vp9, "webm"),
            other => {
                let help = "write .mp4, .mov, .mkv, .ts or .webm, or pipe `y4m:-` to FFmpeg";
                return Err(Error::new(format!(".{other} files are only read"), help));
            }
        };
        Ok(Self { codec, container })
    }

    /// Whether its index comes last, unless it is written in fragments.
    pub(in crate::io) fn is_mp4(&self) -> bool {
        ["mp4", "mov"].contains(&self.container)
    }
}

/// Cuts an MP4 whose encoder failed after its last whole fragment.
pub(in crate::io) fn trim_fragments(file: &File) -> std::io::Result<()> {
    let length = file.metadata()?.len();
    let mut at = 0;
    let mut whole = length;
    let mut header = [0; 8];
    while file.read_exact_at(&mut header, at).is_ok() {
        let bytes = u64::from(u32::from_be_bytes([header[0], header[1], header[2], header[3]]));
        at += bytes;
        if bytes < 8 || at > length {
            break;
        } else if !header.ends_with(b"moof") {
            whole = at;
        }
    }
    file.set_len(whole)
}

/// When each frame of a video is shown, counted from the first.
pub(in crate::io) struct Timeline {
    pub(in crate::io) period: Duration,
    follows_stamps: bool,
    /// The last frame's timestamp, and its time here.
    last: Option<(Duration, Duration)>,
}

impl Timeline {
    pub(in crate::io) fn new(&Expected { rate: [frames, seconds], follows_stamps, .. }: &Expected) -> Self {
        Self { period: Duration::from_secs(seconds.into()) / frames.max(1), follows_stamps, last: None }
    }

    /// A stamp that stands still, goes backward or leaps moves on by one period.
    pub(in crate::io) fn place(&mut self, timestamp: Duration) -> Duration {
        // Containers count in milliseconds at the coarsest.
        let likely = Duration::from_millis(1).min(self.period)..LONGEST_GAP;
        let time = self.last.map_or(Duration::ZERO, |(stamp, time)| {
            let gap = timestamp.checked_sub(stamp).filter(|gap| self.follows_stamps && likely.contains(gap));
            time + gap.unwrap_or(self.period)
        });
        self.last = Some((timestamp, time));
        time
    }
}

/// `destination` is a file's.
pub(in crate::io) fn create(
    media: &Media,
    destination: Option<&Destination>,
    expected: &Expected,
) -> Result<Box<dyn Writer>, Error> {
    match (media, destination, backend()?) {
        (Media::Rtsp(address), ..) => gst::serve(address, expected),
        (_, Some(destination), Backend::Ffmpeg) => ffmpeg::create(destination, expected),
        (_, Some(destination), Backend::Jetson) if !expected.is_for_hardware && ffmpeg::ffmpeg_version().is_ok() => {
            ffmpeg::create(destination, expected)
        }
        _ => gst::create(media, destination, expected),
    }
}
