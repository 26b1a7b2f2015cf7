use planeflow::primitive::{Combine, Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::{not_mosaic, white, wrong_format};

/// The absolute difference of two unsigned pictures of one format and size, channel by channel.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AbsDiff {}

impl Operation for AbsDiff {
    fn name(&self) -> &'static str {
        "absdiff"
    }

    fn inputs(&self) -> usize {
        2
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (a, b) = (&inputs[0], &inputs[1]);
        not_mosaic(a)?;
        white(a.spec.format).ok_or_else(|| wrong_format(a, "unsigned pictures", Format::Gray16))?;
        if (a.spec.format, a.spec.size) != (b.spec.format, b.spec.size) {
            let message =
                format!("its inputs differ: {} {} and {} {}", a.spec.format, a.spec.size, b.spec.format, b.spec.size);
            return Err(StageError::new(message, "`convert` or `resize` one to match the other").at("inputs"));
        }
        let differences = a.channels.iter().zip(&b.channels).map(|(&a, &b)| lowering.combine(Combine::AbsDiff, [a, b]));
        Ok(Picture::new(a.spec.clone(), differences.collect::<Result<_, _>>()?))
    }
}
