use planeflow::primitive::{Formula, Lowering, Operation, Picture, StageError, Value};
use schemars::JsonSchema;
use serde::Deserialize;

use super::feedback::{Feedback, SPEED};
use super::meter;

/// Brightens a linear mosaic, RGB or grey up to a mean brightness. It is a digital gain, and never darkens, which would
/// turn clipped highlights grey. A frame gets the gain that the frames before it measured, and the first frame its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Exposure {
    /// The mean luma to reach, as a share of white: above 0, up to 1. By default 0.18, which is middle grey.
    #[schemars(extend("live" = true))]
    pub target: f64,
    /// As for `white-balance`.
    #[schemars(extend("live" = true))]
    pub speed: f64,
    /// From 1 to 256. 16 by default.
    #[schemars(extend("live" = true))]
    pub max_gain: f64,
    /// Sets the exposure and the gain of the V4L2 camera that the frames come from, and leaves their samples as they are. `max_gain` then limits the sensor's gain.
    pub sensor: bool,
}

impl Default for Exposure {
    fn default() -> Self {
        Self { target: 0.18, speed: SPEED, max_gain: 16.0, sensor: false }
    }
}

impl Operation for Exposure {
    fn name(&self) -> &'static str {
        "exposure"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        if !(self.target > 0.0 && self.target <= 1.0) {
            let message = format!("`target` cannot be {}", self.target);
            return Err(StageError::new(message, "use a share of white: more than 0, up to 1").at("target"));
        }
        let shares = inputs[0].spec.color.luma_weights().map(|share| share as f32);
        let feedback = Feedback { speed: self.speed, max_gain: self.max_gain };
        let wanted = ratio_to(self.target as f32, shares);
        if !self.sensor {
            return feedback.apply([&inputs[0]; 2], lowering, wanted);
        }
        let ratio = feedback.measure(&inputs[0], lowering, wanted)?;
        meter::report(&ratio, self.speed, self.max_gain, lowering).map(|()| inputs[0].clone())
    }
}

/// How many times brighter a picture of these means should be.
fn ratio_to(target: f32, shares: [f32; 3]) -> impl for<'f> Fn(&'f Formula, [Value<'f>; 3], Value<'f>) -> Value<'f> {
    move |f, [red, green, blue], _| {
        let luma = red * shares[0] + green * shares[1] + blue * shares[2];
        f.parameter(target, 0.0..=1.0) / luma
    }
}
