//! Weighted sums of floats.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::vectors::{load_floats, store_floats};
use super::{LineFilter, Row, Window};
use crate::engine::simd::isa::with_simd;
use crate::primitive::Convolution;
use crate::surface::Element;

/// For each tap: its row of the window, its place in that line, and its weight.
pub(super) struct Weights(Vec<(usize, usize, f32)>);

impl Weights {
    pub(super) fn new(convolution: &Convolution, window: &Window) -> Self {
        Self(
            convolution
                .taps()
                .map(|([dx, dy], weight)| ((dy + window.radius) as usize, window.place(dx), weight))
                .collect(),
        )
    }

    /// Eight sums at a time, so that no addition waits for the one before.
    #[inline(always)]
    fn sum<S: Simd>(&self, simd: S, [input, output]: [Element; 2], lines: &[&[u8]], result: &mut [u8]) {
        let [from, to] = [input, output].map(|element| 32 * element.bytes());
        for (chunk, result) in result.chunks_exact_mut(2 * to).enumerate() {
            let mut sums = [[f32x8::splat(simd, 0.0); 4]; 2];
            for &(row, place, weight) in &self.0 {
                let line = &lines[row][place + 2 * from * chunk..][..2 * from];
                for (half, sums) in sums.iter_mut().enumerate() {
                    for (sum, samples) in sums.iter_mut().zip(load_floats(simd, &line[half * from..], input)) {
                        *sum += samples * weight;
                    }
                }
            }
            store_floats(simd, sums[0], result, output);
            store_floats(simd, sums[1], &mut result[to..], output);
        }
    }
}

impl LineFilter for Weights {
    fn run(&self, window: &Window, Row { isa, y, inputs, earlier, ring, own, .. }: &mut Row) {
        for (lane, input) in inputs.iter().enumerate() {
            window.extend(earlier, input, *y);
            let mut lines = heapless::Vec::<_, { Convolution::MAX_LENGTH }>::new();
            lines.extend(window.lines(earlier, input, *y));
            let result = window.result(own, ring, *y, lane);
            macro_rules! compiled {
                ($($input:ident)*) => {
                    match window.input {
                        $(Element::$input => with_simd!(*isa, simd => self.sum(simd, [Element::$input, window.output], &lines, result)),)*
                        Element::F16 => unreachable!("halves are cast first"),
                    }
                };
            }
            compiled!(U8 U16 I16 F32);
        }
    }
}
