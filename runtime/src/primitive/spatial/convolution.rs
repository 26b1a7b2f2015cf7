//! Weighted sums in single precision, for weights and ranges that a stencil's integers cannot hold.

use std::sync::Arc;

use super::{Border, Neighbourhood, Spatial, Work};
use crate::primitive::scalar::{Samples, canonical, float_sum};
use crate::primitive::{Channel, Lowering, Primitive, StageError};
use crate::surface::Element;

/// Float weights over a window. The products are added row by row, and each step is rounded.
#[derive(Clone, Debug)]
pub struct Convolution {
    pub(crate) neighbourhood: Neighbourhood,
    pub(crate) weights: Arc<[f32]>,
    reads_floats: bool,
}

impl Convolution {
    /// The longest side of a window that is more than one row or column.
    pub const MAX_SIDE: usize = 31;
    /// The longest window of one row or column.
    pub const MAX_LENGTH: usize = 255;

    /// `weights`, row by row, for a window of `[width, height]`, both odd.
    pub fn new(window: [usize; 2], weights: &[f32], border: Border) -> Result<Self, StageError> {
        let (side, length) = (Self::MAX_SIDE, Self::MAX_LENGTH);
        let most = if window.contains(&1) { length } else { side };
        if window.iter().any(|&side| side % 2 == 0 || side > most) {
            let help = format!("each side must be odd, and at most {side}, or {length} if the other is 1");
            return Err(StageError::new(format!("a convolution cannot have a window of {window:?}"), help));
        }
        if weights.len() != window[0] * window[1] || !weights.iter().all(|weight| weight.is_finite()) {
            return Err(StageError::new("a convolution's weights are unusable", "give a finite one for each pixel"));
        }
        Ok(Self { neighbourhood: Neighbourhood::of(window, border), weights: weights.into(), reads_floats: true })
    }

    /// The offset and the weight of every tap that has one.
    pub(crate) fn taps(&self) -> impl Iterator<Item = ([isize; 2], f32)> {
        self.neighbourhood.offsets().zip(self.weights.iter().copied()).filter(|&(_, weight)| weight != 0.0)
    }

    pub(super) fn work(&self) -> Work {
        Work { arithmetic: 2 * self.weights.len(), lookups: 0, multiply_adds: self.weights.len() }
    }

    pub(super) fn sample(&self, input: &Samples, to: Element, at: [usize; 2]) -> u32 {
        let float = |sample: u32| if self.reads_floats { sample } else { (sample as i32 as f32).to_bits() };
        let term = |(offset, weight)| (weight, float(self.neighbourhood.read(input, at, offset)));
        rounded(float_sum(self.taps().map(term)), to)
    }
}

/// The sample for a float result. An integer is counted from its least value, which a NaN becomes.
pub(super) fn rounded(value: f32, element: Element) -> u32 {
    let Some((low, high)) = element.range() else { return canonical(value) };
    (((value + (0.5 - low as f32)) as i32).clamp(0, high - low) + low) as u32
}

impl Lowering {
    /// `convolution` on each input, from any element to any other.
    pub fn convolve(
        &mut self,
        inputs: &[Channel],
        convolution: Convolution,
        output: Element,
    ) -> Result<Vec<Channel>, StageError> {
        let (size, element) = self.describe(inputs)?;
        // Where many taps read each sample, it is converted once for all of them.
        let is_dense = element.range().is_some() && !convolution.neighbourhood.radius.contains(&0);
        let convolution = Convolution { reads_floats: is_dense || element.range().is_none(), ..convolution };
        let inputs = if is_dense { self.floats(inputs, 1.0)? } else { inputs.to_vec() };
        self.blend(Primitive::Spatial(Spatial::Convolution(convolution)), &inputs, (size, output), inputs.len())
    }

    pub(super) fn floats(&mut self, integers: &[Channel], factor: f32) -> Result<Vec<Channel>, StageError> {
        integers.iter().map(|&input| self.scale(input, factor, 0.0, Element::F32)).collect()
    }
}
