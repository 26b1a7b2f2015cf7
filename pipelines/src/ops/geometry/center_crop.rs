use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::moves::{checked, chroma_cell, sides};
use crate::keys;
use crate::ops::{Crop, Resize, ResizeMethod};

/// Scales any picture but a mosaic, keeping its shape, and cuts out the middle, as torchvision's `Resize` and
/// `CenterCrop` do for a classifier.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CenterCrop {
    /// The width and height to cut out.
    #[serde(deserialize_with = "keys::size")]
    #[schemars(with = "[u32; 2]")]
    pub size: Size,
    /// What the picture's shorter side is scaled to. By default the least that covers `size`.
    pub shorter: Option<u32>,
    /// As for `resize`.
    #[serde(default)]
    pub method: ResizeMethod,
}

impl CenterCrop {
    /// Scales the picture to just cover `size`, and cuts off the rest.
    pub fn new(size: Size) -> Self {
        Self { size, shorter: None, method: ResizeMethod::Linear }
    }
}

impl Operation for CenterCrop {
    fn name(&self) -> &'static str {
        "center-crop"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (spec, size) = (&inputs[0].spec, checked(self.size)?);
        let [from, wanted] = [spec.size, size].map(|size| sides(size).map(u64::from));
        let short = from[0].min(from[1]);
        let least = (wanted[0] * short).div_ceil(from[0]).max((wanted[1] * short).div_ceil(from[1]));
        let shorter = self.shorter.map_or(least, u64::from);
        if shorter < least {
            let message = format!("with a shorter side of {shorter}, a picture of {} does not cover {size}", spec.size);
            return Err(StageError::new(message, format!("use at least {least}")).at("shorter"));
        }
        let scaled = from.map(|side| u32::try_from(side * shorter / short).unwrap_or(u32::MAX));
        let resized = Resize { size: scaled.into(), method: self.method }.lower(inputs, lowering)?;
        let step = chroma_cell(spec.format);
        let margin = |axis: usize| (f64::from(scaled[axis] - sides(size)[axis]) / 2.0).round_ties_even() as u32;
        Crop::new([0, 1].map(|axis| margin(axis) / step[axis] * step[axis]), size).lower(&[resized], lowering)
    }
}
