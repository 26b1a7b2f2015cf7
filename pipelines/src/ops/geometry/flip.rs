use planeflow::FrameSpec;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::moves::{picked, reordered, sides, whole_chroma};

/// Which way a picture is mirrored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FlipDirection {
    /// Left and right change places.
    Horizontal,
    /// Top and bottom change places.
    Vertical,
    /// Both, which is half a turn.
    Both,
}

impl FlipDirection {
    /// Whether columns, and rows, are reversed.
    fn reverses(self) -> [bool; 2] {
        [self != Self::Vertical, self != Self::Horizontal]
    }

    /// The spec of a picture that is flipped so, if its chroma allows that.
    pub(super) fn applied_to(self, spec: &FrameSpec) -> Result<FrameSpec, StageError> {
        let shift = [0, 1].map(|axis| if self.reverses()[axis] { sides(spec.size)[axis] } else { 0 });
        for (axis, what) in ["the input's width", "the input's height"].into_iter().enumerate() {
            whole_chroma(spec.format, axis, shift[axis], what).map_err(|error| error.at("op"))?;
        }
        let [x, y] = shift.map(|length| length.saturating_sub(1));
        let scale = self.reverses().map(|is_reversed| if is_reversed { -1.0 } else { 1.0 });
        let format = reordered(spec.format, |order| order.seen_from(x, y));
        Ok(spec.moved(spec.size, scale, shift.map(f64::from)).with_format(format))
    }
}

/// Mirrors any picture. A mosaic's order follows. In YUV, a side that is reversed must be even if chroma is shared
/// along it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Flip {
    /// Horizontal exchanges left and right.
    pub direction: FlipDirection,
}

impl Flip {
    /// Mirrors in `direction`.
    pub fn new(direction: FlipDirection) -> Self {
        Self { direction }
    }
}

impl Operation for Flip {
    fn name(&self) -> &'static str {
        "flip"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let spec = self.direction.applied_to(&inputs[0].spec)?;
        let picks = [0, 1].map(|axis| {
            let all = 0..sides(spec.size)[axis];
            if self.direction.reverses()[axis] { all.rev().collect() } else { all.collect() }
        });
        Ok(Picture::new(spec, picked(&inputs[0], &picks, lowering)?))
    }
}
