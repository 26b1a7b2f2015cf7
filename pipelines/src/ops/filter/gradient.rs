use planeflow::primitive::{Border, Combine, Filter, Lowering, Operation, Picture, StageError, Stencil};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::keys;
use crate::ops::wrong_format;

/// How two derivatives make a magnitude.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Norm {
    /// `|dx| + |dy|`.
    #[default]
    L1,
    /// `sqrt(dx * dx + dy * dy)`.
    L2,
}

/// The magnitude of the 3x3 Sobel derivatives of an integer grey picture, as `gray16`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Gradient {
    /// By default the sum of the two magnitudes.
    #[serde(default)]
    pub norm: Norm,
    /// What lies outside the picture. By default its mirror image, without repeating the edge pixel.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::mirror")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
}

impl Gradient {
    /// The gradient's magnitude by `norm`.
    pub fn new(norm: Norm, border: Border) -> Self {
        Self { norm, border }
    }
}

impl Operation for Gradient {
    fn name(&self) -> &'static str {
        "gradient"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        if !spec.format.is_gray() || spec.format.element().range().is_none() {
            return Err(wrong_format(&inputs[0], "integer grey", Format::Gray8));
        }
        let (smooth, slope) = ([1, 2, 1], [-1, 0, 1]);
        let sobel = vec![Filter::separable(&slope, &smooth), Filter::separable(&smooth, &slope)];
        let sizes =
            lowering.stencil(channels, Stencil::new([3, 3], sobel, 0, self.border)?.absolute(), Element::U16)?;
        let how = if self.norm == Norm::L1 { Combine::Add } else { Combine::Hypot };
        Ok(Picture::new(spec.with_format(Format::Gray16), vec![lowering.combine(how, [sizes[0], sizes[1]])?]))
    }
}
