//! The `orb` stage: a pyramid in one picture, its corners, the strongest of those, and their descriptors.

mod atlas;
mod describe;
mod pattern;
mod peaks;
mod select;

use planeflow::payload::{Column, List};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::corners::brightness;
use crate::ops::within;
use atlas::{Atlas, MOST_LEVELS};

pub(super) const DESCRIPTOR_BYTES: usize = 32;
pub(super) const DESCRIPTOR: (&str, Column) = ("descriptor", Column::Bytes { count: DESCRIPTOR_BYTES });
/// One level's points must fit a surface's row.
const MOST_POINTS: usize = 8000;

/// Lists points of `gray8` or YUV that can be known again from another side or distance: their `x`, `y`, `score`, `angle`
/// in degrees, `level` and `descriptor`. A descriptor is 32 bytes, with the bits of OpenCV's ORB.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[serde(default)]
#[non_exhaustive]
pub struct Orb {
    /// The most points, from 1 to 8000. Each level gives its strongest, by their FAST scores. 1000 by default.
    pub points: usize,
    /// The most levels of the pyramid, from 1 to 8. Each is 1.2 times smaller than the last. 8 by default.
    pub levels: u32,
    /// A point's least FAST score, in grey levels. 20 by default.
    pub threshold: f64,
}

impl Default for Orb {
    fn default() -> Self {
        Self { points: 1000, levels: MOST_LEVELS as u32, threshold: 20.0 }
    }
}

impl Operation for Orb {
    fn name(&self) -> &'static str {
        "orb"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let points = within("points", self.points, 1..=MOST_POINTS)?;
        let threshold = within("threshold", self.threshold, 1.0..=254.0)?.ceil() as u8;
        let picture = brightness(&inputs[0])?;
        let atlas = Atlas::new(picture.spec.size, within("levels", self.levels as usize, 1..=MOST_LEVELS)?, points)?;
        let floats = ["x", "y", "score", "angle"].map(|name| (name, Column::F32));
        let list = List::new("features", [&floats[..], &[("level", Column::Whole), DESCRIPTOR]].concat(), points)?;

        let levels = lowering.routine(atlas.routine(), &[&picture], atlas.spec())?;
        let corners = lowering.routine(peaks::routine(&atlas, threshold), &[&levels], atlas.grid.spec())?;
        let chosen = lowering.routine(select::routine(&atlas), &[&corners], select::spec(&atlas))?;
        lowering.routine(describe::routine(&atlas, &list), &[&levels, &chosen], list.spec(&inputs[0].spec))
    }
}
