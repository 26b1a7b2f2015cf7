//! How every warp reads its input.

use planeflow::primitive::{Channel, Lowering, Picture, Sampler, StageError};
use planeflow::{FrameSpec, MAX_SIDE, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::border::{fill_values, no_fill};
use super::moves::sides;
use super::transform::Transform;
use crate::ops::{by_plane_size, not_mosaic};

/// How a warp reads between pixels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarpMethod {
    /// Bilinear, at 256ths of a pixel.
    #[default]
    Linear,
    /// The nearest pixel, with halves going right and down.
    Nearest,
}

/// What a warp finds outside its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarpBorder {
    /// One colour.
    #[default]
    #[serde(alias = "zero")]
    Constant,
    /// The nearest pixel.
    Replicate,
}

/// The keys that warps share.
#[derive(Clone, Copy)]
pub(super) struct Sampling<'a> {
    pub(super) method: WarpMethod,
    pub(super) border: WarpBorder,
    pub(super) fill: &'a [f64],
}

impl Sampling<'_> {
    /// Each component's value outside the input, if that is constant.
    pub(super) fn fill(&self, spec: &FrameSpec) -> Result<Option<Vec<f64>>, StageError> {
        match self.border {
            WarpBorder::Constant => fill_values(self.fill, spec).map(Some),
            WarpBorder::Replicate => no_fill(self.fill).map(|()| None),
        }
    }

    /// The channels of a warp to `size`. For each size of plane, `sampler` wraps its map from pixel to pixel in two
    /// transforms: from the output's samples to its pixels, and from the input's pixels to its samples.
    pub(super) fn channels(
        &self,
        input: &Picture,
        size: Size,
        lowering: &mut Lowering,
        sampler: impl Fn(Transform, Transform) -> Sampler,
    ) -> Result<Vec<Channel>, StageError> {
        not_mosaic(input)?;
        let fill = self.fill(&input.spec)?;
        by_plane_size(input, |channels, first, component| {
            // The primitive knows no colour but 0. Any other is a frame of one sample, replicated.
            let color = fill.as_ref().map(|fill| &fill[first..first + channels.len()]);
            let color = color.filter(|color| color.iter().any(|&value| value != 0.0));
            let (channels, margin) = match color {
                Some(color) => (framed(channels, color, lowering)?, 1.0),
                None => (channels.to_vec(), 0.0),
            };
            // Chroma lies in the middle of the pixels that share it.
            let cell = component.shared_by.map(f64::from);
            let to_pixels = Transform::scaling(cell, cell.map(|side| (side - 1.0) / 2.0));
            let to_samples = Transform::scaling(cell.map(f64::recip), cell.map(|side| 0.5 / side - 0.5 + margin));
            let sampler = sampler(to_pixels, to_samples);
            let sampler = if fill.is_none() || color.is_some() { sampler.replicating() } else { sampler };
            let sampler = if self.method == WarpMethod::Nearest { sampler.nearest() } else { sampler };
            lowering.warp(&channels, component.size(size), sampler)
        })
    }
}

/// `channels` with one sample of `color` all round.
fn framed(channels: &[Channel], color: &[f64], lowering: &mut Lowering) -> Result<Vec<Channel>, StageError> {
    let size = Size::from(sides(lowering.describe(channels)?.0).map(|side| side + 2)).checked().map_err(|_| {
        let help = format!("keep the input's sides to {}, or set `border = \"replicate\"`", MAX_SIDE - 2);
        StageError::new("the input leaves no room for a border that is not 0", help).at("fill")
    })?;
    lowering.pad(channels, size, [1, 1], color)
}
