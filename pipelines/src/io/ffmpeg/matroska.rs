//! The least Matroska that takes I420 frames to FFmpeg with their times, which Y4M cannot.

use std::time::Duration;

use planeflow::Size;

/// Every length is in eight bytes.
fn start(id: u32, length: usize) -> Vec<u8> {
    [&id.to_be_bytes()[id.leading_zeros() as usize / 8..], &(1 << 56 | length as u64).to_be_bytes()].concat()
}

fn element(id: u32, body: &[u8]) -> Vec<u8> {
    [&start(id, body.len()), body].concat()
}

fn number(id: u32, value: u64) -> Vec<u8> {
    element(id, &value.to_be_bytes())
}

/// Times are in microseconds.
pub(super) fn header(size: Size, period: Duration) -> Vec<u8> {
    const UNKNOWN_LENGTH: usize = (1 << 56) - 1;
    let pixel_width = number(0xB0, size.width.into());
    let pixel_height = number(0xBA, size.height.into());
    let color_space = element(0x2E_B524, b"I420");
    let video = element(0xE0, &[pixel_width, pixel_height, color_space].concat());
    let track_number = number(0xD7, 1);
    let track_type = number(0x83, 1);
    let codec = element(0x86, b"V_UNCOMPRESSED");
    let default_duration = number(0x23_E383, period.as_nanos() as u64);
    let track = element(0xAE, &[track_number, track_type, codec, default_duration, video].concat());
    let ebml = element(0x1A45_DFA3, &element(0x4282, b"matroska"));
    let segment = start(0x1853_8067, UNKNOWN_LENGTH);
    let info = element(0x1549_A966, &number(0x2A_D7B1, 1000));
    [ebml, segment, info, element(0x1654_AE6B, &track)].concat()
}

/// What comes before a frame's `bytes`: a cluster with one block.
pub(super) fn frame_start(time: Duration, bytes: usize) -> Vec<u8> {
    const KEY_FRAME_OF_TRACK_1: [u8; 4] = [0x81, 0, 0, 0x80];
    let timestamp = number(0xE7, ((time.as_nanos() + 500) / 1000) as u64);
    let block = [timestamp, start(0xA3, KEY_FRAME_OF_TRACK_1.len() + bytes), KEY_FRAME_OF_TRACK_1.into()].concat();
    [start(0x1F43_B675, block.len() + bytes), block].concat()
}
