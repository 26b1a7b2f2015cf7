use planeflow::primitive::{Border, Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::kernel::Kernel;
use super::{filtered, window};
use crate::keys;
use crate::ops::white;

/// The mean of a window, of any picture but a mosaic. On unsigned samples it is rounded exactly.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct BoxBlur {
    /// The window's side, or its width and height: odd, and at most 127.
    #[serde(deserialize_with = "keys::pair")]
    #[schemars(with = "keys::Pair<u32>")]
    pub size: [u32; 2],
    /// What lies outside the picture. By default its mirror image, without repeating the edge pixel.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::mirror")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
}

impl BoxBlur {
    /// The mean over `[width, height]`.
    pub fn new(size: [u32; 2], border: Border) -> Self {
        Self { size, border }
    }
}

impl Operation for BoxBlur {
    fn name(&self) -> &'static str {
        "box"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (input, window) = (&inputs[0], window(self.size, 127)?);
        if white(input.spec.format).is_some() {
            return filtered(input, |channels| lowering.mean(channels, window, self.border));
        }
        let [across, down] = window.map(|side| vec![1.0 / side as f64; side]);
        Kernel::Separable { across, down }.apply(lowering, input, self.border, input.spec.format)
    }
}
