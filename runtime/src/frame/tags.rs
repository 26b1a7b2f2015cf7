//! What a file says about showing its pictures, beyond their samples.

use serde::{Deserialize, Serialize};

/// The order in time of a picture's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scan {
    /// All were taken together.
    #[default]
    Progressive,
    /// The even rows were taken first.
    TopFirst,
    /// The odd rows were taken first.
    BottomFirst,
}

/// What the samples of a picture stand for, if not for light.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Meaning {
    /// Metres as `f32`, or millimetres as `gray16`.
    Depth,
    /// A point for each pixel: x, y and z in metres, and perhaps a colour as the number `0xRRGGBB`.
    Points,
    /// Likewise, but only one pixel of each voxel has a point.
    Voxels,
    /// A row for each channel: its minimum, maximum, mean and standard deviation.
    Statistics,
}

/// What a raw file says of its colours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[non_exhaustive]
pub struct RawColors {
    /// For red, green and blue: they make grey of what was grey when it was shot.
    pub gains: [f32; 3],
    /// From the balanced colours to linear sRGB.
    pub matrix: [[f32; 3]; 3],
}

/// Tags that follow a picture from its source to a video sink.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Tags {
    /// A pixel's width over its height, unless pixels are square.
    pub pixel_aspect: Option<f64>,
    /// Interlacing. It is lost when rows are mixed.
    pub scan: Scan,
    /// The colour primaries, by their number in ITU-T H.273.
    pub primaries: Option<u8>,
    /// The transfer curve, likewise.
    pub transfer: Option<u8>,
    /// The samples of black and of white, in grey or RGB that does not span its format's range.
    pub levels: Option<[u16; 2]>,
    /// It is lost when the format changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub meaning: Option<Meaning>,
    /// A DNG's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<RawColors>,
}

impl Tags {
    /// After the picture is scaled by `scale` and moved down by `rows`.
    pub(super) fn moved(self, scale: [f64; 2], rows: f64) -> Self {
        let keeps_rows = scale[1].abs() == 1.0 && rows.fract() == 0.0;
        // Mirrored, row 0 becomes row `rows - 1`.
        let swaps_fields = (rows % 2.0 != 0.0) != (scale[1] < 0.0);
        let scan = match self.scan {
            _ if !keeps_rows => Scan::Progressive,
            Scan::TopFirst if swaps_fields => Scan::BottomFirst,
            Scan::BottomFirst if swaps_fields => Scan::TopFirst,
            scan => scan,
        };
        let pixel_aspect = self.pixel_aspect.map(|aspect| aspect * (scale[1] / scale[0]).abs());
        Self { pixel_aspect, scan, ..self }
    }
}
