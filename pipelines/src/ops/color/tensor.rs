use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::keys;
use crate::ops::{black_and_white, wrong_format};

/// A tensor's element.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TensorType {
    /// Single precision.
    #[default]
    F32,
    /// Half precision.
    F16,
}

/// The order of a tensor's axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TensorLayout {
    /// A plane for each channel.
    #[default]
    Chw,
    /// Each pixel's channels together.
    Hwc,
}

/// The order of a tensor's colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ChannelOrder {
    /// Red first.
    Rgb,
    /// Blue first.
    Bgr,
}

/// Makes a network's input of unsigned grey or RGB: `(value / white - mean) / std`. Alpha is left out.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ToTensor {
    /// One mean, or one for each channel in the input's order, where white is 1. 0 by default.
    #[serde(deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    #[schemars(extend("live" = true))]
    pub mean: Vec<f64>,
    /// The standard deviation, given as `mean` is. 1 by default.
    #[serde(deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    #[schemars(extend("live" = true))]
    pub std: Vec<f64>,
    /// f32 by default.
    pub dtype: TensorType,
    /// Channels first by default.
    pub layout: TensorLayout,
    /// The order of the output's colours. By default the input's.
    pub order: Option<ChannelOrder>,
}

impl Default for ToTensor {
    fn default() -> Self {
        Self { mean: vec![0.0], std: vec![1.0], dtype: TensorType::F32, layout: TensorLayout::Chw, order: None }
    }
}

impl ToTensor {
    /// Planar single-precision values from 0 to 1.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same, less `mean` and divided by `std`.
    pub fn normalized(mean: [f64; 3], std: [f64; 3]) -> Self {
        Self { mean: mean.into(), std: std.into(), ..Self::default() }
    }
}

impl Operation for ToTensor {
    fn name(&self) -> &'static str {
        "tensor"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        let element = if self.dtype == TensorType::F16 { Element::F16 } else { Element::F32 };
        let mut colors = channels[..channels.len().min(3)].to_vec();
        let [black, white] = black_and_white(&inputs[0])?;
        let tensor = Tensor::new(element, colors.len(), self.layout == TensorLayout::Chw);
        let tensor = tensor.ok_or_else(|| wrong_format(&inputs[0], "unsigned grey or RGB", Format::Rgb8))?;

        let (means, deviations) =
            (keys::per_channel("mean", &self.mean, colors.len())?, keys::per_channel("std", &self.std, colors.len())?);
        if means.iter().any(|mean| mean.abs() > 1.0) {
            lowering.warn(format!("a `mean` is above 1, which is white; divide `mean` and `std` by {white}"));
        }
        let order =
            if matches!(spec.format, Format::Bgr8 | Format::Bgra8) { ChannelOrder::Bgr } else { ChannelOrder::Rgb };
        if order == ChannelOrder::Bgr {
            colors.reverse();
        }
        for (color, (mean, deviation)) in colors.iter_mut().zip(means.into_iter().zip(deviations)) {
            let factor = (1.0 / ((white - black) * deviation)) as f32;
            let offset = (-(mean + black / (white - black)) / deviation) as f32;
            if deviation <= 0.0 || !factor.is_finite() || !offset.is_finite() {
                return Err(StageError::new(
                    format!("a `std` of {deviation} cannot divide"),
                    "give positive deviations",
                )
                .at("std"));
            }
            *color = lowering.scale(*color, factor, offset, element)?;
        }
        if self.order.is_some_and(|wanted| wanted != order) {
            colors.reverse();
        }
        Ok(Picture::new(spec.with_format(Format::Tensor(tensor)), colors))
    }
}
