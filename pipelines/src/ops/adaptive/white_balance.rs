use planeflow::FrameSpec;
use planeflow::primitive::{Axis, Channel, Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use super::feedback::{Feedback, SPEED};
use crate::ops::{white, wrong_format};

/// From one pixel that is measured to the next, each way.
const STEP: usize = 4;

/// Lifts the weaker colours of a linear mosaic or RGB until the mean of its unclipped pixels is grey. Put it after
/// `levels`. A frame gets the gains that the frames before it measured, and the first frame its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct WhiteBalance {
    /// The share of the way to the measured gains that each frame goes: above 0, up to 1. 0.25 by default.
    #[schemars(extend("live" = true))]
    pub speed: f64,
    /// From 1 to 256. 8 by default.
    #[schemars(extend("live" = true))]
    pub max_gain: f64,
}

impl Default for WhiteBalance {
    fn default() -> Self {
        Self { speed: SPEED, max_gain: 8.0 }
    }
}

impl Operation for WhiteBalance {
    fn name(&self) -> &'static str {
        "white-balance"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let feedback = Feedback { speed: self.speed, max_gain: self.max_gain };
        let measured = unclipped(&inputs[0], lowering)?;
        feedback.apply([&inputs[0], &measured], lowering, |_, [red, green, blue], own| red.max(green).max(blue) / own)
    }
}

/// A grid of the picture's colours, black where one of them is nearly white: a clipped pixel says nothing of the light.
fn unclipped(input: &Picture, lowering: &mut Lowering) -> Result<Picture, StageError> {
    let Picture { spec, channels, .. } = input;
    let has_colors = spec.format.is_rgb() || matches!(spec.format, Format::Bayer(_));
    let wrong = || wrong_format(input, "a mosaic or RGB", Format::Rgb8);
    let white = i32::from(white(spec.format).filter(|_| has_colors).ok_or_else(wrong)?);
    let grid =
        |length: u32, first: u32| Axis::picks(length, (0..length).step_by(STEP).map(|at| (at + first).min(length - 1)));
    let sample = |color: usize| {
        let (channel, site) = match spec.format {
            Format::Bayer(mosaic) => (0, (0..4).find(|site| mosaic.order().color_at(site % 2, site / 2) == color)),
            _ => (color, None),
        };
        let [across, down] = [site.unwrap_or(0) % 2, site.unwrap_or(0) / 2];
        Ok(lowering.resample(&[channels[channel]], grid(spec.size.width, across)?, grid(spec.size.height, down)?)?[0])
    };
    let colors: Vec<Channel> = (0..3).map(sample).collect::<Result<_, StageError>>()?;
    let (size, element) = lowering.describe(&colors)?;
    let kept = lowering.formula(element, |f| {
        let [red, green, blue] = [0, 1, 2].map(|color| f.read(colors[color]));
        [red, green, blue].map(|value| red.max(green).max(blue).lt(white - white / 32).select(value, 0)).into()
    })?;
    Ok(Picture::new(FrameSpec::new(if element == Element::U8 { Format::Rgb8 } else { Format::Rgb16 }, size), kept))
}
