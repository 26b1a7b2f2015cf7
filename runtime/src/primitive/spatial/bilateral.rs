//! A mean that weighs each neighbour by how near it is, both in place and in colour.

use std::sync::Arc;

use super::convolution::rounded;
use super::{Border, Neighbourhood, Spatial, Work};
use crate::primitive::lowering::{UNSIGNED, require};
use crate::primitive::scalar::Samples;
use crate::primitive::{Channel, Lowering, Primitive, StageError};
use crate::surface::Element;

/// A neighbour weighs about `3 * 2^(exponent - distance^2)`, where `distance` totals the channels' differences.
///
/// Inputs are scaled so that, as an integer, the power is the bits of a float that is linear between powers of two.
/// A parabola bends that to within 0.35%. Vectors would be slower to look it up, and 16 bits would need a large table.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Bilateral {
    pub neighbourhood: Neighbourhood,
    /// Undoes the inputs' scale.
    pub unit: f32,
    /// The offset and the exponent of each pixel of the disc but its centre, which weighs 3.
    pub taps: Arc<[([isize; 2], f32)]>,
}

impl Bilateral {
    pub(crate) const CENTRE: f32 = 3.0;
    /// The bits of `2^-60`. Lower weights are of no account, and would leave the normal floats.
    pub(crate) const LEAST_POWER: f32 = (67 << 23) as f32;
    pub(crate) const FRACTION: u32 = (1 << 23) - 1;
    pub(crate) const ONE: u32 = 1f32.to_bits();

    fn weight(power: f32) -> f32 {
        let bits = power.max(Self::LEAST_POWER) as u32;
        let mantissa = f32::from_bits(bits & Self::FRACTION | Self::ONE);
        f32::from_bits(bits & !Self::FRACTION) * (mantissa * mantissa + 2.0)
    }

    pub(super) fn work(&self) -> Work {
        Work { arithmetic: 10 * self.taps.len(), lookups: 0, multiply_adds: 10 * self.taps.len() }
    }

    pub(super) fn sample(&self, inputs: &[&Samples], lane: usize, output: Element, at: [usize; 2]) -> u32 {
        let read = |input: &Samples, offset| f32::from_bits(self.neighbourhood.read(input, at, offset));
        let (mut sum, mut total) = (0.0, Self::CENTRE);
        for &(offset, exponent) in self.taps.iter() {
            let difference = |input: &Samples| read(input, offset) - read(input, [0; 2]);
            let distance: f32 = inputs.iter().map(|input| difference(input).abs()).sum();
            let weight = Self::weight(exponent - distance * distance);
            (sum, total) = (sum + weight * difference(inputs[lane]), total + weight);
        }
        rounded((read(inputs[lane], [0; 2]) + sum / total) * self.unit, output)
    }
}

impl Lowering {
    /// A bilateral filter of one to three unsigned channels together, over a disc whose `radius` is from 1 to 15.
    ///
    /// The sigmas, from 0.001 to a million, are in pixels and in the total of the channels' differences.
    pub fn bilateral(
        &mut self,
        inputs: &[Channel],
        radius: usize,
        [sigma_space, sigma_color]: [f64; 2],
        border: Border,
    ) -> Result<Vec<Channel>, StageError> {
        let shape = self.describe(inputs)?;
        require(UNSIGNED.contains(&shape.1) && inputs.len() <= 3, "bilateral", "1 to 3 unsigned channels")?;
        let are_usable = [sigma_space, sigma_color].iter().all(|sigma| (1e-3..=1e6).contains(sigma));
        require((1..=15).contains(&radius) && are_usable, "bilateral", "a radius and sigmas within its limits")?;
        let falloff = |sigma: f64| f64::from(1 << 22) * std::f64::consts::LOG2_E / (sigma * sigma);
        let neighbourhood = Neighbourhood { radius: [radius; 2], border };
        let tap = |[dx, dy]: [isize; 2]| {
            let square = (dx * dx + dy * dy) as usize;
            let exponent = f64::from(Bilateral::ONE) - square as f64 * falloff(sigma_space);
            (1..=radius * radius).contains(&square).then(|| ([dx, dy], (exponent as f32).max(Bilateral::LEAST_POWER)))
        };
        let taps = neighbourhood.offsets().filter_map(tap).collect();
        let scale = falloff(sigma_color).sqrt() as f32;
        let bilateral = Bilateral { neighbourhood, unit: 1.0 / scale, taps };
        let inputs = self.floats(inputs, scale)?;
        Ok(self.push(Primitive::Spatial(Spatial::Bilateral(bilateral)), &inputs, shape, inputs.len()))
    }
}
