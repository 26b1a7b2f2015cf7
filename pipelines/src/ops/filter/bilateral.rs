use planeflow::primitive::{Border, Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{filtered, only_unsigned, window, within};
use crate::keys;

/// Smooths an unsigned picture but not its edges: a neighbour weighs less the more it differs from the pixel. As in
/// OpenCV, the window is a disc, and a colour difference is the total of the channels'. Alpha is left alone, and luma
/// and chroma are filtered apart.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Bilateral {
    /// The disc's diameter: odd, and at most 31. By default 1.5 times `sigma_space` each way.
    pub size: Option<u32>,
    /// The sigma of the difference, in the picture's own levels.
    pub sigma_color: f64,
    /// The sigma of the distance, in pixels.
    pub sigma_space: f64,
    /// What lies outside the picture. By default its mirror image, without repeating the edge pixel.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::mirror")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
}

impl Bilateral {
    /// A filter over a disc of diameter `size`.
    pub fn new(size: u32, sigma_color: f64, sigma_space: f64, border: Border) -> Self {
        Self { size: Some(size), sigma_color, sigma_space, border }
    }
}

impl Operation for Bilateral {
    fn name(&self) -> &'static str {
        "bilateral"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        only_unsigned(&inputs[0])?;
        let space = within("sigma_space", self.sigma_space, 0.001..=if self.size.is_some() { 1e6 } else { 10.0 })?;
        let sigmas = [space, within("sigma_color", self.sigma_color, 0.001..=1e6)?];
        let [side, _] = window([self.size.unwrap_or(2 * (1.5 * space).round_ties_even() as u32 + 1); 2], 31)?;
        filtered(&inputs[0], |channels| {
            let (colors, alpha) = channels.split_at(channels.len().min(3));
            Ok([&lowering.bilateral(colors, (side / 2).max(1), sigmas, self.border)?, alpha].concat())
        })
    }
}
