use planeflow::primitive::{Border, Lowering, Operation, Picture, Rank, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{filtered, only_integers, window};
use crate::keys;

/// The median of a window, channel by channel, of any integer picture but a mosaic. Sizes 3 and 5 are much the fastest.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Median {
    /// The window's side, or its width and height: odd, and at most 15.
    #[serde(deserialize_with = "keys::pair")]
    #[schemars(with = "keys::Pair<u32>")]
    pub size: [u32; 2],
    /// What lies outside the picture. By default the nearest pixel, which gives OpenCV's result.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::replicate")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
}

impl Median {
    /// The median over `[width, height]`.
    pub fn new(size: [u32; 2], border: Border) -> Self {
        Self { size, border }
    }
}

impl Operation for Median {
    fn name(&self) -> &'static str {
        "median"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        only_integers(&inputs[0])?;
        let rank = Rank::median(window(self.size, Rank::MAX_MEDIAN_SIDE)?, self.border)?;
        filtered(&inputs[0], |channels| lowering.rank(channels, rank.clone()))
    }
}
