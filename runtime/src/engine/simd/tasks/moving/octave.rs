//! The second pass of a resample of bytes to half or twice the width, as in a pyramid. Away from the edges all outputs
//! weigh alike, so their taps need no shuffles and no tables.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8};

use crate::engine::simd::arch::Arch;
use crate::isa::{Token, with_simd};
use crate::primitive::{Axis, Resample, WEIGHT_BITS};
use crate::surface::Element::U8;

/// The outputs of one turn of a loop.
pub(super) const BLOCK: usize = 32;
/// The fraction bits of the samples between the passes.
const FRACTION: u32 = Resample::shifts(U8)[1] - WEIGHT_BITS;

enum Weights {
    /// Of the inputs from twice the output's index on.
    Down([i16; 6]),
    /// For even and for odd outputs, of the inputs from half their index on.
    Up([[i16; 3]; 2]),
}

pub(super) struct Octave {
    weights: Weights,
    /// Added to those first inputs.
    shift: isize,
    /// The outputs that it computes, in whole blocks.
    pub(super) outputs: Range<usize>,
}

/// The weights of `output` for `N` inputs from `first` on, if it reads no others.
fn weights_from<const N: usize>(axis: &Axis, output: usize, first: isize) -> Option<[i16; N]> {
    let (first, mut weights) = (usize::try_from(first).ok()?, [0; N]);
    for (input, weight) in axis.run(output).filter(|&(_, weight)| weight != 0) {
        *weights.get_mut(input.checked_sub(first)?)? = weight;
    }
    Some(weights)
}

/// The fraction bits that weights have, unless one is negative.
fn fraction_bits(weights: &[i16]) -> Option<u32> {
    let all = weights.iter().fold(1 << WEIGHT_BITS, |all, weight| all | weight);
    (all > 0).then(|| WEIGHT_BITS - all.trailing_zeros())
}

impl Octave {
    pub(super) fn of(Resample { across, down }: &Resample) -> Option<Self> {
        let outputs = BLOCK..(across.len() - 1) / BLOCK * BLOCK;
        let first = across.run(outputs.clone().next()?).find(|&(_, weight)| weight != 0)?.0 as isize;
        let halving = || {
            let shift = first - 2 * BLOCK as isize;
            let at = |output: usize| weights_from(across, output, 2 * output as isize + shift);
            let weights = at(BLOCK)?;
            outputs.clone().all(|output| at(output) == Some(weights)).then_some((Weights::Down(weights), shift))
        };
        let doubling = || {
            let shift = first - BLOCK as isize / 2;
            let at = |output: usize| weights_from(across, output, output as isize / 2 + shift);
            let weights = [at(BLOCK)?, at(BLOCK + 1)?];
            // The upper half of each product must be all of it.
            let is_exact = fraction_bits(weights.as_flattened())? + fraction_bits(&down.weights)? <= FRACTION
                && weights.as_flattened().iter().all(|&weight| weight < 1 << WEIGHT_BITS);
            let is_even = outputs.clone().all(|output| at(output) == Some(weights[output % 2]));
            (is_exact && is_even).then_some((Weights::Up(weights), shift))
        };
        halving().or_else(doubling).map(|(weights, shift)| Self { weights, shift, outputs })
    }

    /// Fills its own outputs. `line` goes on for 8 samples past its last.
    pub(super) fn run(&self, isa: Token, line: &[i16], output: &mut [u8]) {
        let (start, output) = (self.outputs.start, &mut output[self.outputs.clone()]);
        let from = |first: usize| &line[first.wrapping_add_signed(self.shift)..];
        match self.weights {
            Weights::Down(weights) => with_simd!(isa, simd => halve(simd, weights, from(2 * start), output)),
            Weights::Up(weights) => with_simd!(isa, simd => double(simd, weights, from(start / 2), output)),
        }
    }
}

#[inline(always)]
fn halve<S: Arch>(simd: S, [a, b, c, d, e, f]: [i16; 6], line: &[i16], output: &mut [u8]) {
    let weights =
        [simd.pair_weights([[a; 2], [b; 2]]), simd.pair_weights([[c; 2], [d; 2]]), simd.pair_weights([[e; 2], [f; 2]])];
    let blocks = output.as_chunks_mut::<BLOCK>().0.iter_mut().zip(line.windows(2 * BLOCK + 4).step_by(2 * BLOCK));
    for (output, line) in blocks {
        let mut sums = [[i32x8::splat(simd, 0); 2]; 2];
        for (half, sums) in sums.iter_mut().enumerate() {
            for (pair, &weights) in weights.iter().enumerate() {
                let line = &line[BLOCK * half + 2 * pair..][..BLOCK];
                let pairs =
                    simd.unzip_pairs([i16x16::from_slice(simd, &line[..16]), i16x16::from_slice(simd, &line[16..])]);
                *sums = simd.add_pairs(*sums, pairs, weights, 2);
            }
        }
        simd.round_to_bytes([sums[0][0], sums[0][1], sums[1][0], sums[1][1]]).store_array(output);
    }
}

#[inline(always)]
fn double<S: Arch>(simd: S, weights: [[i16; 3]; 2], line: &[i16], output: &mut [u8]) {
    let blocks = output.as_chunks_mut::<BLOCK>().0.iter_mut().zip(line.windows(BLOCK / 2 + 2).step_by(BLOCK / 2));
    for (output, line) in blocks {
        let mut sums = [i16x16::splat(simd, 1 << FRACTION >> 1); 2];
        for (sum, weights) in sums.iter_mut().zip(&weights) {
            for (tap, &weight) in weights.iter().enumerate() {
                *sum += simd.mul_fraction(i16x16::from_slice(simd, &line[tap..][..16]), weight << (15 - WEIGHT_BITS));
            }
        }
        simd.mix_bytes(sums[0] >> FRACTION, sums[1] << (8 - FRACTION)).store_array(output);
    }
}
