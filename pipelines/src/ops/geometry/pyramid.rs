use planeflow::MAX_SIDE;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format, Tensor};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{PyramidDown, PyramidUp};
use crate::ops::{not_mosaic, wrong_format};

/// What a pyramid's levels hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PyramidKind {
    /// The picture, blurred and halved once for each level.
    #[default]
    Gaussian,
    /// What a Gaussian level has that the next lacks.
    Laplacian,
}

/// One level of a pyramid. A Gaussian level is `pyramid-down` applied that often. A Laplacian level is the Gaussian one
/// less `pyramid-up` of the next, so adding that back rebuilds it. It is signed: `s16` from `gray8`, `f32` from other
/// greys, and a tensor of `f32` with the channels last from RGB.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Pyramid {
    /// From 0, which has the input's size, to 14.
    pub level: u32,
    /// Gaussian by default.
    #[serde(default)]
    pub kind: PyramidKind,
}

impl Pyramid {
    /// Where the largest picture has become one pixel.
    const LAST_LEVEL: u32 = MAX_SIDE.ilog2();

    /// Level `level` of a pyramid of `kind`.
    pub fn new(kind: PyramidKind, level: u32) -> Self {
        Self { level, kind }
    }
}

/// A format that holds the difference of two pictures like `input`.
fn signed_format(input: &Picture) -> Result<Format, StageError> {
    match input.spec.format {
        Format::Gray8 => Some(Format::S16),
        format if format.is_gray() => Some(Format::F32),
        format if format.is_rgb() => Tensor::new(Element::F32, input.channels.len(), false).map(Format::Tensor),
        _ => None,
    }
    .ok_or_else(|| wrong_format(input, "grey or RGB for a Laplacian level", Format::Rgb8))
}

fn halved(picture: &Picture, lowering: &mut Lowering) -> Result<Picture, StageError> {
    PyramidDown::default().lower(&[lowering.store(picture)?], lowering)
}

fn detail(level: &Picture, lowering: &mut Lowering) -> Result<Picture, StageError> {
    let (format, level) = (signed_format(level)?, lowering.store(level)?);
    let next = halved(&level, lowering)?;
    let blurred = PyramidUp { size: Some(level.spec.size) }.lower(&[lowering.store(&next)?], lowering)?;
    let channels = lowering.formula(format.element(), |pixel| {
        level
            .channels
            .iter()
            .zip(&blurred.channels)
            .map(|(&fine, &coarse)| pixel.read(fine) - pixel.read(coarse))
            .collect()
    })?;
    Ok(Picture::new(level.spec.with_format(format), channels))
}

impl Operation for Pyramid {
    fn name(&self) -> &'static str {
        "pyramid"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        not_mosaic(&inputs[0])?;
        if self.level > Self::LAST_LEVEL {
            let help = format!("keep `level` from 0 to {}", Self::LAST_LEVEL);
            return Err(StageError::new(format!("a pyramid has no level {}", self.level), help).at("level"));
        }
        let level = (0..self.level).try_fold(inputs[0].clone(), |picture, _| halved(&picture, lowering))?;
        if self.kind == PyramidKind::Laplacian { detail(&level, lowering) } else { Ok(level) }
    }
}
