//! Weighted sums of floats.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::vectors::{load_floats, store_floats};
use super::{LineFilter, Row, Window};
use crate::engine::simd::arch::Arch;
use crate::isa::with_simd;
use crate::primitive::Convolution;
use crate::surface::Element;

pub(super) struct Weights {
    /// For each tap: its row of the window, its place in that row, and its weight.
    taps: Vec<(usize, usize, f32)>,
    is_column: bool,
}

impl Weights {
    pub(super) fn new(convolution: &Convolution, window: &Window) -> Self {
        let is_column = convolution.neighbourhood.radius[0] == 0;
        let place = |dx| if is_column { 0 } else { window.place(dx) };
        let tap = |([dx, dy], weight): ([isize; 2], f32)| ((dy + window.radius) as usize, place(dx), weight);
        Self { taps: convolution.taps().map(tap).collect(), is_column }
    }

    /// Eight sums at a time, so that no addition waits for the one before.
    #[inline(always)]
    fn sum<S: Arch>(&self, simd: S, [input, output]: [Element; 2], lines: &[&[u8]], result: &mut [u8]) {
        let [from, to] = [input, output].map(|element| 32 * element.bytes());
        for (chunk, result) in result.chunks_exact_mut(2 * to).enumerate() {
            let mut sums = [[f32x8::splat(simd, 0.0); 4]; 2];
            for &(row, place, weight) in &self.taps {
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
    fn starts_down(&self) -> bool {
        self.is_column
    }

    fn run(&self, window: &Window, Row { isa, y, inputs, earlier, ring, own, operands, .. }: &mut Row) {
        for (lane, input) in inputs.iter().enumerate() {
            window.extend(earlier, input, *y);
            let mut lines = heapless::Vec::<_, { Convolution::MAX_LENGTH }>::new();
            match self.is_column {
                true => lines
                    .extend((-window.radius..=window.radius).map(|dy| window.row(earlier, operands, input, *y, dy))),
                false => lines.extend(window.lines(earlier, input, *y)),
            }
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
