use planeflow::MAX_SIDE;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::border::{fill_values, mirrored, no_fill};
use super::moves::{on_canvas, picked, reordered, sides, whole_chroma};
use crate::keys;

/// What padding is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PadBorder {
    /// One colour.
    #[default]
    #[serde(alias = "zero")]
    Constant,
    /// The nearest pixel; in a mosaic, the nearest of the same phase.
    Replicate,
    /// The picture, mirrored without repeating its edge pixel.
    Mirror,
}

/// Adds columns and rows around any picture. A mosaic's order follows. In YUV, `left` and `top` must be even wherever
/// chroma is shared.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Pad {
    /// Columns to add before the first. None by default.
    #[serde(default)]
    pub left: u32,
    /// Rows to add above.
    #[serde(default)]
    pub top: u32,
    /// Columns to add after the last.
    #[serde(default)]
    pub right: u32,
    /// Rows to add below.
    #[serde(default)]
    pub bottom: u32,
    /// Constant by default. Mirror is OpenCV's `BORDER_REFLECT_101`. A mosaic replicates its outer 2x2 cells.
    #[serde(default)]
    pub border: PadBorder,
    /// A constant border's grey, or its red, green and blue, in the picture's own depth. Black by default, and opaque.
    #[serde(default, deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    pub fill: Vec<f64>,
}

impl Pad {
    /// Adds black on the left, top, right and bottom.
    pub fn new([left, top, right, bottom]: [u32; 4]) -> Self {
        Self { left, top, right, bottom, ..Self::default() }
    }

    /// The padded length of an axis.
    fn length(&self, format: Format, axis: usize, length: u32) -> Result<u32, StageError> {
        let (before, after) = ([self.left, self.top][axis], [self.right, self.bottom][axis]);
        let [first, second, side] = [["left", "right", "width"], ["top", "bottom", "height"]][axis];
        if before.saturating_add(after) > MAX_SIDE - length {
            let help = format!("keep `{first}` and `{second}` together from 0 to {}", MAX_SIDE - length);
            let message = format!("the padded {side} would be over {MAX_SIDE} pixels");
            return Err(StageError::new(message, help).at(if before > after { first } else { second }));
        }
        whole_chroma(format, axis, before, &format!("`{first}`")).map_err(|error| error.at(first))?;
        if after > 0 && self.border == PadBorder::Constant {
            whole_chroma(format, axis, length, &format!("the input's {side}")).map_err(|error| error.at(second))?;
        }
        Ok(before + length + after)
    }

    /// The input that stands at `index`, which may lie outside an axis of `length`.
    fn source(&self, format: Format, index: i64, length: u32) -> u32 {
        let nearest = index.clamp(0, i64::from(length) - 1);
        match self.border {
            PadBorder::Mirror => mirrored(index, length),
            _ if matches!(format, Format::Bayer(_)) => mirrored(nearest + (index - nearest) % 2, length),
            _ => nearest as u32,
        }
    }
}

impl Operation for Pad {
    fn name(&self) -> &'static str {
        "pad"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (input, corner) = (&inputs[0], [self.left, self.top]);
        let (format, from) = (input.spec.format, sides(input.spec.size));
        let to = [self.length(format, 0, from[0])?, self.length(format, 1, from[1])?];
        let channels = if self.border == PadBorder::Constant {
            on_canvas(input, (to.into(), corner), &fill_values(&self.fill, &input.spec)?, lowering)?
        } else {
            no_fill(&self.fill)?;
            let source =
                |axis: usize, at: u32| self.source(format, i64::from(at) - i64::from(corner[axis]), from[axis]);
            picked(input, &[0, 1].map(|axis| (0..to[axis]).map(|at| source(axis, at)).collect()), lowering)?
        };
        let format = reordered(format, |order| order.seen_from(self.left, self.top));
        Ok(Picture::new(input.spec.moved(to.into(), [1.0; 2], corner.map(f64::from)).with_format(format), channels))
    }
}
