//! Weighted sums of shifted lines, which are the inner loop of stencils and of resampling rows.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u64x4};

use crate::engine::cpu::isa::{Token, with_simd};
use crate::engine::cpu::lanes::{alternate, dot, load, load_signed, pair, signing_offset, store, unpair};
use crate::primitive::scalar::canonical;
use crate::surface::Element::{self, F32, I16, U8, U16};

/// A line, and its weight at even and at odd pixels.
#[derive(Clone, Copy)]
pub(in crate::engine::cpu) struct Tap {
    /// Where the sample for pixel 0 lies.
    pub(super) at: usize,
    pub(super) weights: [i16; 2],
}

/// `(taps . lines + half) >> shift`, saturated.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub(super) input: Element,
    pub(super) output: Element,
    pub(super) shift: u32,
    pub(super) absolute: bool,
    /// Set if the sum, less this, is known to fit 16 signed bits, which doubles the lanes. A multiple of `2^shift`.
    pub(super) narrow_offset: Option<i32>,
}

impl Sum {
    /// Fills `output`, which is whole chunks long, from lines in `memory`.
    pub(super) fn run(&self, isa: Token, memory: &[u8], taps: &[Tap], output: &mut [u8]) {
        match (self.narrow_offset, self.input) {
            (_, F32) => with_simd!(isa, simd => self.floats(memory, taps, output)),
            (Some(offset), U8) => with_simd!(isa, simd => self.narrow(simd, U8, offset, memory, taps, output)),
            (Some(offset), _) => with_simd!(isa, simd => self.narrow(simd, I16, offset, memory, taps, output)),
            (None, U8) => with_simd!(isa, simd => self.wide(simd, U8, memory, taps, output)),
            (None, U16) => with_simd!(isa, simd => self.wide(simd, U16, memory, taps, output)),
            (None, _) => with_simd!(isa, simd => self.wide(simd, I16, memory, taps, output)),
        }
    }

    fn half(&self) -> i32 {
        1 << self.shift >> 1
    }

    #[inline(always)]
    fn narrow<S: Simd>(&self, simd: S, input: Element, offset: i32, memory: &[u8], taps: &[Tap], output: &mut [u8]) {
        let start = i16x16::splat(simd, (self.half() - offset) as i16);
        let (shift, restore) = (self.shift & 15, i16x16::splat(simd, (offset >> self.shift) as i16));
        let floor = i16x16::splat(simd, if self.output == U16 { 0 } else { i16::MIN });
        let (step, half_step) = (64 * input.bytes(), 32 * self.output.bytes());
        for (chunk, output) in output.chunks_exact_mut(2 * half_step).enumerate() {
            let mut sums = [start; 4];
            for tap in taps {
                let line = &memory[tap.at + chunk * step..][..step];
                let weights = alternate(simd, tap.weights[0], tap.weights[1]);
                let ([a, b], [c, d]) = (load(simd, line, input), load(simd, &line[step / 2..], input));
                sums = [sums[0] + a * weights, sums[1] + b * weights, sums[2] + c * weights, sums[3] + d * weights];
            }
            for sum in &mut sums {
                let value = (*sum >> shift) + restore;
                *sum = if self.absolute { value.abs() } else { value.max(floor) };
            }
            store([sums[0], sums[1]], output, self.output);
            store([sums[2], sums[3]], &mut output[half_step..], self.output);
        }
    }

    #[inline(always)]
    fn wide<S: Simd>(&self, simd: S, input: Element, memory: &[u8], taps: &[Tap], output: &mut [u8]) {
        let [even, odd] = [0, 1].map(|parity| {
            let total: i32 = taps.iter().map(|tap| i32::from(tap.weights[parity])).sum();
            total.wrapping_mul(signing_offset(input)).wrapping_add(self.half()) as u32
        });
        let start: i32x8<S> = u64x4::splat(simd, u64::from(even) | u64::from(odd) << 32).bitcast();
        let (shift, step) = (self.shift & 31, 32 * input.bytes());
        let (pairs, single) = taps.as_chunks::<2>();
        let single = single.first().map(|&tap| [tap, Tap { weights: [0; 2], ..tap }]);
        for (chunk, output) in output.chunks_exact_mut(32 * self.output.bytes()).enumerate() {
            let mut sums = [[start; 2]; 2];
            for taps in pairs {
                add_pair(simd, &mut sums, input, &memory[chunk * step..], taps);
            }
            if let Some(taps) = &single {
                add_pair(simd, &mut sums, input, &memory[chunk * step..], taps);
            }
            for sum in sums.as_flattened_mut() {
                *sum = if self.absolute { (*sum >> shift).abs() } else { *sum >> shift };
            }
            store([unpair(sums[0], self.output), unpair(sums[1], self.output)], output, self.output);
        }
    }

    #[inline(always)]
    fn floats(&self, memory: &[u8], taps: &[Tap], output: &mut [u8]) {
        let bytes = output.len();
        let sums: &mut [f32] = cast_slice_mut(output);
        sums.fill(0.0);
        for tap in taps {
            let weight = f32::from(tap.weights[0]) / (1 << self.shift) as f32;
            let line: &[f32] = cast_slice(&memory[tap.at..][..bytes]);
            sums.iter_mut().zip(line).for_each(|(sum, sample)| *sum += weight * sample);
        }
        sums.iter_mut().for_each(|sum| *sum = f32::from_bits(canonical(if self.absolute { sum.abs() } else { *sum })));
    }
}

#[inline(always)]
fn add_pair<S: Simd>(simd: S, sums: &mut [[i32x8<S>; 2]; 2], input: Element, memory: &[u8], [a, b]: &[Tap; 2]) {
    let weights = pair(alternate(simd, a.weights[0], a.weights[1]), alternate(simd, b.weights[0], b.weights[1]))[0];
    let (a, b) = (load_signed(simd, &memory[a.at..], input), load_signed(simd, &memory[b.at..], input));
    for half in 0..2 {
        let [low, high] = pair(a[half], b[half]);
        sums[half] = [sums[half][0] + dot(low, weights), sums[half][1] + dot(high, weights)];
    }
}
