//! One step down or up a Gaussian pyramid.

use planeflow::Size;
use planeflow::primitive::{Axis, Channel, Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::border::mirrored;
use super::moves::{checked, sides};
use super::weights::{Run, merged};
use crate::keys;
use crate::ops::{by_plane_size, not_mosaic};

/// The binomial kernel on the finer grid, centred `shift` (under 1) past `center`.
fn taps(center: u32, shift: f64) -> impl Iterator<Item = (i64, f64)> + Clone {
    let around = move |center: i64, share: f64| (center - 2..).zip([1.0, 4.0, 6.0, 4.0, 1.0].map(|tap| tap * share));
    let next = i64::from(center) + shift.signum() as i64;
    around(center.into(), 1.0 - shift.abs()).chain(around(next, shift.abs()))
}

/// Resamples to `size` by `run`, which gets the input's length, the output's index, and a shift on the finer grid.
///
/// Pixel `i` of the coarse picture lies on pixel `2i` of the fine one. Chroma lies between its pixels in both, so
/// its sample `i` lies a quarter past sample `2i`.
fn step(
    input: &Picture,
    size: Size,
    lowering: &mut Lowering,
    run: fn(u32, u32, f64) -> Run,
) -> Result<Vec<Channel>, StageError> {
    not_mosaic(input)?;
    by_plane_size(input, |channels, _, component| {
        let [from, to] = [input.spec.size, size].map(|size| sides(component.size(size)));
        let axis = |axis: usize| {
            let shift = if component.shared_by[axis] > 1 { 0.25 } else { 0.0 };
            Axis::weighted(from[axis], (0..to[axis]).map(|output| run(from[axis], output, shift)))
        };
        lowering.resample(channels, axis(0)?, axis(1)?)
    })
}

/// Blurs any picture but a mosaic with 1 4 6 4 1 and keeps its even columns and rows, as OpenCV's `pyrDown`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PyramidDown {}

impl Operation for PyramidDown {
    fn name(&self) -> &'static str {
        "pyramid-down"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let size = sides(inputs[0].spec.size).map(|side| side.div_ceil(2)).into();
        let channels = step(&inputs[0], size, lowering, |from, output, shift| {
            merged(taps(2 * output, shift).map(|(input, weight)| (mirrored(input, from), weight)))
        })?;
        Ok(Picture::new(inputs[0].spec.moved(size, [0.5; 2], [0.25; 2]), channels))
    }
}

/// Spreads any picture but a mosaic over twice the columns and rows and blurs it with 1 4 6 4 1, as OpenCV's `pyrUp`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PyramidUp {
    /// The new width and height. Each is twice the input's, as by default, or one less.
    #[serde(default, deserialize_with = "keys::some_size")]
    #[schemars(with = "Option<[u32; 2]>")]
    pub size: Option<Size>,
}

impl Operation for PyramidUp {
    fn name(&self) -> &'static str {
        "pyramid-up"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let from = inputs[0].spec.size;
        let doubled = sides(from).map(|side| 2 * side);
        let size = checked(self.size.unwrap_or(doubled.into()))?;
        if sides(size).map(|side| side.div_ceil(2)) != sides(from) {
            let help = format!("keep `size` from {:?} to {doubled:?}", doubled.map(|side| side - 1));
            return Err(StageError::new(format!("{size} is not one step up from {from}"), help).at("size"));
        }
        let channels = step(&inputs[0], size, lowering, |from, output, shift| {
            // The odd places of the finer grid are empty.
            let filled = taps(output, -shift).filter(|(place, _)| place % 2 == 0);
            merged(filled.map(|(place, weight)| (mirrored(place, 2 * from) / 2, weight)))
        })?;
        Ok(Picture::new(inputs[0].spec.moved(size, [2.0; 2], [-0.5; 2]), channels))
    }
}
