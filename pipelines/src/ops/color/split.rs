use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::gray_of;
use crate::ops::not_mosaic;

/// Gives one channel as a grey picture, with its samples unchanged. Chroma keeps its smaller size.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Split {
    /// From 0, in the order R, G, B, A or Y, U, V whatever the order in memory, so that it means the same for any camera.
    pub channel: usize,
}

impl Split {
    /// Takes channel number `channel`.
    pub fn new(channel: usize) -> Self {
        Self { channel }
    }
}

impl Operation for Split {
    fn name(&self) -> &'static str {
        "split"
    }

    fn lower(&self, inputs: &[Picture], _: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        not_mosaic(&inputs[0])?;
        let Some(component) = spec.format.components().nth(self.channel) else {
            let message = format!("{} has no channel {}", spec.format, self.channel);
            return Err(StageError::new(message, format!("give 0 to {}", channels.len() - 1)).at("channel"));
        };
        let gray = spec.with_format(gray_of(spec.format.element()));
        let spec = match component.shared_by {
            [1, 1] => gray,
            shared_by => gray.moved(component.size(spec.size), shared_by.map(|by| 1.0 / f64::from(by)), [0.0; 2]),
        };
        Ok(Picture::new(spec, vec![channels[self.channel]]))
    }
}
