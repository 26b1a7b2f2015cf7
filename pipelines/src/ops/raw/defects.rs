use planeflow::primitive::{Border, Formula, Lowering, Operation, Picture, StageError, Value};
use planeflow::surface::Element;
use planeflow::{FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::mosaic_of;
use crate::ops::computed;

/// Each costs a comparison at every pixel.
const MOST_KNOWN_IN_ROW: usize = 32;
/// From a photosite to its nearest of the same colour: across, down, and the two diagonals.
const DIRECTIONS: [[i32; 2]; 4] = [[2, 0], [0, 2], [2, 2], [2, -2]];

/// Mends a mosaic's hot and dead photosites. Each becomes the mean of the two opposite neighbours of its colour that
/// differ least, so that it follows an edge. Two that are such neighbours hide each other, unless they are in `pixels`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Defects {
    /// A photosite is defective if it is above or below all 8 neighbours of its colour by more than this, plus twice as
    /// much as the adjacent photosites stand out the same way, as they do in real detail. In the input's depth; by default
    /// a sixteenth of white. White turns the search off.
    pub threshold: Option<u16>,
    /// The x and y of photosites that are always replaced, with at most 32 in a row.
    pub pixels: Vec<[u32; 2]>,
}

impl Defects {
    /// For each row, the column of its first known defect, then likewise of its second, and so on. None is -1.
    fn known_columns(&self, size: Size) -> Result<Vec<Vec<i32>>, StageError> {
        let mut slots: Vec<Vec<i32>> = Vec::new();
        for &[x, y] in &self.pixels {
            if x >= size.width || y >= size.height {
                let help = format!("keep x at most {}, and y at most {}", size.width - 1, size.height - 1);
                return Err(StageError::new(format!("the pixel [{x}, {y}] is outside the picture of {size}"), help));
            }
            let slot = slots.iter().take_while(|slot| ![-1, x as i32].contains(&slot[y as usize])).count();
            if slot == MOST_KNOWN_IN_ROW {
                let help = format!("list at most {MOST_KNOWN_IN_ROW} in a row");
                return Err(StageError::new(format!("row {y} has too many known defects"), help));
            }
            slots.resize(slots.len().max(slot + 1), vec![-1; size.height as usize]);
            slots[slot][y as usize] = x as i32;
        }
        Ok(slots)
    }
}

/// Whether the mirrored neighbour at `offset` is the pixel itself, as it is one step from an edge.
fn is_own_image<'f>(pixel: &'f Formula, spec: &FrameSpec, [dx, dy]: [i32; 2]) -> Value<'f> {
    let line = |step: i32, length: u32, [there, elsewhere]: [i32; 2]| {
        let turning = if step < 0 { 1 } else { length as i32 - 2 };
        (0..length as i32).map(|at| if step == 0 || at == turning { there } else { elsewhere }).collect::<Vec<_>>()
    };
    // A comparison as wide as the samples and the choice between them are one instruction.
    let mark = if spec.format.element() == Element::U8 { 1 } else { 256 };
    pixel.per_column(&line(dx, spec.size.width, [0, mark])).lt(pixel.per_row(&line(dy, spec.size.height, [mark, 0])))
}

/// The lesser and the greater of the samples at `step` and opposite.
fn ordered<'f>(sample: impl Fn([i32; 2]) -> Value<'f>, [dx, dy]: [i32; 2]) -> (Value<'f>, Value<'f>) {
    let (a, b) = (sample([dx, dy]), sample([-dx, -dy]));
    (a.min(b), a.max(b))
}

/// How far `a` is above `b`. It is never negative, so it fits the samples' own lanes.
fn above<'f>(a: Value<'f>, b: Value<'f>) -> Value<'f> {
    (a - b).max(0)
}

impl Operation for Defects {
    fn name(&self) -> &'static str {
        "defects"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        let mosaic = mosaic_of(spec)?;
        let (white, threshold) = (mosaic.white(), self.threshold.unwrap_or(mosaic.white() / 16));
        if threshold > white {
            let message = format!("a threshold of {threshold} does not fit {}", spec.format);
            return Err(StageError::new(message, format!("give 0 to {white}")).at("threshold"));
        }
        let known = self.known_columns(spec.size).map_err(|error| error.at("pixels"))?;
        let mended = lowering.formula(spec.format.element(), |pixel| {
            let read = |offset| pixel.neighbour(channels[0], offset, Border::Mirror);
            let own = read([0, 0]);
            let neighbour =
                |[dx, dy]: [i32; 2]| is_own_image(pixel, spec, [dx, dy]).select(read([-dx, -dy]), read([dx, dy]));
            let [first, rest @ ..] = DIRECTIONS.map(|step| ordered(neighbour, step));
            let ((mut least, mut most), mut spread, mut upper) = (first, above(first.1, first.0), first.1);
            for (low, high) in rest {
                (least, most) = (least.min(low), most.max(high));
                (spread, upper) = (spread.min(above(high, low)), above(high, low).lt(spread).select(high, upper));
            }
            // How far the adjacent photosites stand out from those of their colour beyond them.
            let [across, down] = [[1, 0], [0, 1]].map(|[dx, dy]| {
                let (near, far) = (ordered(read, [dx, dy]), ordered(read, [3 * dx, 3 * dy]));
                (above(near.1, far.1), above(far.0, near.0))
            });
            let unexplained = |excess, adjacent| above(above(excess, adjacent), adjacent);
            let hot = unexplained(above(own, most), across.0.max(down.0));
            let dead = unexplained(above(least, own), across.1.max(down.1));
            let stands_out = hot.max(dead).gt(i32::from(threshold));
            let is_defect =
                known.iter().fold(stands_out, |found, columns| found | pixel.x().eq(pixel.per_row(columns)));
            vec![is_defect.select(above(upper, spread >> 1), own)]
        })?;
        Ok(Picture::new(spec.with_format(computed(spec.format)), mended))
    }
}
