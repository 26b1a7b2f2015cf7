use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::moves::{checked, picked, reordered, sides, whole_chroma};
use crate::keys;

/// Cuts a rectangle out of any picture. A mosaic's order follows the corner. In YUV the corner must be even wherever
/// chroma is shared.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Crop {
    /// The first column and row. By default `[0, 0]`.
    #[serde(default)]
    pub corner: [u32; 2],
    /// The rectangle's width and height.
    #[serde(deserialize_with = "keys::size")]
    #[schemars(with = "[u32; 2]")]
    pub size: Size,
}

impl Crop {
    /// Keeps `size` pixels from `corner` on.
    pub fn new(corner: [u32; 2], size: Size) -> Self {
        Self { corner, size }
    }

    fn check(&self, input: Size) -> Result<(), StageError> {
        let Self { corner: [x, y], size } = *self;
        let (help, key) = match input.width.checked_sub(size.width).zip(input.height.checked_sub(size.height)) {
            Some((right, down)) if x <= right && y <= down => return Ok(()),
            Some((right, down)) => (format!("for that size, keep `corner` from [0, 0] to [{right}, {down}]"), "corner"),
            None => (format!("keep `size` from [1, 1] to {:?}", sides(input)), "size"),
        };
        Err(StageError::new(format!("{size} at ({x}, {y}) is not inside the picture of {input}"), help).at(key))
    }
}

impl Operation for Crop {
    fn name(&self) -> &'static str {
        "crop"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (spec, size, corner) = (&inputs[0].spec, checked(self.size)?, self.corner);
        self.check(spec.size)?;
        for (axis, what) in ["the first column", "the first row"].into_iter().enumerate() {
            whole_chroma(spec.format, axis, corner[axis], what).map_err(|error| error.at("corner"))?;
        }
        let picks = [0, 1].map(|axis| (corner[axis]..corner[axis] + sides(size)[axis]).collect());
        let format = reordered(spec.format, |order| order.seen_from(corner[0], corner[1]));
        let spec = spec.moved(size, [1.0; 2], corner.map(|at| -f64::from(at))).with_format(format);
        Ok(Picture::new(spec, picked(&inputs[0], &picks, lowering)?))
    }
}
