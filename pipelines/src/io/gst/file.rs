//! What GStreamer gets wrong in a video file, and says nothing of.

use std::fs::File;
use std::os::unix::fs::FileExt;

use gstreamer::prelude::*;
use gstreamer::{Element, EventView, Pad, PadProbeData, PadProbeInfo, PadProbeReturn, PadProbeType, Pipeline, event};
use gstreamer_video::{VideoColorRange, VideoColorimetry, VideoDecoder};

/// The MP4 demuxer of some releases calls every range limited. With none, the decoder takes the stream's own.
fn forget_range(_: &Pad, probed: &mut PadProbeInfo) -> PadProbeReturn {
    if let Some(EventView::Caps(stated)) = probed.event().map(|event| event.view())
        && let Some(text) = stated.caps().structure(0).and_then(|fields| fields.get::<&str>("colorimetry").ok())
        && let Ok(own) = text.parse::<VideoColorimetry>()
        && own.range() == VideoColorRange::Range16_235
    {
        let open = VideoColorimetry::new(VideoColorRange::Unknown, own.matrix(), own.transfer(), own.primaries());
        let mut caps = stated.caps_owned();
        caps.make_mut().set("colorimetry", open.to_string());
        probed.data = Some(PadProbeData::Event(event::Caps::new(&caps)));
    }
    PadProbeReturn::Ok
}

fn adjust(element: &Element) {
    if let Some(decoder) = element.downcast_ref::<VideoDecoder>() {
        // It would skip what it cannot decode.
        gstreamer_video::prelude::VideoDecoderExt::set_max_errors(decoder, 0);
    } else if element.factory().is_some_and(|factory| factory.name() == "qtdemux") {
        element.connect_pad_added(|_, pad| _ = pad.add_probe(PadProbeType::EVENT_DOWNSTREAM, forget_range));
    }
}

/// Call it before `decodebin` makes its elements.
pub(super) fn prepare(pipeline: &Pipeline) {
    pipeline.connect_deep_element_added(|_, _, element| adjust(element));
}

/// The length of the MP4 box or the AVI chunk that starts with `header`.
fn stated_length(header: [u8; 16]) -> Option<u64> {
    let word = |at: usize| [header[at], header[at + 1], header[at + 2], header[at + 3]];
    match u32::from_be_bytes(word(0)) {
        // A stream leaves its length open.
        _ if header.starts_with(b"RIFF") => {
            Some(u32::from_le_bytes(word(4))).filter(|&n| n != u32::MAX).map(|n| 8 + u64::from(n))
        }
        _ if ![b"ftyp", b"free", b"wide", b"moov", b"moof", b"mdat"].contains(&&word(4)) => None,
        1 => Some(u64::from_be_bytes(*header.last_chunk()?)),
        length => Some(length.into()),
    }
}

/// Where a Matroska file ends, if its segment says so in eight bytes, as the usual writers do.
fn segment_end(start: &[u8]) -> Option<u64> {
    const MARK: u64 = 1 << 56;
    let at = memchr::memmem::find(start.strip_prefix(b"\x1A\x45\xDF\xA3")?, b"\x18\x53\x80\x67")? + 8;
    let length = u64::from_be_bytes(*start[at..].first_chunk()?).checked_sub(MARK)?;
    (length < MARK - 1).then_some(at as u64 + 8 + length)
}

/// Whether it is shorter than it says. Demuxers take that for the end of the film.
pub(super) fn is_cut(file: &File) -> bool {
    let mut start = [0; 128];
    let mut end = file.read_exact_at(&mut start, 0).ok().and_then(|()| segment_end(&start)).unwrap_or(0);
    let mut header = [0; 16];
    while file.read_exact_at(&mut header, end).is_ok()
        && let Some(length @ 8..) = stated_length(header)
    {
        end = end.saturating_add(length);
    }
    file.metadata().is_ok_and(|about| about.is_file() && about.len() < end)
}
