//! A matrix over channels, two of them to each multiply-add.

mod direct;
mod groups;
mod pairs;

pub(super) use direct::DirectMatrix;
use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x32};

use super::sum::{Line, Sum};
use super::{Row, Shape, Task};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::{load_signed, signing_offset, store};
use crate::engine::simd::streaming;
use crate::isa::with_simd;
use crate::primitive::{Matrix, Node};
use crate::surface::Element;

pub(super) struct MatrixTask {
    shape: Shape,
    input: Element,
    output: Element,
    /// Weights, padded with zeros, and bias.
    rows: Vec<([i16; 4], i32)>,
    shift: u32,
    simple: Option<(Sum, [i16; 4])>,
}

/// A lone row of bytes' weights in lowest terms, if its sums then fit 16 bits, as those of halves and quarters do.
fn simplified(matrix: &Matrix, elements: [Element; 2]) -> Option<(Sum, [i16; 4])> {
    let ([weights], [Element::U8, Element::U8]) = (&matrix.weights[..], elements) else { return None };
    let dropped = weights.iter().map(|weight| weight.trailing_zeros()).fold(matrix.shift - 1, u32::min);
    let weights: [i16; 4] = std::array::from_fn(|index| weights.get(index).map_or(0, |weight| weight >> dropped));
    let shift = matrix.shift - dropped;
    let fits = 255 * weights.iter().map(|&weight| i32::from(weight).abs()).sum::<i32>() + (1 << shift) < 1 << 15;
    let sum = Sum { input: Element::U8, output: Element::U8, shift, absolute: false, narrow_offset: Some(0) };
    (fits && matrix.biases[0] == 1 << (matrix.shift - 1)).then_some((sum, weights))
}

impl MatrixTask {
    pub(super) fn new(matrix: &Matrix, feeder: &Node, node: &Node) -> Self {
        let row = |(weights, &bias): (&Vec<i16>, &i32)| {
            let total: i32 = weights.iter().map(|&weight| i32::from(weight)).sum();
            let padded = std::array::from_fn(|index| weights.get(index).copied().unwrap_or(0));
            (padded, bias.wrapping_add(total.wrapping_mul(signing_offset(feeder.element))))
        };
        let rows = matrix.weights.iter().zip(&matrix.biases).map(row).collect();
        let simple = simplified(matrix, [feeder.element, node.element]);
        Self { shape: Shape::of(node), input: feeder.element, output: node.element, rows, shift: matrix.shift, simple }
    }

    /// Each row's weights for the two pairs, and its bias.
    #[inline(always)]
    fn vectors<S: Arch>(&self, simd: S) -> [([i16x16<S>; 2], i32x8<S>); 4] {
        let mut rows = [([i16x16::splat(simd, 0); 2], i32x8::splat(simd, 0)); 4];
        for (row, &([a, b, c, d], bias)) in rows.iter_mut().zip(&self.rows) {
            *row =
                ([simd.pair_weights([[a; 2], [b; 2]]), simd.pair_weights([[c; 2], [d; 2]])], i32x8::splat(simd, bias));
        }
        rows
    }

    /// From bytes to bytes, for up to `CHANNELS`.
    #[inline(always)]
    fn of_bytes<S: Arch, const CHANNELS: usize>(
        &self,
        simd: S,
        inputs: [&[u8]; 4],
        lines: &mut [u8],
        [line, bytes]: [usize; 2],
        streams: bool,
    ) {
        let rows = &self.vectors(simd)[..self.rows.len()];
        assert!(inputs.iter().all(|input| input.len() >= bytes) && lines.len() >= (rows.len() - 1) * line + bytes);
        for x in (0..bytes / 32).map(|vector| 32 * vector) {
            let mut pairs = [[[i16x16::splat(simd, 0); 2]; 2]; 2];
            for (pairs, [a, b]) in pairs.iter_mut().zip(inputs.as_chunks().0) {
                // SAFETY: the lengths were checked above.
                let [a, b] = unsafe { [a.get_unchecked(x..x + 32), b.get_unchecked(x..x + 32)] };
                *pairs = simd.pair_bytes(u8x32::from_slice(simd, a), u8x32::from_slice(simd, b));
            }
            for (lane, &(weights, bias)) in rows.iter().enumerate() {
                let low = weigh::<S, CHANNELS>([pairs[0][0], pairs[1][0]], weights, bias);
                let high = weigh::<S, CHANNELS>([pairs[0][1], pairs[1][1]], weights, bias);
                let results =
                    simd.unpair_bytes([simd.shift_sums(low, self.shift & 15), simd.shift_sums(high, self.shift & 15)]);
                // SAFETY: the lengths were checked above.
                unsafe { streaming::put(results, lines.as_mut_ptr().add(lane * line + x), streams) };
            }
        }
    }

    /// The elements are arguments so that the common cases are compiled without branches.
    #[inline(always)]
    fn compute<S: Arch, const CHANNELS: usize>(
        &self,
        simd: S,
        [input, output]: [Element; 2],
        inputs: [&[u8]; 4],
        lines: &mut [u8],
        [line, bytes]: [usize; 2],
    ) {
        let zero = i16x16::splat(simd, 0);
        // With three, as for a colour matrix, their loop is unrolled.
        let rows = &self.vectors(simd)[..if CHANNELS == 3 { 3 } else { self.rows.len() }];
        let shift = self.shift & 31;
        for x in (0..bytes / output.bytes()).step_by(32) {
            let mut samples = [[zero; 2]; 4];
            for (samples, bytes) in samples[..CHANNELS].iter_mut().zip(inputs) {
                *samples = load_signed(simd, &bytes[x * input.bytes()..], input);
            }
            let [a, b, c, d] = samples;
            let halves =
                [[simd.pair(a[0], b[0]), simd.pair(c[0], d[0])], [simd.pair(a[1], b[1]), simd.pair(c[1], d[1])]];
            for (lane, &(weights, bias)) in rows.iter().enumerate() {
                let mut results = [zero; 2];
                for (result, pairs) in results.iter_mut().zip(halves) {
                    let [low, high] = weigh::<S, CHANNELS>(pairs, weights, bias);
                    *result = simd.unpair([low >> shift, high >> shift], output);
                }
                store(results, &mut lines[lane * line + x * output.bytes()..], output);
            }
        }
    }
}

/// A row's sums over 16 pixels.
#[inline(always)]
fn weigh<S: Arch, const CHANNELS: usize>(
    pairs: [[i16x16<S>; 2]; 2],
    weights: [i16x16<S>; 2],
    bias: i32x8<S>,
) -> [i32x8<S>; 2] {
    let sums = bias.simd.add_pairs([bias; 2], pairs[0], weights[0], 2);
    if CHANNELS > 2 { bias.simd.add_pairs(sums, pairs[1], weights[1], CHANNELS - 2) } else { sums }
}

impl Task for MatrixTask {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads_in_place(&self, _input: usize) -> bool {
        true
    }

    fn writes_in_place(&self) -> bool {
        true
    }

    fn run(&self, Row { isa, y, count, inputs, earlier, ring, own, streams, operands, .. }: &mut Row) {
        let channels = inputs.len();
        // A missing channel repeats the last, with a weight of zero.
        let inputs = [0, 1, 2, 3].map(|index| inputs[index.min(inputs.len() - 1)].line(*y, earlier, operands));
        let (lines, lengths) = (&mut own[ring.offset(*y, 0)..], [ring.line, *count * self.shape.bytes]);
        if let Some((sum, weights)) = self.simple.filter(|_| !*streams) {
            let taps = [0, 1, 2, 3].map(|index| Line { samples: inputs[index], weights: [weights[index]; 2] });
            return sum.of_lines(*isa, &taps[..channels], &mut lines[..lengths[1]]);
        }
        const BYTES: [Element; 2] = [Element::U8; 2];
        const WORDS: [Element; 2] = [Element::U16; 2];
        match ([self.input, self.output], channels) {
            (BYTES, ..=2) => with_simd!(*isa, simd => self.of_bytes::<_, 2>(simd, inputs, lines, lengths, *streams)),
            (BYTES, 3) => with_simd!(*isa, simd => self.of_bytes::<_, 3>(simd, inputs, lines, lengths, *streams)),
            (BYTES, _) => with_simd!(*isa, simd => self.of_bytes::<_, 4>(simd, inputs, lines, lengths, *streams)),
            (WORDS, 3) if self.rows.len() == 3 => {
                with_simd!(*isa, simd => self.compute::<_, 3>(simd, WORDS, inputs, lines, lengths))
            }
            (mixed, _) => with_simd!(*isa, simd => self.compute::<_, 4>(simd, mixed, inputs, lines, lengths)),
        }
    }
}
