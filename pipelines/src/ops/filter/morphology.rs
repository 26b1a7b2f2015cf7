use planeflow::primitive::{Border, Lowering, Operation, Picture, Rank, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{filtered, only_integers, window};
use crate::keys;

/// The pixels of a window that count, as OpenCV draws them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Footprint {
    /// All of them.
    #[default]
    Rect,
    /// The middle row and the middle column.
    Cross,
    /// Those of the ellipse that touches the window's sides.
    Ellipse,
}

impl Footprint {
    /// For each row, the pixels on each side of the middle column.
    fn reaches(self, size: [u32; 2]) -> Result<Vec<usize>, StageError> {
        let [across, down] = window(size, Rank::MAX_SIDE)?.map(|side| side / 2);
        let reach = |row: usize| match (self, row.abs_diff(down)) {
            (Self::Rect, _) | (Self::Cross, 0) => across,
            (Self::Cross, _) => 0,
            (Self::Ellipse, dy) => {
                let share = (down * down - dy * dy) as f64 / (down * down).max(1) as f64;
                (across as f64 * share.sqrt()).round_ties_even() as usize
            }
        };
        Ok((0..=2 * down).map(reach).collect())
    }
}

/// The least sample of a window, channel by channel, of any integer picture but a mosaic.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Erode {
    /// The window's side, or its width and height: odd, and at most 63.
    #[serde(deserialize_with = "keys::pair")]
    #[schemars(with = "keys::Pair<u32>")]
    pub size: [u32; 2],
    /// Which pixels of the window count. By default all of them.
    #[serde(default)]
    pub shape: Footprint,
    /// What lies outside the picture. By default the nearest pixel, which gives OpenCV's result.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::replicate")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
}

impl Erode {
    /// The least sample of `shape`, fitted to `[width, height]`.
    pub fn new(size: [u32; 2], shape: Footprint, border: Border) -> Self {
        Self { size, shape, border }
    }
}

impl Operation for Erode {
    fn name(&self) -> &'static str {
        "erode"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        only_integers(&inputs[0])?;
        let rank = Rank::least(self.shape.reaches(self.size)?, self.border)?;
        filtered(&inputs[0], |channels| lowering.rank(channels, rank.clone()))
    }
}

/// The greatest sample of a window, channel by channel, of any integer picture but a mosaic.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Dilate {
    /// The window's side, or its width and height: odd, and at most 63.
    #[serde(deserialize_with = "keys::pair")]
    #[schemars(with = "keys::Pair<u32>")]
    pub size: [u32; 2],
    /// Which pixels of the window count. By default all of them.
    #[serde(default)]
    pub shape: Footprint,
    /// What lies outside the picture. By default the nearest pixel, which gives OpenCV's result.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::replicate")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
}

impl Dilate {
    /// The greatest sample of `shape`, fitted to `[width, height]`.
    pub fn new(size: [u32; 2], shape: Footprint, border: Border) -> Self {
        Self { size, shape, border }
    }
}

impl Operation for Dilate {
    fn name(&self) -> &'static str {
        "dilate"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        only_integers(&inputs[0])?;
        let rank = Rank::greatest(self.shape.reaches(self.size)?, self.border)?;
        filtered(&inputs[0], |channels| lowering.rank(channels, rank.clone()))
    }
}
