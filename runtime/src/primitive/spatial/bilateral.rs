//! A mean that weighs each neighbour by how near it is, both in place and in colour.

use std::sync::Arc;

use super::convolution::rounded;
use super::{Border, Neighbourhood, Spatial, Work};
use crate::primitive::lowering::{UNSIGNED, require};
use crate::primitive::scalar::Samples;
use crate::primitive::{Channel, Lowering, Primitive, StageError};
use crate::surface::Element;

/// A neighbour weighs `2^(distance^2 * falloff + exponent)`, where `distance` totals the channels' differences.
///
/// The power is a polynomial and not a table, since vectors look up slowly and 16 bits would need a large one.
#[derive(Clone, Debug)]
pub(crate) struct Bilateral {
    pub(crate) neighbourhood: Neighbourhood,
    pub(crate) falloff: f32,
    /// The offset and the exponent of each pixel of the disc but its centre, which weighs 1.
    pub(crate) taps: Arc<[([isize; 2], f32)]>,
}

impl Bilateral {
    /// Lower weights are of no account, and would leave the normal floats.
    pub(crate) const LEAST_EXPONENT: f32 = -60.0;
    /// Adding this rounds a small float to a whole number, which is then in the low bits.
    pub(crate) const ROUNDER: f32 = 12_582_912.0;
    /// Of `2^x`, highest power first, to 1 part in 9000 from -0.5 to 0.5.
    pub(crate) const POLYNOMIAL: [f32; 4] = [0.055_008_93, 0.242_210_97, 0.693_282_94, 1.0];

    fn power_of_two(exponent: f32) -> f32 {
        let exponent = exponent.max(Self::LEAST_EXPONENT);
        let whole = exponent + Self::ROUNDER;
        let (x, [a, b, c, d]) = (exponent - (whole - Self::ROUNDER), Self::POLYNOMIAL);
        f32::from_bits((((a * x + b) * x + c) * x + d).to_bits().wrapping_add(whole.to_bits() << 23))
    }

    pub(super) fn work(&self) -> Work {
        Work { arithmetic: 12 * self.taps.len(), lookups: 0, multiply_adds: 12 * self.taps.len() }
    }

    pub(super) fn sample(&self, inputs: &[&Samples], lane: usize, output: Element, at: [usize; 2]) -> u32 {
        let read = |input: &Samples, offset| f32::from_bits(self.neighbourhood.read(input, at, offset));
        let (mut sum, mut total) = (0.0, 1.0);
        for &(offset, exponent) in self.taps.iter() {
            let difference = |input: &Samples| read(input, offset) - read(input, [0; 2]);
            let distance: f32 = inputs.iter().map(|input| difference(input).abs()).sum();
            let weight = Self::power_of_two(distance * distance * self.falloff + exponent);
            (sum, total) = (sum + weight * difference(inputs[lane]), total + weight);
        }
        rounded(read(inputs[lane], [0; 2]) + sum / total, output)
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
        let falloff = |sigma: f64| -0.5 * std::f64::consts::LOG2_E / (sigma * sigma);
        let neighbourhood = Neighbourhood { radius: [radius; 2], border };
        let tap = |[dx, dy]: [isize; 2]| {
            let square = (dx * dx + dy * dy) as usize;
            (1..=radius * radius).contains(&square).then(|| ([dx, dy], (square as f64 * falloff(sigma_space)) as f32))
        };
        let taps = neighbourhood.offsets().filter_map(tap).collect();
        let bilateral = Bilateral { neighbourhood, falloff: falloff(sigma_color) as f32, taps };
        let inputs = self.floats(inputs)?;
        Ok(self.push(Primitive::Spatial(Spatial::Bilateral(bilateral)), &inputs, shape, inputs.len()))
    }
}
