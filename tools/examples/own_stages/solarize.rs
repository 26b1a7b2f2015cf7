//! A stage of primitives. It fuses with its neighbours, and runs on every engine with the same bytes.

use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Element;
use schemars::JsonSchema;
use serde::Deserialize;

/// Inverts the bright pixels of `gray8`.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Solarize {
    /// The brightest value that stays.
    above: u8,
}

impl Operation for Solarize {
    fn name(&self) -> &'static str {
        "solarize"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        crate::require_gray8(&inputs[0])?;
        let channels = lowering.formula(Element::U8, |pixel| {
            let value = pixel.read(inputs[0].channels[0]);
            vec![value.gt(i32::from(self.above)).select(255 - value, value)]
        })?;
        Ok(Picture::new(inputs[0].spec.clone(), channels))
    }
}
