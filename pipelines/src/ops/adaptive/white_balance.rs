use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::feedback::{Feedback, SPEED};
use crate::ops::wrong_format;

/// Lifts the weaker colours of a linear mosaic or RGB until the mean is grey. Put it after `levels`. A frame gets the
/// gains that the frames before it measured, and the first frame its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct WhiteBalance {
    /// The share of the way to the measured gains that each frame goes: above 0, up to 1. 0.25 by default.
    pub speed: f64,
    /// From 1 to 256. 8 by default.
    pub max_gain: f64,
}

impl Default for WhiteBalance {
    fn default() -> Self {
        Self { speed: SPEED, max_gain: 8.0 }
    }
}

impl Operation for WhiteBalance {
    fn name(&self) -> &'static str {
        "white-balance"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        if inputs[0].spec.format.is_gray() {
            return Err(wrong_format(&inputs[0], "a mosaic or RGB", Format::Rgb8));
        }
        // No gain is under 1, so that clipped highlights stay white.
        let feedback = Feedback { speed: self.speed, max_gain: self.max_gain };
        feedback.apply(&inputs[0], lowering, |[red, green, blue], own| red.max(green).max(blue) / own)
    }
}
