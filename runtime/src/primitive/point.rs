//! The fixed-point parameters of primitives that read one pixel.

use super::quantize_keeping_sum;
use crate::surface::Element;

/// `out[r] = (weights[r] . in + biases[r]) >> shift`, saturated. The biases include the rounding.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Matrix {
    pub weights: Vec<Vec<i16>>,
    pub biases: Vec<i32>,
    pub shift: u32,
}

impl Matrix {
    /// Coarser weights would be visibly wrong.
    const LEAST_SHIFT: u32 = 9;
    pub(crate) const LARGEST_WEIGHT: f64 = 16.0;

    /// The most precise matrix that has 16-bit weights and cannot overflow 32 bits.
    pub(crate) fn new(rows: &[Vec<f64>], offsets: &[f64], input: Element) -> Option<Self> {
        let (low, high) = input.range()?;
        let peak = i64::from(high.max(-low));
        let in_range = rows.iter().flatten().all(|weight| weight.abs() <= Self::LARGEST_WEIGHT);
        if !in_range || !offsets.iter().all(|offset| offset.abs() <= 1e6) {
            return None;
        }
        (Self::LEAST_SHIFT..=15).rev().find_map(|shift| {
            let mut matrix = Self { weights: Vec::new(), biases: Vec::new(), shift };
            for (row, offset) in rows.iter().zip(offsets) {
                let weights = quantize_keeping_sum(row, shift);
                // Spread the weights' rounding error evenly about the middle of the input's range.
                let one = f64::from(1u32 << shift);
                let drift = row.iter().sum::<f64>() * one - weights.iter().sum::<i64>() as f64;
                let bias = ((offset + 0.5) * one + drift * f64::from(low + high) / 2.0).round() as i64;
                i32::try_from(weights.iter().map(|weight| weight.abs() * peak).sum::<i64>() + bias.abs()).ok()?;
                matrix.weights.push(weights.iter().map(|&weight| i16::try_from(weight).ok()).collect::<Option<_>>()?);
                matrix.biases.push(bias as i32);
            }
            Some(matrix)
        })
    }
}

/// `out = (max(in - black, 0) * multipliers[phase] + 2^31) >> 32`, saturated.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Gain {
    pub black: u16,
    /// Below 2^48.
    pub multipliers: [u64; 4],
}

impl Gain {
    pub(crate) fn new(black: u16, gains: [f64; 4]) -> Option<Self> {
        // Rounding up makes exact halves round up too. Past 65535, every input above black saturates anyway.
        let multipliers = gains.map(|gain| (gain.min(65535.0) * 2f64.powi(32)).ceil() as u64);
        gains.iter().all(|&gain| gain >= 0.0).then_some(Self { black, multipliers })
    }

    pub(crate) fn is_phased(&self) -> bool {
        self.multipliers != [self.multipliers[0]; 4]
    }
}

/// A lookup with an entry for every value of an unsigned input.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Table {
    pub entries: Vec<u16>,
    /// The same function in a sixteenth of the entries, as `((coarse[in >> 4] + in) >> 4) & 255`, which fits a
    /// first-level cache. It exists for 16-to-8-bit curves that rise by at most one in each run of 16 inputs.
    pub coarse: Option<Vec<u16>>,
}

impl Table {
    pub(crate) fn new(entries: Vec<u16>) -> Self {
        let condense = |(cell, run): (usize, &[u16])| {
            let risen = run.iter().filter(|&&entry| entry != run[0]).count() as u16;
            let start = run[0].wrapping_mul(16).wrapping_add(risen);
            let exact = (0..).zip(run).all(|(step, &entry)| (start.wrapping_add(step) >> 4) & 255 == entry);
            exact.then_some(start.wrapping_sub(cell as u16 * 16))
        };
        let coarse = (entries.len() > 256).then(|| entries.chunks(16).enumerate().map(condense).collect()).flatten();
        Self { entries, coarse }
    }
}

/// A function of two unsigned channels, saturated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Combine {
    /// `a + b`.
    Add,
    /// `|a - b|`.
    AbsDiff,
    /// `sqrt(a * a + b * b)`, in single precision, rounded to the nearest integer.
    Hypot,
}
