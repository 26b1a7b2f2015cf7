//! Three AprilTags on a grey wall: one upright, one turned, and one that leans back.

use planeflow::Size;

use crate::ops::{Codes, TagFamily};

/// A tag's middle as shares of the picture's sides, and what takes an offset from there, in the picture's shorter side,
/// to the tag's cells and their depth.
type Placement = ([f64; 2], [[f64; 2]; 3]);

/// By id.
const TAGS: [Placement; 3] = [
    ([0.2, 0.5], [[32.0, 0.0], [0.0, 32.0], [0.0, 0.0]]),
    ([0.5, 0.3], [[36.0, 20.0], [-20.0, 36.0], [0.0, 0.0]]),
    ([0.75, 0.65], [[30.0, 0.0], [0.0, 40.0], [0.0, 1.0]]),
];
const WALL: u32 = 140;
/// Where a pixel is sampled on each axis, which smooths the edges.
const SAMPLES: [f64; 3] = [1.0 / 6.0, 0.5, 5.0 / 6.0];

/// Gives the colour at a pixel of a picture of some size.
pub(super) fn scene() -> impl Fn(u32, u32, Size) -> [u8; 3] {
    let Codes { side, turned } = Codes::of(TagFamily::Tag36h11);
    let level = move |point: [f64; 2], sides: [f64; 2]| {
        let of_tag = |((middle, matrix), turns): (&Placement, &[u64; 4])| {
            let [x, y] = [0, 1].map(|axis| (point[axis] - middle[axis] * sides[axis]) / sides[0].min(sides[1]));
            let [across, down, depth] = matrix.map(|row| row[0] * x + row[1] * y);
            let cells = [across, down].map(|cells| cells / (1.0 + depth));
            // The bits have a black ring around them, and that a white one.
            let ring = cells[0].abs().max(cells[1].abs()) - side as f64 / 2.0;
            let [column, row] = cells.map(|cells| ((cells + side as f64 / 2.0) as usize).min(side - 1));
            let is_white =
                || if ring < 0.0 { turns[0] >> (side * side - 1 - row * side - column) & 1 == 1 } else { ring >= 1.0 };
            (ring < 2.0).then(|| if is_white() { 235 } else { 20 })
        };
        TAGS.iter().zip(&turned).find_map(of_tag).unwrap_or(WALL)
    };
    move |x, y, size| {
        let points =
            SAMPLES.into_iter().flat_map(|down| SAMPLES.map(|across| [f64::from(x) + across, f64::from(y) + down]));
        [(points.map(|point| level(point, [size.width, size.height].map(f64::from))).sum::<u32>() / 9) as u8; 3]
    }
}
