//! Weighted sums of shifted lines, which are the inner loop of stencils and of resampling rows.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x32, u64x4};

use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::{alternate, load, load_signed, look_ahead, signing_offset, store};
use crate::isa::{Token, with_simd};
use crate::primitive::scalar::canonical;
use crate::surface::Element::{self, F32, I16, U8, U16};

/// The samples of a line from pixel 0 on, and their weight at even and at odd pixels.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub(super) samples: &'a [u8],
    pub(super) weights: [i16; 2],
}

/// `(taps . lines + half) >> shift`, saturated.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Sum {
    pub(super) input: Element,
    pub(super) output: Element,
    pub(super) shift: u32,
    pub(super) absolute: bool,
    /// Set if the sum, less this, is known to fit 16 signed bits, which doubles the lanes. A multiple of `2^shift`.
    pub(super) narrow_offset: Option<i32>,
}

/// One or two lines with their weights, ready for the inner loop.
#[derive(Clone, Copy)]
struct Term<'a, S: Arch> {
    lines: [&'a [u8]; 2],
    weights: i16x16<S>,
}

/// Runs `$body` with `$count` and `$term` bound to how many terms there are and a way to get each. The listed counts
/// get their own copy, in which the loop over the terms is unrolled and their weights stay in registers. Up to 32 are
/// at least prepared only once.
macro_rules! with_terms {
    ($count:ident in [$($usual:literal),*], $term:ident => $body:expr) => {
        match $count {
            $($usual => {
                let mut terms = [$term(0); $usual];
                for index in 0..$usual {
                    terms[index] = $term(index);
                }
                let ($count, $term) = ($usual, |index: usize| terms[index]);
                $body
            })*
            ..=32 => {
                let mut terms = heapless::Vec::<_, 32>::new();
                for index in 0..$count {
                    let _ = terms.push($term(index));
                }
                let ($count, $term) = (terms.len(), |index: usize| terms[index]);
                $body
            }
            _ => $body,
        }
    };
}

/// Lets a closure be marked `inline(always)`, without which it would be compiled for the baseline.
#[inline(always)]
pub(super) fn inlined<F>(closure: F) -> F {
    closure
}

/// Pair number `index` of `taps`. An odd one out is paired with itself at no weight.
#[inline(always)]
fn pair_of<'a>(taps: &[Line<'a>], index: usize) -> [Line<'a>; 2] {
    let first = taps[2 * index];
    [first, taps.get(2 * index + 1).copied().unwrap_or(Line { weights: [0; 2], ..first })]
}

/// The 32 samples of `line` from number `x` on.
///
/// # Safety
///
/// The line has them.
#[inline(always)]
unsafe fn samples_at(line: &[u8], x: usize, element: Element) -> &[u8] {
    // SAFETY: as the caller promises.
    unsafe { line.get_unchecked(x * element.bytes()..(x + 32) * element.bytes()) }
}

impl Sum {
    /// Fills `output`, which is whole chunks long.
    pub(super) fn of_lines(&self, isa: Token, taps: &[Line], output: &mut [u8]) {
        // Each arm's constants are compiled into its loop.
        macro_rules! compiled {
            ($method:ident, $sum:expr) => {
                with_simd!(isa, simd => $sum.$method(simd, taps, output))
            };
        }
        let size = |tap: &Line| if tap.weights[0] == tap.weights[1] { i32::from(tap.weights[0]).abs() } else { 128 };
        let (pairs, alone) = taps.as_chunks();
        let are_small = self.input == U8
            && pairs.iter().all(|[a, b]| size(a) + size(b) < 128)
            && alone.iter().all(|tap| size(tap) < 128);
        match *self {
            Self { input: F32, .. } => with_simd!(isa, simd => self.floats(taps, output)),
            Self::FIRST_PASS if are_small => compiled!(small_weights, Self::FIRST_PASS),
            Self::MAGNITUDE if are_small => compiled!(small_weights, Self::MAGNITUDE),
            Self::FIRST_PASS => compiled!(narrow, Self::FIRST_PASS),
            Self::SECOND_PASS => compiled!(narrow, Self::SECOND_PASS),
            Self { narrow_offset: Some(_), input: U8, output: U8, absolute: false, .. } if are_small => {
                compiled!(small_weights, Self { input: U8, output: U8, absolute: false, ..*self })
            }
            Self { narrow_offset: Some(_), input: U8, .. } if are_small => compiled!(small_weights, self),
            Self { narrow_offset: Some(_), input: U8, .. } => compiled!(narrow, Self { input: U8, ..*self }),
            Self { narrow_offset: Some(_), output: U8, absolute: false, .. } => {
                compiled!(narrow, Self { input: I16, output: U8, absolute: false, ..*self })
            }
            Self { narrow_offset: Some(_), .. } => compiled!(narrow, Self { input: I16, ..*self }),
            Self { input: U8, .. } => compiled!(wide, Self { input: U8, ..*self }),
            Self { input: U16, output: U16, absolute: false, .. } => {
                compiled!(wide, Self { input: U16, output: U16, absolute: false, ..*self })
            }
            Self { input: U16, output: U8, absolute: false, .. } => {
                compiled!(wide, Self { input: U16, output: U8, absolute: false, ..*self })
            }
            _ => compiled!(wide, self),
        }
    }

    /// The size of a derivative.
    const MAGNITUDE: Self = Self { input: U8, output: U16, shift: 0, absolute: true, narrow_offset: Some(0) };

    /// Bytes to 16 bits with no rounding. It may wrap, which a second pass undoes if the whole sum fits.
    pub(super) const FIRST_PASS: Self =
        Self { input: U8, output: I16, shift: 0, absolute: false, narrow_offset: Some(0) };

    /// The rest of a derivative.
    const SECOND_PASS: Self = Self { input: I16, ..Self::FIRST_PASS };

    fn half(&self) -> i32 {
        1 << self.shift >> 1
    }

    #[inline(always)]
    fn line<'a>(&self, tap: &Line<'a>, output_bytes: usize) -> &'a [u8] {
        &tap.samples[..output_bytes / self.output.bytes() * self.input.bytes()]
    }

    /// What a 16-bit sum starts from.
    #[inline(always)]
    fn start<S: Arch>(&self, simd: S) -> [i16x16<S>; 2] {
        [i16x16::splat(simd, (self.half() - self.narrow_offset.unwrap_or(0)) as i16); 2]
    }

    /// Rounds, saturates and stores a chunk of 16-bit sums.
    #[inline(always)]
    fn finish<S: Arch>(&self, mut sums: [[i16x16<S>; 2]; 2], output: &mut [u8]) {
        for sum in sums.as_flattened_mut() {
            *sum = (*sum >> (self.shift & 15)) + (self.narrow_offset.unwrap_or(0) >> self.shift) as i16;
            match *self {
                Self { absolute: true, .. } => *sum = sum.abs(),
                Self { output: U16, .. } => *sum = sum.max(0),
                _ => {}
            }
        }
        (0..self.output.bytes()).for_each(|line| look_ahead(output, 64 * line));
        store(sums[0], output, self.output);
        store(sums[1], &mut output[32 * self.output.bytes()..], self.output);
    }

    #[inline(always)]
    fn narrow<S: Arch>(self, simd: S, taps: &[Line], output: &mut [u8]) {
        let length = output.len();
        let term = inlined(
            #[inline(always)]
            |index: usize| {
                let tap @ Line { weights: [even, odd], .. } = &taps[index];
                Term { lines: [self.line(tap, length); 2], weights: alternate(simd, *even, *odd) }
            },
        );
        let count = taps.len();
        with_terms!(count in [2, 3, 4, 5, 7], term => {
            for (chunk, output) in output.chunks_exact_mut(64 * self.output.bytes()).enumerate() {
                let mut sums = [self.start(simd); 2];
                for index in 0..count {
                    let term = term(index);
                    for (half, sums) in sums.iter_mut().enumerate() {
                        // SAFETY: every line is as many samples long as the output.
                        let samples = unsafe { samples_at(term.lines[0], 64 * chunk + 32 * half, self.input) };
                        let [low, high] = load(simd, samples, self.input);
                        *sums = [sums[0] + low * term.weights, sums[1] + high * term.weights];
                    }
                }
                self.finish(sums, output);
            }
        });
    }

    /// As `narrow` for bytes whose weights total under 128 in each pair, two taps to each multiply.
    #[inline(always)]
    fn small_weights<S: Arch>(self, simd: S, taps: &[Line], output: &mut [u8]) {
        if S::MINDS_WEIGHTS && taps.iter().all(|tap| tap.weights[0] >= 0) {
            self.weigh_bytes(simd, taps, output, false);
        } else {
            self.weigh_bytes(simd, taps, output, true);
        }
    }

    #[inline(always)]
    fn weigh_bytes<S: Arch>(self, simd: S, taps: &[Line], output: &mut [u8], are_signed: bool) {
        let bias = S::byte_bias(taps.iter().map(|tap| tap.weights[0]).sum(), are_signed);
        let start = [self.start(simd)[0] + bias; 2];
        let (count, length) = (taps.len().div_ceil(2), output.len());
        let newest = taps.iter().map(|tap| tap.samples).max_by_key(|samples| samples.as_ptr()).unwrap_or_default();
        let term = inlined(
            #[inline(always)]
            |index: usize| {
                let pair = pair_of(taps, index);
                (
                    [self.line(&pair[0], length), self.line(&pair[1], length)],
                    simd.byte_weights([pair[0].weights[0], pair[1].weights[0]]),
                )
            },
        );
        with_terms!(count in [1, 2, 3, 4, 5], term => {
                    for (chunk, output) in output.chunks_exact_mut(64 * self.output.bytes()).enumerate() {
                        look_ahead(newest, 64 * chunk);
        let mut sums = [start; 2];
                        for index in 0..count {
                            let ([a, b], weights) = term(index);
                            for (half, sums) in sums.iter_mut().enumerate() {
                                let x = 64 * chunk + 32 * half;
                                // SAFETY: every line is as many samples long as the output.
                                let (a, b) = unsafe { (samples_at(a, x, U8), samples_at(b, x, U8)) };
                                *sums = simd.add_bytes(*sums, [u8x32::from_slice(simd, a), u8x32::from_slice(simd, b)], weights, are_signed);
                            }
                        }
                        self.finish([simd.in_order(sums[0]), simd.in_order(sums[1])], output);
                    }
                });
    }

    #[inline(always)]
    fn wide<S: Arch>(self, simd: S, taps: &[Line], output: &mut [u8]) {
        let [even, odd] = [0, 1].map(|parity| {
            let total: i32 = taps.iter().map(|tap| i32::from(tap.weights[parity])).sum();
            total.wrapping_mul(signing_offset(self.input)).wrapping_add(self.half()) as u32
        });
        let start: i32x8<S> = u64x4::splat(simd, u64::from(even) | u64::from(odd) << 32).bitcast();
        let length = output.len();
        let term = inlined(
            #[inline(always)]
            |index: usize| {
                let [first, second] = pair_of(taps, index);
                let lines = [self.line(&first, length), self.line(&second, length)];
                Term { lines, weights: simd.pair_weights([first.weights, second.weights]) }
            },
        );
        let count = taps.len().div_ceil(2);
        with_terms!(count in [1, 2, 3, 4, 5], term => {
            for (chunk, output) in output.chunks_exact_mut(32 * self.output.bytes()).enumerate() {
                let mut sums = [[start; 2]; 2];
                for index in 0..count {
                    let Term { lines: [a, b], weights } = term(index);
                    // SAFETY: every line is as many samples long as the output.
                    let (a, b) = unsafe { (samples_at(a, 32 * chunk, self.input), samples_at(b, 32 * chunk, self.input)) };
                    let (a, b) = (load_signed(simd, a, self.input), load_signed(simd, b, self.input));
                    for half in 0..2 {
                        sums[half] = simd.add_pairs(sums[half], simd.pair(a[half], b[half]), weights, 2);
                    }
                }
                for sum in sums.as_flattened_mut() {
                    *sum >>= self.shift & 31;
                    *sum = if self.absolute { sum.abs() } else { *sum };
                }
                store([simd.unpair(sums[0], self.output), simd.unpair(sums[1], self.output)], output, self.output);
            }
        });
    }

    #[inline(always)]
    fn floats(&self, taps: &[Line], output: &mut [u8]) {
        let bytes = output.len();
        let sums: &mut [f32] = cast_slice_mut(output);
        sums.fill(0.0);
        for tap in taps {
            let weight = f32::from(tap.weights[0]) / (1 << self.shift) as f32;
            let line: &[f32] = cast_slice(&tap.samples[..bytes]);
            sums.iter_mut().zip(line).for_each(|(sum, sample)| *sum += weight * sample);
        }
        sums.iter_mut().for_each(|sum| *sum = f32::from_bits(canonical(if self.absolute { sum.abs() } else { *sum })));
    }
}
