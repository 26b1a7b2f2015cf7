//! Separable resampling: whole lines are blended first, then each output picks and blends its columns.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x32};

use super::picker::Picker;
use super::sum::{Sum, Tap};
use super::{Blob, Row, Shape, Span, Task};
use crate::engine::simd::isa::with_simd;
use crate::engine::simd::lanes::{dot, narrow, signing_offset, store};
use crate::engine::simd::ring::{MARGIN, padded_bytes};
use crate::primitive::scalar::canonical;
use crate::primitive::{Axis, Node, Resample, WEIGHT_BITS};
use crate::surface::Element;

pub(super) struct ResampleTask {
    shape: Shape,
    resample: Arc<Resample>,
    element: Element,
    /// Picks each output's sample if nothing is blended, else its first two taps.
    picker: Picker,
    /// For each pair of taps in turn, every output's two weights.
    pair_weights: Vec<Span<i16>>,
    /// Of the line that holds blended rows.
    blended_bytes: usize,
}

fn pair_weights(axis: &Axis, pair: usize) -> Vec<i16> {
    let of_output = |weights: &[i16]| [0, 1].map(|tap| weights.get(2 * pair + tap).copied().unwrap_or(0));
    let mut weights: Vec<i16> = axis.weights.chunks(axis.taps).flat_map(of_output).collect();
    weights.resize(padded_bytes(axis.len(), 2), 0);
    weights
}

impl ResampleTask {
    pub(super) fn new(resample: &Arc<Resample>, feeder: &Node, node: &Node, maps: &mut Blob) -> Self {
        let (across, element) = (&resample.across, node.element);
        let (stride, item_bytes) = if resample.is_pick() { (element.bytes(), element.bytes()) } else { (2, 4) };
        let blended_bytes = padded_bytes(feeder.size.width as usize, Resample::between(element).bytes());
        Self {
            shape: Shape { spare: blended_bytes + 2 * MARGIN + 2 * padded_bytes(across.len(), 4), ..Shape::of(node) },
            resample: resample.clone(),
            element,
            picker: Picker::new(across.starts.iter().map(|start| start * stride as u32).collect(), item_bytes, maps),
            pair_weights: (0..across.taps.div_ceil(2)).map(|pair| maps.add(&pair_weights(across, pair))).collect(),
            blended_bytes,
        }
    }

    /// Adds one pair of taps to `sums`, or, for the last, to the finished `output`.
    #[inline(always)]
    fn blend_pair<S: Simd>(
        &self,
        simd: S,
        (pair, weights): (usize, &[i16]),
        picked: &[u8],
        sums: &mut [u8],
        output: &mut [u8],
    ) {
        let (shift, offset) = (Resample::shifts(self.element)[1], signing_offset(self.element));
        let start = i32x8::splat(simd, (offset << WEIGHT_BITS) + (1 << shift >> 1));
        let sign = i16x16::splat(simd, offset as i16);
        let (is_first, is_last) = (pair == 0, pair + 1 == self.pair_weights.len());
        let inputs = picked.as_chunks::<128>().0.iter().zip(weights.as_chunks::<64>().0);
        let outputs = output.chunks_exact_mut(32 * self.element.bytes()).zip(sums.as_chunks_mut::<128>().0);
        for ((output, stored), (picked, weights)) in outputs.zip(inputs) {
            let mut sums = [start; 4];
            for (part, sum) in sums.iter_mut().enumerate() {
                let stored = &mut stored[part * 32..][..32];
                let samples = u8x32::from_slice(simd, &picked[part * 32..][..32]).bitcast::<i16x16<S>>() ^ sign;
                *sum = if is_first { start } else { u8x32::from_slice(simd, stored).bitcast() };
                *sum += dot(samples, i16x16::from_slice(simd, &weights[part * 16..][..16]));
                if is_last { *sum >>= shift } else { sum.to_bytes().store_slice(stored) }
            }
            if is_last {
                let [a, b, c, d] = sums;
                store([narrow([a, b], self.element), narrow([c, d], self.element)], output, self.element);
            }
        }
    }

    fn blend_float_columns(&self, blended: &[f32], output: &mut [u32]) {
        for (x, result) in output[..self.resample.across.len()].iter_mut().enumerate() {
            let taps = self.resample.across.run(x).filter(|&(_, weight)| weight != 0);
            *result = canonical(
                taps.fold(0.0, |sum, (column, weight)| sum + Resample::float_weight(weight) * blended[column]),
            );
        }
    }

    fn rows(&self, y: usize) -> impl Iterator<Item = (usize, i16)> {
        self.resample.down.run(y).filter(|&(_, weight)| weight != 0)
    }
}

impl Task for ResampleTask {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.rows(row).for_each(|(row, _)| visit(row));
    }

    fn run(&self, Row { isa, y, inputs, earlier, ring, own, spare, taps, operands, .. }: &mut Row) {
        let (blended, rest) = spare.split_at_mut(self.blended_bytes + 2 * MARGIN);
        let (picked, sums) = rest.split_at_mut(padded_bytes(self.resample.across.len(), 4));
        let blend_rows = Sum {
            input: self.element,
            output: Resample::between(self.element),
            shift: Resample::shifts(self.element)[0],
            absolute: false,
            narrow_offset: None,
        };
        for (lane, input) in inputs.iter().enumerate() {
            let output = &mut own[ring.offset(*y, lane)..][..self.shape.bytes];
            if self.resample.is_pick() {
                self.picker.run(
                    *isa,
                    operands.maps,
                    &earlier[input.at(self.resample.down.starts[*y] as usize)..],
                    output,
                );
                continue;
            }
            taps.clear();
            taps.extend(self.rows(*y).map(|(row, weight)| Tap { at: input.at(row), weights: [weight; 2] }));
            blend_rows.run(*isa, earlier, taps, &mut blended[..self.blended_bytes]);
            if self.element == Element::F32 {
                self.blend_float_columns(cast_slice(blended), cast_slice_mut(output));
                continue;
            }
            for (pair, weights) in self.pair_weights.iter().enumerate() {
                self.picker.run(*isa, operands.maps, &blended[4 * pair..], picked);
                with_simd!(*isa, simd => self.blend_pair(simd, (pair, weights.of(operands.maps)), picked, sums, output));
            }
        }
    }
}
