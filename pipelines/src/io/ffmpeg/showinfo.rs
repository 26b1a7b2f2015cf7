//! What FFmpeg's log says of each frame, through its `showinfo` filter, and of damage.

use std::time::Duration;

use planeflow::surface::Format;
use planeflow::{ColorMatrix, ColorRange, Scan, Size, Tags};

use super::{PRIMARIES, TRANSFERS};
use crate::io::video::{self, Coding, Sampling};

/// What a decoder may give. FFmpeg converts any other to the nearest of these.
pub(super) const PIXEL_FORMATS: [(&str, Sampling, u32); 20] = [
    ("yuv420p", Sampling::Yuv([2, 2]), 8),
    ("yuvj420p", Sampling::Yuv([2, 2]), 8),
    ("yuv422p", Sampling::Yuv([2, 1]), 8),
    ("yuvj422p", Sampling::Yuv([2, 1]), 8),
    ("yuv444p", Sampling::Yuv([1, 1]), 8),
    ("yuvj444p", Sampling::Yuv([1, 1]), 8),
    ("yuv420p10le", Sampling::Yuv([2, 2]), 10),
    ("yuv422p10le", Sampling::Yuv([2, 1]), 10),
    ("yuv444p10le", Sampling::Yuv([1, 1]), 10),
    ("yuv420p12le", Sampling::Yuv([2, 2]), 12),
    ("yuv422p12le", Sampling::Yuv([2, 1]), 12),
    ("yuv444p12le", Sampling::Yuv([1, 1]), 12),
    ("yuv444p16le", Sampling::Yuv([1, 1]), 16),
    ("gray", Sampling::Gray, 8),
    ("gray10le", Sampling::Gray, 10),
    ("gray12le", Sampling::Gray, 12),
    ("gray16le", Sampling::Gray, 16),
    ("rgb24", Sampling::Packed(Format::Rgb8), 8),
    ("rgba", Sampling::Packed(Format::Rgba8), 8),
    ("rgb48le", Sampling::Packed(Format::Rgb16), 16),
];

/// A frame was decoded in part, and the rest was made up.
const CONCEALED: [&str; 2] = ["corrupt decoded frame", "] concealing "];
/// A packet gave no frame.
const UNDECODED: [&str; 3] = ["Error while decoding stream", "Decoding error", "Error submitting packet to decoder"];
/// The container lacks packets.
const CUT: [&str; 5] = ["partial file", "ended prematurely", "Packet corrupt", "corrupted packet", "Truncating packet"];

/// What holds for all of a stream's frames.
#[derive(Clone, Copy, Default)]
pub(in crate::io) struct Stream {
    pub(super) rate: Option<[u32; 2]>,
    pub(super) color: Option<ColorMatrix>,
    pub(super) range: Option<ColorRange>,
    pub(super) tags: Tags,
}

pub(super) enum Event {
    /// Its bytes come next on standard output.
    Frame {
        coding: Coding,
        time: Option<Duration>,
        stream: Stream,
    },
    Damaged(String),
    /// Packets before the first key frame.
    Skipped,
    Cut,
}

#[derive(Default)]
pub(super) struct Log {
    /// Seconds in so many ticks.
    time_base: Option<[u64; 2]>,
    stream: Stream,
    /// The first frame, until the line of its colours has come.
    first: Option<(Coding, Option<Duration>)>,
    has_started: bool,
}

/// The word after `key`.
fn value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_once(key)?.1.split([' ', ',', '[']).find(|word| !word.is_empty())
}

fn pair(text: &str, separator: char) -> Option<[u64; 2]> {
    let (first, second) = text.split_once(separator)?;
    Some([first.parse().ok()?, second.parse().ok()?])
}

impl Log {
    fn frame(&mut self, line: &str) -> Option<(Coding, Option<Duration>)> {
        let [seconds, ticks] = self.time_base?;
        let name = value(line, " fmt:")?;
        let &(_, sampling, bits) = PIXEL_FORMATS.iter().find(|(known, ..)| *known == name)?;
        let size = Size::from(pair(value(line, " s:")?, 'x')?.map(|side| side as u32));
        let nanoseconds =
            value(line, " pts:")?.parse::<u128>().ok().map(|pts| pts * u128::from(seconds) * 1_000_000_000);
        let time = nanoseconds.and_then(|all| all.checked_div(ticks.into())?.try_into().ok()).map(Duration::from_nanos);
        if !self.has_started {
            self.stream.range = name.starts_with("yuvj").then_some(ColorRange::Full);
            self.stream.tags.pixel_aspect = value(line, " sar:").and_then(|sar| video::aspect(pair(sar, '/')?));
            self.stream.tags.scan = match value(line, " i:") {
                Some("T") => Scan::TopFirst,
                Some("B") => Scan::BottomFirst,
                _ => Scan::Progressive,
            };
        }
        Some((Coding { sampling, bits, size }, time))
    }

    /// Another thread's message may break the line, so each key is looked for alone.
    fn colors(&mut self, line: &str) {
        let Stream { color, range, tags, .. } = &mut self.stream;
        *range = range.or(match value(line, "color_range:") {
            Some("tv") => Some(ColorRange::Limited),
            Some("pc") => Some(ColorRange::Full),
            _ => None,
        });
        *color = color.or(match value(line, "color_space:") {
            Some("bt709" | "smpte240m") => Some(ColorMatrix::Bt709),
            Some("bt470bg" | "smpte170m" | "fcc") => Some(ColorMatrix::Bt601),
            Some("bt2020nc" | "bt2020c") => Some(ColorMatrix::Bt2020),
            _ => None,
        });
        let code = |key, names: &[(u8, &str)]| Some(names.iter().find(|(_, name)| value(line, key) == Some(name))?.0);
        tags.primaries = tags.primaries.or(code("color_primaries:", &PRIMARIES));
        tags.transfer = tags.transfer.or(code("color_trc:", &TRANSFERS));
    }

    pub(super) fn hear(&mut self, line: &str) -> Option<Event> {
        let says = |marks: &[&str]| marks.iter().any(|mark| line.contains(mark));
        if line.contains("config in time_base:") {
            self.time_base = pair(value(line, "time_base:")?, '/');
            let rate = pair(value(line, "frame_rate:")?, '/')?.map(|part| part as u32);
            self.stream.rate = Some(rate).filter(|rate| !rate.contains(&0));
            return None;
        } else if let Some(frame) = line.contains(" pts_time:").then(|| self.frame(line)).flatten() {
            if self.has_started {
                return Some(Event::Frame { coding: frame.0, time: frame.1, stream: self.stream });
            }
            self.first = Some(frame);
        } else if says(&CONCEALED) || says(&UNDECODED) && self.has_started {
            return Some(Event::Damaged(line.rsplit("] ").next().unwrap_or(line).trim().into()));
        } else if says(&UNDECODED) {
            return Some(Event::Skipped);
        } else if says(&CUT) {
            return Some(Event::Cut);
        }
        self.first?;
        self.colors(line);
        let (coding, time) = self.first.take_if(|_| line.contains("color_trc:"))?;
        self.has_started = true;
        Some(Event::Frame { coding, time, stream: self.stream })
    }
}
