use planeflow::primitive::{Border, Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::{BoxBlur, Gaussian, wrong_format};

/// How a pixel's surroundings are averaged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LocalMean {
    /// As `box` does.
    #[default]
    Mean,
    /// As `gaussian` does.
    Gaussian,
}

/// Makes a pixel of `gray8` 255 if it is above the mean of its surroundings less `offset`, and else 0.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AdaptiveThreshold {
    /// The side of the surroundings, which is odd.
    pub size: u32,
    /// OpenCV's `C`, from -255 to 255. 0 by default.
    #[serde(default)]
    #[schemars(extend("live" = true))]
    pub offset: f64,
    /// A plain mean by default.
    #[serde(default)]
    pub method: LocalMean,
}

impl AdaptiveThreshold {
    /// Compares with the plain mean of `size` by `size` pixels, less `offset`.
    pub fn new(size: u32, offset: f64) -> Self {
        Self { size, offset, method: LocalMean::Mean }
    }
}

impl Operation for AdaptiveThreshold {
    fn name(&self) -> &'static str {
        "adaptive-threshold"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let input = &inputs[0];
        if input.spec.format != Format::Gray8 {
            return Err(wrong_format(input, "gray8", Format::Gray8));
        } else if !(-255.0..=255.0).contains(&self.offset) {
            return Err(StageError::new(format!("`offset` cannot be {}", self.offset), "use -255 to 255").at("offset"));
        }
        let mean = match self.method {
            LocalMean::Mean => BoxBlur::new([self.size; 2], Border::Replicate).lower(inputs, lowering)?,
            LocalMean::Gaussian => Gaussian::new(self.size, Border::Replicate).lower(inputs, lowering)?,
        };
        let mask = lowering.formula(Element::U8, |f| {
            vec![
                (f.read(input.channels[0]) + f.parameter(self.offset.ceil() as i32, -255..=255))
                    .gt(f.read(mean.channels[0]))
                    .select(255, 0),
            ]
        })?;
        Ok(Picture::new(input.spec.clone(), mask))
    }
}
