use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::border::fill_values;
use super::moves::{checked, chroma_cell, on_canvas};
use crate::keys;
use crate::ops::{Resize, ResizeMethod};

/// Where a picture lies on its canvas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Align {
    /// In the middle, with an odd pixel of padding going right or below.
    #[default]
    Center,
    /// With all the padding right and below.
    TopLeft,
}

/// Scales any picture but a mosaic to fit a canvas, keeping its shape, and fills the rest.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Letterbox {
    /// The canvas's width and height.
    #[serde(deserialize_with = "keys::size")]
    #[schemars(with = "[u32; 2]")]
    pub size: Size,
    /// The padding's grey, or its red, green and blue, in the picture's own depth. Black by default, and opaque.
    #[serde(default, deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    pub fill: Vec<f64>,
    /// Centred by default.
    #[serde(default)]
    pub align: Align,
    /// As for `resize`.
    #[serde(default)]
    pub method: ResizeMethod,
}

impl Letterbox {
    /// Centres the picture on a black canvas of `size`.
    pub fn new(size: Size) -> Self {
        Self { size, fill: Vec::new(), align: Align::Center, method: ResizeMethod::Linear }
    }
}

impl Operation for Letterbox {
    fn name(&self) -> &'static str {
        "letterbox"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (spec, size) = (&inputs[0].spec, checked(self.size)?);
        let (from, canvas) = ([spec.size.width, spec.size.height].map(f64::from), [size.width, size.height]);
        let scale = (f64::from(canvas[0]) / from[0]).min(f64::from(canvas[1]) / from[1]);
        let inner = from.map(|side| ((side * scale + 0.5) as u32).max(1));
        let resized = Resize { size: inner.into(), method: self.method }.lower(inputs, lowering)?;

        // Shared chroma cannot start between two pixels.
        let step = chroma_cell(spec.format);
        let centered = [0, 1].map(|axis| (canvas[axis] - inner[axis]) / 2 / step[axis] * step[axis]);
        let corner = if self.align == Align::Center { centered } else { [0, 0] };
        let channels = on_canvas(&resized, (size, corner), &fill_values(&self.fill, spec)?, lowering)?;
        Ok(Picture::new(resized.spec.moved(size, [1.0; 2], corner.map(f64::from)), channels))
    }
}
