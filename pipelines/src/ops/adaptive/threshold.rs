use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::wrong_format;

/// Makes each sample of grey, or of RGB without alpha, 255 if it is above a level and 0 if not, in 8 bits.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Threshold {
    /// The level, in the input's own values. A sample equal to it gives 0.
    #[schemars(extend("live" = true))]
    pub above: f64,
}

impl Threshold {
    /// Marks the samples above `above`.
    pub fn new(above: f64) -> Self {
        Self { above }
    }
}

impl Operation for Threshold {
    fn name(&self) -> &'static str {
        "threshold"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        let format = match spec.format {
            format if format.is_gray() => Format::Gray8,
            Format::Rgb8 | Format::Rgb16 => Format::Rgb8,
            Format::Bgr8 => Format::Bgr8,
            _ => return Err(wrong_format(&inputs[0], "grey, or RGB without alpha", Format::Gray8)),
        };
        if self.above.is_nan() {
            return Err(StageError::new("`above` is not a number", "give a level").at("above"));
        }
        let masks = channels.iter().map(|&channel| lowering.threshold(channel, self.above));
        Ok(Picture::new(spec.with_format(format), masks.collect::<Result<_, _>>()?))
    }
}
