//! A matrix over channels, two of them to each multiply-add.

mod bytes;
mod direct;
mod pairs;

use bytes::{pair_bytes, unpair_bytes};
pub(super) use direct::DirectMatrix;
use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x32};

use super::{Row, Shape, Task};
use crate::engine::simd::lanes::{alternate, dot, load_signed, pair, signing_offset, store, unpair};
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
}

impl MatrixTask {
    pub(super) fn new(matrix: &Matrix, feeder: &Node, node: &Node) -> Self {
        let row = |(weights, &bias): (&Vec<i16>, &i32)| {
            let total: i32 = weights.iter().map(|&weight| i32::from(weight)).sum();
            let padded = std::array::from_fn(|index| weights.get(index).copied().unwrap_or(0));
            (padded, bias.wrapping_add(total.wrapping_mul(signing_offset(feeder.element))))
        };
        let rows = matrix.weights.iter().zip(&matrix.biases).map(row).collect();
        Self { shape: Shape::of(node), input: feeder.element, output: node.element, rows, shift: matrix.shift }
    }

    /// From bytes to bytes, for `PAIRS` pairs of channels.
    #[inline(always)]
    fn of_bytes<S: Simd, const PAIRS: usize>(
        &self,
        simd: S,
        inputs: [&[u8]; 4],
        lines: &mut [u8],
        [line, bytes]: [usize; 2],
        streams: bool,
    ) {
        let zero = i16x16::splat(simd, 0);
        let mut rows = [([zero; 2], i32x8::splat(simd, 0)); 4];
        for (row, &([a, b, c, d], bias)) in rows.iter_mut().zip(&self.rows) {
            *row = ([alternate(simd, a, b), alternate(simd, c, d)], i32x8::splat(simd, bias));
        }
        let (rows, shift) = (&rows[..self.rows.len()], self.shift & 31);
        assert!(inputs.iter().all(|input| input.len() >= bytes) && lines.len() >= (rows.len() - 1) * line + bytes);
        for x in (0..bytes / 32).map(|vector| 32 * vector) {
            let mut pairs = [[zero; 4]; PAIRS];
            for (pairs, [a, b]) in pairs.iter_mut().zip(inputs.as_chunks().0) {
                // SAFETY: the lengths were checked above.
                let [a, b] = unsafe { [a.get_unchecked(x..x + 32), b.get_unchecked(x..x + 32)] };
                *pairs = pair_bytes(u8x32::from_slice(simd, a), u8x32::from_slice(simd, b));
            }
            for (lane, (weights, bias)) in rows.iter().enumerate() {
                let mut sums = [*bias; 4];
                for (quarter, sum) in sums.iter_mut().enumerate() {
                    for (pairs, &weights) in pairs.iter().zip(weights) {
                        *sum += dot(pairs[quarter], weights);
                    }
                    *sum >>= shift;
                }
                // SAFETY: the lengths were checked above.
                unsafe { streaming::put(unpair_bytes(sums), lines.as_mut_ptr().add(lane * line + x), streams) };
            }
        }
    }

    /// The elements are arguments so that the common cases are compiled without branches.
    #[inline(always)]
    fn compute<S: Simd>(
        &self,
        simd: S,
        elements: [Element; 2],
        inputs: [&[u8]; 4],
        lines: &mut [u8],
        [line, bytes]: [usize; 2],
    ) {
        let [input, output] = elements;
        let zero = i16x16::splat(simd, 0);
        let mut rows = [(zero, zero, i32x8::splat(simd, 0)); 4];
        for (row, &([a, b, c, d], bias)) in rows.iter_mut().zip(&self.rows) {
            *row = (alternate(simd, a, b), alternate(simd, c, d), i32x8::splat(simd, bias));
        }
        let shift = self.shift & 31;
        for x in (0..bytes / output.bytes()).step_by(32) {
            let mut samples = [[zero; 2]; 4];
            for (samples, bytes) in samples.iter_mut().zip(inputs) {
                *samples = load_signed(simd, &bytes[x * input.bytes()..], input);
            }
            let [a, b, c, d] = samples;
            let pairs = [[pair(a[0], b[0]), pair(c[0], d[0])], [pair(a[1], b[1]), pair(c[1], d[1])]];
            for (lane, &(first, second, bias)) in rows[..self.rows.len()].iter().enumerate() {
                let mut results = [zero; 2];
                for (result, [ab, cd]) in results.iter_mut().zip(pairs) {
                    let low = dot(ab[0], first) + dot(cd[0], second) + bias;
                    let high = dot(ab[1], first) + dot(cd[1], second) + bias;
                    *result = unpair([low >> shift, high >> shift], output);
                }
                store(results, &mut lines[lane * line + x * output.bytes()..], output);
            }
        }
    }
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
        let is_pair = inputs.len() <= 2;
        // A missing channel repeats the last, with a weight of zero.
        let inputs = [0, 1, 2, 3].map(|index| inputs[index.min(inputs.len() - 1)].line(*y, earlier, operands));
        let (lines, lengths) = (&mut own[ring.offset(*y, 0)..], [ring.line, *count * self.shape.bytes]);
        const BYTES: [Element; 2] = [Element::U8; 2];
        const WORDS: [Element; 2] = [Element::U16; 2];
        match [self.input, self.output] {
            BYTES if is_pair => with_simd!(*isa, simd => self.of_bytes::<_, 1>(simd, inputs, lines, lengths, *streams)),
            BYTES => with_simd!(*isa, simd => self.of_bytes::<_, 2>(simd, inputs, lines, lengths, *streams)),
            WORDS => with_simd!(*isa, simd => self.compute(simd, WORDS, inputs, lines, lengths)),
            mixed => with_simd!(*isa, simd => self.compute(simd, mixed, inputs, lines, lengths)),
        }
    }
}
