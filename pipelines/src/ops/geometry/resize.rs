use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::ResizeMethod;
use super::moves::checked;
use crate::keys;
use crate::ops::{by_plane_size, not_mosaic};

/// Scales any picture but a mosaic to a new size, without keeping its shape.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Resize {
    /// The new width and height.
    #[serde(deserialize_with = "keys::size")]
    #[schemars(with = "[u32; 2]")]
    pub size: Size,
    /// Linear, the default, nearest, area and cubic are OpenCV's. Nearest-exact reads under each pixel's centre, where
    /// nearest reads under its corner. The antialiased ones are Pillow's `BILINEAR`, `BICUBIC` and `LANCZOS`.
    #[serde(default)]
    pub method: ResizeMethod,
}

impl Resize {
    /// A linear resize to `size`.
    pub fn new(size: Size) -> Self {
        Self { size, method: ResizeMethod::Linear }
    }
}

impl Operation for Resize {
    fn name(&self) -> &'static str {
        "resize"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (input, size) = (&inputs[0], checked(self.size)?);
        not_mosaic(input)?;
        let channels = by_plane_size(input, |channels, _, component| {
            let (from, to) = (component.size(input.spec.size), component.size(size));
            lowering.resample(
                channels,
                self.method.axis(from.width, to.width)?,
                self.method.axis(from.height, to.height)?,
            )
        })?;
        let (from, ratio) = (input.spec.size, |to: u32, from: u32| f64::from(to) / f64::from(from));
        Ok(Picture::new(
            input.spec.moved(size, [ratio(size.width, from.width), ratio(size.height, from.height)], [0.0; 2]),
            channels,
        ))
    }
}
