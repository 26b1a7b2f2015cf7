use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::{black_and_white, within};

/// A transfer function from linear light.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Curve {
    /// What screens, and the photographs that networks are trained on, use.
    #[default]
    Srgb,
    /// The camera curve of HD video.
    Bt709,
    /// None: only the depth changes.
    Linear,
}

impl Curve {
    /// With `libm`, because the system's `powf` differs between machines, and a table entry could too.
    fn encode(self, light: f64) -> f64 {
        match self {
            Self::Srgb if light <= 0.003_130_8 => 12.92 * light,
            Self::Srgb => 1.055 * libm::pow(light, 1.0 / 2.4) - 0.055,
            Self::Bt709 if light < 0.018 => 4.5 * light,
            Self::Bt709 => 1.099 * libm::pow(light, 0.45) - 0.099,
            Self::Linear => light,
        }
    }
}

/// Encodes linear grey or RGB of 8 or 16 bits for display, as 8 bits. Alpha stays linear.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Gamma {
    /// sRGB by default.
    #[schemars(extend("live" = true))]
    pub curve: Curve,
    /// A plain power curve in its place, such as 2.2: light goes to the power of 1 / `gamma`. From 0.1 to 10.
    #[schemars(extend("live" = true))]
    pub gamma: Option<f64>,
}

impl Operation for Gamma {
    fn name(&self) -> &'static str {
        "gamma"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        let [black, white] = black_and_white(&inputs[0])?;
        let share = |value: u16| ((f64::from(value) - black) / (white - black)).clamp(0.0, 1.0);
        let (colors, alpha) = channels.split_at(channels.len().min(3));
        let mut results = Vec::new();
        let gamma = self.gamma.map(|gamma| within("gamma", gamma, 0.1..=10.0)).transpose()?;
        let parts = [(colors, self.curve, gamma), (alpha, Curve::Linear, None)];
        for (channels, curve, gamma) in parts.into_iter().filter(|(channels, ..)| !channels.is_empty()) {
            let encode = |light| gamma.map_or_else(|| curve.encode(light), |gamma| libm::pow(light, gamma.recip()));
            results.extend(lowering.table(channels, Element::U8, |value| (255.0 * encode(share(value)) + 0.5) as u16)?);
        }
        let format = match spec.format {
            Format::Gray16 => Format::Gray8,
            Format::Rgb16 => Format::Rgb8,
            Format::Rgba16 => Format::Rgba8,
            bytes => bytes,
        };
        Ok(Picture::new(spec.spanning(format), results))
    }
}
