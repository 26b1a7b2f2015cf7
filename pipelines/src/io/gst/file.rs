//! What GStreamer gets wrong in a video file, and says nothing of.

use std::fs::File;
use std::os::unix::fs::FileExt;

use super::caps;
use super::objects::Object;
use super::sys::{Pointer, gst};

/// The MP4 demuxer of some releases calls every range limited. With none, the decoder takes the stream's own.
unsafe extern "C" fn forget_range(_demuxer: Pointer, pad: Pointer, _: Pointer) {
    let change = |stated: &str| {
        Some(caps::with_colorimetry(stated, &caps::without_limited_range(caps::field(stated, "colorimetry")?)?))
    };
    // SAFETY: the signal gives a pad.
    unsafe { Object::share(pad) }.rewrite_caps(change);
}

unsafe extern "C" fn adjust(_pipeline: Pointer, _bin: Pointer, element: Pointer, _: Pointer) {
    // SAFETY: the signal gives an element, and each call is for one of that kind.
    unsafe {
        let element = Object::share(element);
        if element.is_a(gst().gst_video_decoder_get_type) {
            // It would skip what it cannot decode.
            (gst().gst_video_decoder_set_max_errors)(element.pointer(), 0);
        } else if element.factory() == "qtdemux" {
            element.connect(c"pad-added", forget_range as _, std::ptr::null_mut(), None);
        }
    }
}

/// Call it before `decodebin` makes its elements.
pub(super) fn prepare(pipeline: &Object) {
    // SAFETY: the handler has that signal's type.
    unsafe { pipeline.connect(c"deep-element-added", adjust as _, std::ptr::null_mut(), None) };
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
