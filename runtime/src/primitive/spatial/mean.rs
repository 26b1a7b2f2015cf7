//! The exactly rounded mean of a window, at a cost that barely grows with its size.

use super::{Border, Neighbourhood, Spatial, Work};
use crate::primitive::lowering::{UNSIGNED, require};
use crate::primitive::scalar::Samples;
use crate::primitive::{Channel, Lowering, Primitive, StageError};
use crate::surface::Element;

/// `(sum + divisor / 2) / divisor`. Sums too large for 16 bits are passed on as floats, which hold them exactly.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Mean {
    pub neighbourhood: Neighbourhood,
    pub divisor: u32,
    reads_floats: bool,
    /// No input is above this.
    pub peak: u32,
}

impl Mean {
    /// The greatest sum, with its rounding.
    pub(crate) fn greatest_sum(&self) -> u32 {
        self.peak * self.neighbourhood.area() as u32 + self.divisor / 2
    }

    pub(super) fn work(&self) -> Work {
        let steps = self.neighbourhood.sides().map(|side| side.min(2 * side.isqrt())).iter().sum();
        Work { arithmetic: steps, lookups: 0, multiply_adds: steps }
    }

    pub(super) fn sample(&self, input: &Samples, to: Element, at: [usize; 2]) -> u32 {
        let whole = |sample: u32| if self.reads_floats { f32::from_bits(sample) as u32 } else { sample };
        let sum: u32 =
            self.neighbourhood.offsets().map(|offset| whole(self.neighbourhood.read(input, at, offset))).sum();
        let mean = (sum + self.divisor / 2) / self.divisor;
        if to == Element::F32 { (mean as f32).to_bits() } else { mean }
    }
}

impl Lowering {
    /// The rounded mean of unsigned samples over a window of `[width, height]`, both odd and at most 127.
    pub fn mean(&mut self, inputs: &[Channel], window: [usize; 2], border: Border) -> Result<Vec<Channel>, StageError> {
        let (size, element) = self.describe(inputs)?;
        require(UNSIGNED.contains(&element), "mean", "unsigned integers")?;
        require(window.iter().all(|&side| side % 2 == 1 && side <= 127), "mean", "odd sides of at most 127")?;
        let mut pass = |inputs: &[Channel], window: [usize; 2], peak, divisor, output| {
            let reads_floats = self.program.nodes[inputs[0].node].element == Element::F32;
            let mean = Mean { neighbourhood: Neighbourhood::of(window, border), divisor, reads_floats, peak };
            self.push(Primitive::Spatial(Spatial::Mean(mean)), inputs, (size, output), inputs.len())
        };
        let ([width, height], peak) = (window, element.range().unwrap_or_default().1 as u32);
        let area = (width * height) as u32;
        if height == 1 || area <= 9 {
            return Ok(pass(inputs, window, peak, area, element));
        }
        let between = if element == Element::U8 { Element::U16 } else { Element::F32 };
        let columns = pass(inputs, [1, height], peak, 1, between);
        Ok(pass(&columns, [width, 1], peak * height as u32, area, element))
    }
}
