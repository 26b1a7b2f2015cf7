//! What lies outside a picture that is padded or warped.

use planeflow::FrameSpec;
use planeflow::primitive::StageError;

use crate::keys;
use crate::ops::{Affine, white};

/// The value of each component for the key `fill`, which is grey or RGB. Alpha is opaque.
pub(super) fn fill_values(fill: &[f64], spec: &FrameSpec) -> Result<Vec<f64>, StageError> {
    let (format, components) = (spec.format, spec.format.components().count());
    let colors = if format.is_rgb() { 3 } else { components };
    let mut fill = keys::per_channel("fill", if fill.is_empty() { &[0.0] } else { fill }, colors)?;
    if let Some((low, high)) = format.element().range() {
        let high = white(format).map_or(high, i32::from);
        if fill.iter().any(|&value| value < low.into() || value > high.into() || value.fract() != 0.0) {
            let help = format!("use whole numbers from {low} to {high}");
            return Err(StageError::new(format!("`fill` does not fit {format}"), help).at("fill"));
        }
        fill.resize(components, high.into());
    }
    Ok(if format.is_yuv() { Affine::rgb_to_yuv(spec).apply(&fill).into() } else { fill })
}

/// Refuses a `fill` beside a border that would not show it.
pub(super) fn no_fill(fill: &[f64]) -> Result<(), StageError> {
    if fill.is_empty() {
        return Ok(());
    }
    let help = "remove it, or set `border = \"constant\"`";
    Err(StageError::new("`fill` is set, but the border is not constant", help).at("fill"))
}

/// The index that stands in for `index` on an axis of `length`, mirrored without repeating the edge.
pub(super) fn mirrored(index: i64, length: u32) -> u32 {
    let last = i64::from(length) - 1;
    (last - (index.rem_euclid((2 * last).max(1)) - last).abs()) as u32
}
