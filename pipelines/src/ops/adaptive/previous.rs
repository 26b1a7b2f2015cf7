use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

/// Gives the picture that its input had one frame earlier, and in the first frame that frame's own. With `absdiff`, it
/// finds what moved.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Previous {}

impl Operation for Previous {
    fn name(&self) -> &'static str {
        "previous"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let earlier = lowering.recall(&inputs[0])?;
        lowering.keep(&earlier, &inputs[0])?;
        Ok(earlier)
    }
}
