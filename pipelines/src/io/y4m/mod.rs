//! YUV4MPEG2 (Y4M), which FFmpeg reads and writes on a pipe.

mod read;
mod write;

use planeflow::{ColorMatrix, ColorRange, Scan};
pub(super) use read::open;
pub(super) use write::create;

pub(super) const MAGIC: &[u8] = b"YUV4MPEG2 ";
const FRAME_HEADER: &[u8] = b"FRAME\n";

/// The header's words for each.
const SCANS: [(&str, Scan); 3] = [("Ip", Scan::Progressive), ("It", Scan::TopFirst), ("Ib", Scan::BottomFirst)];
const RANGES: [(&str, ColorRange); 2] =
    [("XCOLORRANGE=FULL", ColorRange::Full), ("XCOLORRANGE=LIMITED", ColorRange::Limited)];
/// The format has no word for the matrix, so these are ours.
const MATRICES: [(&str, ColorMatrix); 3] = [
    ("XCOLORMATRIX=BT601", ColorMatrix::Bt601),
    ("XCOLORMATRIX=BT709", ColorMatrix::Bt709),
    ("XCOLORMATRIX=BT2020", ColorMatrix::Bt2020),
];
