//! Weighted sums over a pixel's neighbours.

use super::{Neighbourhood, Spatial, Work};
use crate::primitive::lowering::require;
use crate::primitive::scalar::{Samples, canonical, float_sum, rounded_sum, saturate};
use crate::primitive::{Channel, Lowering, Primitive, StageError, phase};
use crate::surface::{Element, MAX_PLANES};

/// What a stencil reads outside its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Border {
    /// The nearest pixel.
    Replicate,
    /// Mirrors without repeating the edge pixel, which keeps the Bayer phase.
    Mirror,
    /// Zero.
    Zero,
}

impl Border {
    /// The index that stands in for `index` on an axis of `length`, or `None` for zero.
    pub(crate) fn resolve(self, index: isize, length: usize) -> Option<usize> {
        let last = length as isize - 1;
        match self {
            _ if (0..=last).contains(&index) => Some(index as usize),
            Self::Replicate => Some(index.clamp(0, last) as usize),
            Self::Mirror => Some((last - (index.rem_euclid((2 * last).max(1)) - last).abs()) as usize),
            Self::Zero => None,
        }
    }
}

/// A stencil's weights for one output, row by row.
#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// One set, or one for each phase.
    pub(crate) phases: Vec<Vec<i16>>,
}

impl Filter {
    /// The same weights everywhere.
    pub fn new(weights: Vec<i16>) -> Self {
        Self { phases: vec![weights] }
    }

    /// The product of a row and a column of weights. Engines find the two passes again by themselves.
    pub fn separable(across: &[i16], down: &[i16]) -> Self {
        Self::new(down.iter().flat_map(|&row| across.iter().map(move |&column| row.saturating_mul(column))).collect())
    }

    /// Weights for the top-left, top-right, bottom-left and bottom-right pixel of every 2x2 cell.
    pub fn by_phase(weights: [Vec<i16>; 4]) -> Self {
        Self { phases: weights.into() }
    }

    pub(crate) fn is_phased(&self) -> bool {
        self.phases.len() > 1
    }

    pub(crate) fn at(&self, x: usize, y: usize) -> &[i16] {
        &self.phases[phase(x, y) % self.phases.len()]
    }

    /// A row and a column whose product is this filter, if two passes are less work than one.
    pub(crate) fn factors(&self, width: usize) -> Option<(Vec<i16>, Vec<i16>)> {
        let [weights] = &self.phases[..] else { return None };
        let first = weights.chunks(width).find(|row| row.iter().any(|&weight| weight != 0))?;
        let divisor = first.iter().fold(0, |divisor, &weight| gcd(divisor, weight.unsigned_abs()));
        let across: Vec<i16> = first.iter().map(|&weight| (i32::from(weight) / i32::from(divisor)) as i16).collect();
        let pivot = across.iter().position(|&weight| weight != 0)?;
        let down: Vec<i16> = weights.chunks(width).map(|row| row[pivot].wrapping_div(across[pivot])).collect();
        let count = |weights: &[i16]| weights.iter().filter(|&&weight| weight != 0).count();
        let saves = count(&across) + count(&down) < count(weights);
        (saves && Self::separable(&across, &down).phases[0] == *weights).then_some((across, down))
    }

    /// The most negative and the most positive total of weights in any phase.
    fn totals(&self) -> (i64, i64) {
        let total = |weights: &[i16], sign: i64| weights.iter().map(|&weight| (sign * i64::from(weight)).max(0)).sum();
        let most = |sign| self.phases.iter().map(|weights| total(weights, sign)).max().unwrap_or(0i64);
        (-most(-1), most(1))
    }
}

fn gcd(a: u16, b: u16) -> u16 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Filters that share a window: `out = (weights . neighbours + half) >> shift`, saturated.
#[derive(Clone, Debug, PartialEq)]
pub struct Stencil {
    pub(crate) radius: [usize; 2],
    pub(crate) filters: Vec<Filter>,
    pub(crate) shift: u32,
    pub(crate) border: Border,
    pub(crate) absolute: bool,
}

impl Stencil {
    /// The longest side of a window.
    pub const MAX_SIDE: usize = 15;
    /// The longest window of one row or column.
    pub const MAX_LENGTH: usize = 63;

    /// Filters over a window of `[width, height]`, both odd, whose sums are divided by `2^shift`.
    pub fn new(window: [usize; 2], filters: Vec<Filter>, shift: u32, border: Border) -> Result<Self, StageError> {
        let most = if window.contains(&1) { Self::MAX_LENGTH } else { Self::MAX_SIDE };
        if window.iter().any(|&side| side % 2 == 0 || side > most) {
            let help = format!("each side must be odd, and at most {most}");
            return Err(StageError::new(format!("a stencil cannot have a window of {window:?}"), help));
        }
        let fills_window = |weights: &Vec<i16>| weights.len() == window[0] * window[1];
        if filters.is_empty() || !filters.iter().flat_map(|filter| &filter.phases).all(fills_window) {
            return Err(StageError::new("a stencil's weights do not fill its window", "give one for each pixel of it"));
        }
        if shift > 16 || filters.iter().map(Filter::totals).any(|(negative, positive)| positive - negative >= 1 << 15) {
            let help = "keep `shift` at most 16, and the weights' magnitudes under 32768 in total";
            return Err(StageError::new("a stencil's sum could overflow", help));
        }
        Ok(Self { radius: window.map(|side| side / 2), filters, shift, border, absolute: false })
    }

    /// Takes each result's magnitude before it is saturated.
    pub fn absolute(self) -> Self {
        Self { absolute: true, ..self }
    }

    pub(crate) fn width(&self) -> usize {
        2 * self.radius[0] + 1
    }

    pub(crate) fn height(&self) -> usize {
        2 * self.radius[1] + 1
    }

    pub(crate) fn half(&self) -> i32 {
        (1 << self.shift) >> 1
    }

    /// Whether every filter is its own mirror image, both across and down.
    pub(crate) fn is_symmetric(&self) -> bool {
        self.filters.iter().flat_map(|filter| &filter.phases).all(|weights| {
            let rows = || weights.chunks(self.width());
            rows().eq(rows().rev()) && rows().all(|row| row.iter().eq(row.iter().rev()))
        })
    }

    /// A weight as float stencils use it.
    pub(crate) fn float_weight(&self, weight: i16) -> f32 {
        f32::from(weight) / (1 << self.shift) as f32
    }

    pub(crate) fn neighbourhood(&self) -> Neighbourhood {
        Neighbourhood { radius: self.radius, border: self.border }
    }

    pub(super) fn is_phased(&self) -> bool {
        self.filters.iter().any(Filter::is_phased)
    }

    pub(super) fn work(&self) -> Work {
        // Most are separable or sparse, and engines find that out.
        Work { arithmetic: self.width() + self.height(), lookups: 0, multiply_adds: self.width() * self.height() }
    }

    pub(super) fn sample(&self, inputs: &[&Samples], lane: usize, output: Element, [x, y]: [usize; 2]) -> u32 {
        let (input, filter) = (inputs[lane / self.filters.len()], &self.filters[lane % self.filters.len()]);
        let samples = self.neighbourhood().offsets().map(|offset| self.neighbourhood().read(input, [x, y], offset));
        let taps = filter.at(x, y).iter().copied().zip(samples);
        if output == Element::F32 {
            let sum = float_sum(taps.map(|(weight, sample)| (self.float_weight(weight), sample)));
            return canonical(if self.absolute { sum.abs() } else { sum });
        }
        let sum = rounded_sum(taps.map(|(weight, sample)| (weight.into(), sample)), self.shift);
        saturate(if self.absolute { sum.abs() } else { sum }, output)
    }

    /// The bounds of a sum with its rounding, for inputs from `low` to `high`.
    pub(crate) fn sum_range(&self, filter: &Filter, (low, high): (i32, i32)) -> (i64, i64) {
        let ((negative, positive), half) = (filter.totals(), i64::from(self.half()));
        let (low, high) = (i64::from(low), i64::from(high));
        (negative * high + positive * low + half, positive * high + negative * low + half)
    }
}

impl Lowering {
    /// Every filter of `stencil` on the first input, then on the second, and so on.
    pub fn stencil(
        &mut self,
        inputs: &[Channel],
        stencil: Stencil,
        output: Element,
    ) -> Result<Vec<Channel>, StageError> {
        let (size, element) = self.describe(inputs)?;
        let (lanes, is_float) = (inputs.len() * stencil.filters.len(), element.range().is_none());
        require(lanes <= MAX_PLANES, "stencil", "at most 4 results")?;
        require(is_float == output.range().is_none(), "stencil", "floats both in and out, or integers")?;
        require(!is_float || !stencil.is_phased(), "stencil", "integers to filter by phase")?;
        self.blend(Primitive::Spatial(Spatial::Stencil(stencil)), inputs, (size, output), lanes)
    }
}
