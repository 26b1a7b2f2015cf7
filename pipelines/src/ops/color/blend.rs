use planeflow::primitive::{Channel, Lowering, Operation, Picture, StageError};
use planeflow::surface::Element;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{alike, full_channels, mask_for};

/// Mixes two grey or RGB pictures of one format and size. With `weights` it is OpenCV's `addWeighted`, rounded and
/// saturated. Without, a third input in `gray8` is the first picture's share at each pixel, where 255 is all.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Blend {
    /// What each picture is multiplied by, from -16 to 16.
    #[schemars(extend("live" = true))]
    pub weights: Option<[f64; 2]>,
    /// Added to the weighted sum, from -65535 to 65535. 0 by default.
    #[schemars(extend("live" = true))]
    pub offset: f64,
}

const LARGEST_WEIGHT: f64 = 16.0;
const LARGEST_OFFSET: f64 = 65535.0;

impl Blend {
    /// Adds two pictures, each times its weight.
    pub fn weighted(weights: [f64; 2]) -> Self {
        Self { weights: Some(weights), offset: 0.0 }
    }

    fn check(&self) -> Result<(), StageError> {
        let within = |key, value: f64, largest: f64| {
            let error = StageError::new(format!("`{key}` cannot be {value}"), format!("give -{largest} to {largest}"));
            if value.abs() <= largest { Ok(()) } else { Err(error.at(key)) }
        };
        self.weights.iter().flatten().try_for_each(|&weight| within("weights", weight, LARGEST_WEIGHT))?;
        if self.weights.is_none() && self.offset != 0.0 {
            return Err(StageError::new("`offset` is set, but `weights` is not", "set both, or neither").at("offset"));
        }
        within("offset", self.offset, LARGEST_OFFSET)
    }

    fn weigh(
        &self,
        weights: [f64; 2],
        pair: [Channel; 2],
        lowering: &mut Lowering,
    ) -> Result<Vec<Channel>, StageError> {
        match lowering.describe(&pair)?.1 {
            Element::U8 => lowering.matrix(&pair, &[weights.into()], &[self.offset], Element::U8),
            // A matrix's weights are too coarse for deeper samples.
            element => lowering.formula(element, |pixel| {
                let number = |number: f64| pixel.parameter(number as f32, f32::MIN..=f32::MAX);
                let [first, second] = [0, 1].map(|index| pixel.read(pair[index]) * number(weights[index]));
                vec![first + second + number(self.offset)]
            }),
        }
    }
}

fn by_share(share: Channel, pair: [Channel; 2], lowering: &mut Lowering) -> Result<Vec<Channel>, StageError> {
    let element = lowering.describe(&pair)?.1;
    lowering.formula(element, |pixel| {
        let ([first, second], share) = (pair.map(|channel| pixel.read(channel)), pixel.read(share));
        let sum = first * share + second * (255 - share);
        vec![match element.range() {
            // Division rounds towards zero, so the sum is first raised above it.
            Some((low, _)) => (sum + (127 - 255 * low)) / 255 + low,
            None => sum / 255,
        }]
    })
}

impl Operation for Blend {
    fn name(&self) -> &'static str {
        "blend"
    }

    fn inputs(&self) -> usize {
        if self.weights.is_some() { 2 } else { 3 }
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        self.check()?;
        full_channels(&inputs[0])?;
        let mut results = Vec::new();
        for pair in alike(&inputs[0], &inputs[1])? {
            results.extend(match self.weights {
                Some(weights) => self.weigh(weights, pair, lowering)?,
                None => by_share(mask_for(&inputs[0], &inputs[2])?, pair, lowering)?,
            });
        }
        Ok(Picture::new(inputs[0].spec.clone(), results))
    }
}
