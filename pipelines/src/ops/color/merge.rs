use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use super::gray_of;
use crate::keys;

/// Joins grey pictures as the channels of one, with their samples unchanged. `inputs` are in the order R, G, B, A or
/// Y, U, V whatever the order in memory, and chroma has its smaller size already.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Merge {
    /// An RGB or YUV format, which says how many inputs there are. By default `rgb8`, or `rgb16` for 16-bit inputs.
    #[serde(deserialize_with = "keys::some_parsed")]
    #[schemars(with = "Option<String>")]
    pub format: Option<Format>,
}

impl Operation for Merge {
    fn name(&self) -> &'static str {
        "merge"
    }

    fn inputs(&self) -> usize {
        self.format.filter(|format| format.is_rgb()).map_or(3, |format| format.components().count())
    }

    fn lower(&self, inputs: &[Picture], _: &mut Lowering) -> Result<Picture, StageError> {
        let first = &inputs[0].spec;
        let is_deep = first.format.element() == Element::U16;
        let format = self.format.unwrap_or(if is_deep { Format::Rgb16 } else { Format::Rgb8 });
        if !format.is_rgb() && !format.is_yuv() {
            let message = format!("channels cannot be merged into {format}");
            return Err(StageError::new(message, "give an RGB or a YUV format").at("format"));
        }
        for (number, (Picture { spec, .. }, component)) in (1..).zip(inputs.iter().zip(format.components())) {
            let (gray, size) = (gray_of(format.element()), component.size(first.size));
            if (spec.format, spec.size) != (gray, size) {
                let message =
                    format!("input {number} is {} {}, but {format} needs {gray} {size}", spec.format, spec.size);
                return Err(StageError::new(message, "`split`, `convert` or `resize` it to match").at("inputs"));
            }
        }
        Ok(Picture::new(first.with_format(format), inputs.iter().map(|input| input.channels[0]).collect()))
    }
}
