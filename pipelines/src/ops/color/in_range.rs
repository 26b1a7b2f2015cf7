use planeflow::primitive::{Formula, Lowering, Operation, Picture, StageError, Value};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use super::full_channels;
use crate::keys;

/// Gives a `gray8` mask: 255 where every channel of a grey or RGB picture lies from `low` to `high`, else 0.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct InRange {
    /// The least sample that is inside: one number, or one for each channel in the order R, G, B, A.
    #[serde(deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    #[schemars(extend("live" = true))]
    pub low: Vec<f64>,
    /// The greatest, likewise.
    #[serde(deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    #[schemars(extend("live" = true))]
    pub high: Vec<f64>,
}

impl InRange {
    /// Marks the pixels from `low` to `high`.
    pub fn new(low: Vec<f64>, high: Vec<f64>) -> Self {
        Self { low, high }
    }
}

/// `mask` where `sample` is within the bounds, else 0.
fn narrowed<'f>(f: &'f Formula, mask: Value<'f>, sample: Value<'f>, (low, high): (f64, f64)) -> Value<'f> {
    let [low, high] = match sample.range() {
        // One step past the samples' range is as good as any.
        Some((least, most)) => [low.ceil(), high.floor()]
            .map(|bound| f.parameter((bound as i32).clamp(least - 1, most + 1), least - 1..=most + 1)),
        None => [low, high].map(|bound| f.parameter(bound as f32, f32::NEG_INFINITY..=f32::INFINITY)),
    };
    let is_above = sample.ge(low);
    is_above.select(sample.le(high).select(mask, 0), 0)
}

impl Operation for InRange {
    fn name(&self) -> &'static str {
        "in-range"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let channels = full_channels(&inputs[0])?;
        let lows = keys::per_channel("low", &self.low, channels.len())?;
        let bounds: Vec<_> = lows.into_iter().zip(keys::per_channel("high", &self.high, channels.len())?).collect();
        if let Some((low, high)) = bounds.iter().find(|(low, high)| low > high) {
            let help = "swap them; for hues that wrap round, join two ranges with `bitwise`";
            return Err(StageError::new(format!("`low` is {low}, above a `high` of {high}"), help).at("low"));
        }
        let mask = lowering.formula(Element::U8, |pixel| {
            let samples = channels.iter().map(|&channel| pixel.read(channel)).zip(bounds);
            vec![samples.fold(pixel.constant(255), |mask, (sample, bounds)| narrowed(pixel, mask, sample, bounds))]
        })?;
        Ok(Picture::new(inputs[0].spec.with_format(Format::Gray8), mask))
    }
}
