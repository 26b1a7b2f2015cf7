use planeflow::Size;
use planeflow::primitive::{Axis, Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::keys;
use crate::ops::{by_plane_size, not_mosaic};

/// How a resize weighs its inputs. All put pixel centres at halves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ResizeMethod {
    /// The two nearest pixels on each axis, as OpenCV's `INTER_LINEAR`.
    #[default]
    Linear,
    /// A triangle that widens as the picture shrinks, as Pillow's `BILINEAR`.
    Antialiased,
}

impl ResizeMethod {
    fn axis(self, from: u32, to: u32) -> Result<Axis, StageError> {
        let scale = f64::from(from) / f64::from(to);
        let reach = if self == Self::Antialiased { scale.max(1.0) } else { 1.0 };
        let run = |output: u32| {
            let center = (f64::from(output) + 0.5) * scale - 0.5;
            let (first, last) = ((center - reach).ceil() as u32, ((center + reach) as u32).min(from - 1));
            (first, (first..=last).map(|input| (1.0 - (f64::from(input) - center).abs() / reach).max(0.0)).collect())
        };
        Axis::weighted(from, (0..to).map(run)).map_err(|error| error.at("size"))
    }
}

/// Scales any picture but a mosaic to a new size, without keeping its shape.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Resize {
    /// The new width and height.
    #[serde(deserialize_with = "keys::size")]
    #[schemars(with = "[u32; 2]")]
    pub size: Size,
    /// By default linear, which is OpenCV's `INTER_LINEAR`. Antialiased is Pillow's `BILINEAR`.
    #[serde(default)]
    pub method: ResizeMethod,
}

impl Resize {
    /// A linear resize to `size`.
    pub fn new(size: Size) -> Self {
        Self { size, method: ResizeMethod::Linear }
    }
}

/// `size`, if it is within the limits.
pub(super) fn checked(size: Size) -> Result<Size, StageError> {
    size.checked().map_err(|error| StageError::new("the size is impossible", error.to_string()).at("size"))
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
