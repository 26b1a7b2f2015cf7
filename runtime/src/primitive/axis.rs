//! Separable resampling: weights for each output column and row.

use super::{StageError, quantize_keeping_sum};
use crate::MAX_SIDE;
use crate::surface::Element;

/// An output's weights add up to `2^WEIGHT_BITS`.
pub(crate) const WEIGHT_BITS: u32 = 14;

/// What each output column, or row, reads: a run of neighbouring inputs with a weight each.
#[derive(Clone, Debug)]
pub struct Axis {
    /// The input's length.
    pub(crate) from: usize,
    pub(crate) taps: usize,
    /// Every run lies inside the input.
    pub(crate) starts: Vec<u32>,
    pub(crate) weights: Vec<i16>,
}

impl Axis {
    /// The most inputs that one output may read.
    pub const MAX_TAPS: usize = 1024;

    /// Output `i` is the mean of inputs from `runs[i].0` on, with the weights `runs[i].1`, which are normalised.
    pub fn weighted(from: u32, runs: impl IntoIterator<Item = (u32, Vec<f64>)>) -> Result<Self, StageError> {
        let from = from as usize;
        let mut trimmed = Vec::new();
        for (start, weights) in runs.into_iter().take(MAX_SIDE as usize + 1) {
            if weights.len() > Self::MAX_TAPS {
                let message = format!("one output would read {} inputs on an axis", weights.len());
                return Err(StageError::new(message, format!("the limit is {}: shrink in two steps", Self::MAX_TAPS)));
            }
            let total: f64 = weights.iter().sum();
            let weights: Vec<f64> = weights.iter().map(|weight| weight / total).collect();
            // A little under 2, so that sums still fit their integers after rounding.
            let bounded = total.is_normal() && weights.iter().map(|weight| weight.abs()).sum::<f64>() <= 1.9;
            if !bounded || start as usize + weights.len() > from {
                let help = "keep each run inside the input, with magnitudes that total at most 1.9 times their sum";
                return Err(StageError::new(format!("output {} of an axis has unusable weights", trimmed.len()), help));
            }
            let weights = quantize_keeping_sum(&weights, WEIGHT_BITS);
            let first = weights.iter().position(|&weight| weight != 0).unwrap_or(0);
            let last = weights.iter().rposition(|&weight| weight != 0).unwrap_or(0);
            trimmed.push((start as usize + first, weights[first..=last].to_vec()));
        }
        let taps = trimmed.iter().map(|(_, weights)| weights.len()).max().unwrap_or(1);
        let mut axis = Self { from, taps, starts: Vec::new(), weights: vec![0; taps * trimmed.len()] };
        for ((first, weights), slots) in trimmed.into_iter().zip(axis.weights.chunks_mut(taps)) {
            let start = first.min(from - taps);
            axis.starts.push(start as u32);
            slots[first - start..].iter_mut().zip(weights).for_each(|(slot, weight)| *slot = weight as i16);
        }
        Ok(axis)
    }

    /// Output `i` is input `indices[i]`.
    pub fn picks(from: u32, indices: impl IntoIterator<Item = u32>) -> Result<Self, StageError> {
        Self::weighted(from, indices.into_iter().map(|index| (index, vec![1.0])))
    }

    pub(crate) fn identity(length: u32) -> Self {
        Self {
            from: length as usize,
            taps: 1,
            starts: (0..length).collect(),
            weights: vec![1 << WEIGHT_BITS; length as usize],
        }
    }

    /// The axis of only these outputs.
    pub(crate) fn subset(&self, outputs: &[usize]) -> Self {
        let weights = outputs.iter().flat_map(|&output| self.run(output).map(|(_, weight)| weight)).collect();
        Self { starts: outputs.iter().map(|&output| self.starts[output]).collect(), weights, ..*self }
    }

    /// The inputs from the first that is read to the last, and this axis over only those.
    pub(crate) fn trimmed(mut self) -> ([u32; 2], Self) {
        let first = self.starts.iter().copied().min().unwrap_or(0);
        let end = self.starts.iter().copied().max().unwrap_or(0) + self.taps as u32;
        self.starts.iter_mut().for_each(|start| *start -= first);
        ([first, end], Self { from: (end - first) as usize, ..self })
    }

    pub(crate) fn len(&self) -> usize {
        self.starts.len()
    }

    /// The inputs and weights of one output.
    pub(crate) fn run(&self, output: usize) -> impl Iterator<Item = (usize, i16)> + Clone {
        (self.starts[output] as usize..).zip(self.weights[output * self.taps..][..self.taps].iter().copied())
    }

    fn is_identity(&self) -> bool {
        self.taps == 1 && self.starts.iter().copied().eq(0..self.from as u32)
    }

    /// The inputs that some output reads, and this axis over only those.
    pub(crate) fn compacted(&self) -> (Vec<usize>, Self) {
        let mut used: Vec<usize> =
            (0..self.len()).flat_map(|output| self.run(output).map(|(input, _)| input)).collect();
        used.sort_unstable();
        used.dedup();
        let starts = self.starts.iter().map(|&start| used.partition_point(|&input| input < start as usize) as u32);
        let axis = Self { from: used.len(), starts: starts.collect(), ..self.clone() };
        (used, axis)
    }
}

/// Rows are blended first, then columns.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Resample {
    pub across: Axis,
    pub down: Axis,
}

impl Resample {
    /// Whether samples are only moved, with no arithmetic.
    pub(crate) fn is_pick(&self) -> bool {
        self.across.taps == 1 && self.down.taps == 1
    }

    pub(crate) fn is_identity(&self) -> bool {
        self.across.is_identity() && self.down.is_identity()
    }

    /// The rounding shifts after blending rows and columns. Between the two a value fills 16 bits, so 8-bit
    /// samples keep 6 bits of fraction.
    pub(crate) const fn shifts(element: Element) -> [u32; 2] {
        let fraction = if matches!(element, Element::U8) { 6 } else { 0 };
        [WEIGHT_BITS - fraction, WEIGHT_BITS + fraction]
    }

    /// The type that holds a value between the two blends.
    pub(crate) fn between(element: Element) -> Element {
        if element == Element::U8 { Element::I16 } else { element }
    }

    pub(crate) fn float_weight(weight: i16) -> f32 {
        f32::from(weight) / (1 << WEIGHT_BITS) as f32
    }
}
