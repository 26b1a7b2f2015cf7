use planeflow::primitive::{Combine, Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::alike;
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
        let differences = alike(a, b)?.into_iter().map(|pair| lowering.combine(Combine::AbsDiff, pair));
        Ok(Picture::new(a.spec.clone(), differences.collect::<Result<_, _>>()?))
    }
}
