use planeflow::primitive::{Border, Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Gaussian, only_integers, within};
use crate::keys;

fn one() -> f64 {
    1.0
}

/// An unsharp mask: adds to an integer picture what a `gaussian` takes from it. Alpha and chroma are left alone.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Sharpen {
    /// How many times the difference is added, from 0 to 15. By default 1.
    #[serde(default = "one")]
    pub amount: f64,
    /// The blur's sigma, in pixels. By default 1.
    #[serde(default = "one")]
    pub sigma: f64,
    /// What lies outside the picture. By default its mirror image, without repeating the edge pixel.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::mirror")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
}

impl Sharpen {
    /// Adds `amount` times the detail that is finer than `sigma`.
    pub fn new(amount: f64, sigma: f64, border: Border) -> Self {
        Self { amount, sigma, border }
    }
}

impl Operation for Sharpen {
    fn name(&self) -> &'static str {
        "sharpen"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (mut picture, amount) = (inputs[0].clone(), within("amount", self.amount, 0.0..=15.0)?);
        only_integers(&picture)?;
        let blurred = Gaussian::with_sigma(self.sigma, self.border).lower(inputs, lowering)?.channels;
        let (format, weights) = (picture.spec.format, [vec![1.0 + amount, -amount]]);
        for (channel, blurred) in picture.channels.iter_mut().zip(blurred).take(if format.is_yuv() { 1 } else { 3 }) {
            *channel = lowering.matrix(&[*channel, blurred], &weights, &[0.0], format.element())?[0];
        }
        Ok(picture)
    }
}
