use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{full_channels, mask_for};

/// Keeps the pixels of a grey or RGB picture where a second input, in `gray8`, is not 0, and makes the others 0.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Mask {}

impl Operation for Mask {
    fn name(&self) -> &'static str {
        "mask"
    }

    fn inputs(&self) -> usize {
        2
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (spec, channels, mask) = (&inputs[0].spec, full_channels(&inputs[0])?, mask_for(&inputs[0], &inputs[1])?);
        let mut results = Vec::new();
        for &channel in channels {
            let element = spec.format.element();
            results.extend(lowering.formula(element, |pixel| vec![pixel.read(mask).select(pixel.read(channel), 0)])?);
        }
        Ok(Picture::new(spec.clone(), results))
    }
}
