//! Small separable filters of bytes, with both passes in one loop.
//!
//! They give unscaled 16-bit sums, or bytes if they are blurs. They are light enough to be bound by memory, which
//! two loops would each leave idle for half of the time.

use fearless_simd::i16x16;
use fearless_simd::prelude::*;

use super::Window;
use crate::engine::simd::arch::{Arch, IS_ARM};
use crate::engine::simd::lanes::{load_at, look_ahead};
use crate::engine::simd::ring::{CHUNK, MARGIN};
use crate::engine::simd::streaming::put;
use crate::engine::simd::tasks::sum::Line;
use crate::isa::{Token, with_simd};

/// How many samples the pass down runs ahead. A load that straddles two stores waits unless they are long done.
const LEAD: usize = 256;

/// A tap of the pass across: its offset in pixels, and its weight.
pub(super) type Across = (isize, i16);

/// Whether the loops below take these nonzero weights, of which those down are in the pairs that share a multiply.
pub(super) fn suits(down: &[i16], across: usize) -> bool {
    let is_small = |pair: &[i16]| pair.iter().map(|weight| i32::from(*weight).abs()).sum::<i32>() < 128;
    matches!((down.len(), across), (2 | 3, 2 | 3) | (4 | 5, 4 | 5)) && down.chunks(2).all(is_small)
}

/// Whether they also round to bytes with these weights across, from the left.
pub(super) fn is_blur(down: &[i16], across: &[Across]) -> bool {
    let is_even = matches!(across, [(-2, a), (-1, b), (0, _), (1, c), (2, d)] if (a, b) == (d, c));
    // On x86, one pass over nine taps is faster.
    let is_small = IS_ARM && matches!(across, [(-1, a), (0, _), (1, b)] if a == b);
    (is_even || is_small)
        && down.len() == across.len()
        && across.iter().map(|(_, weight)| weight).chain(down).all(|&weight| weight > 0)
}

pub(super) struct TwoPasses<'a> {
    pub(super) window: &'a Window,
    pub(super) down: &'a [Line<'a>],
    pub(super) across: &'a [Across],
    /// What a blur's sums are shifted by. They fit 16 unsigned bits.
    pub(super) shift: Option<u32>,
    pub(super) streams: bool,
}

impl TwoPasses<'_> {
    pub(super) fn run(&self, isa: Token, spare: &mut [u8], output: &mut [u8]) {
        match (self.down.len().div_ceil(2), self.across.len()) {
            (_, 3) if IS_ARM && self.shift.is_some() => {
                with_simd!(isa, simd => self.passes::<_, 2, 3, true>(simd, spare, output))
            }
            _ if self.shift.is_some() => with_simd!(isa, simd => self.passes::<_, 3, 5, true>(simd, spare, output)),
            (1, ..=3) => with_simd!(isa, simd => self.passes::<_, 1, 3, false>(simd, spare, output)),
            (_, 2) => with_simd!(isa, simd => self.passes::<_, 2, 2, false>(simd, spare, output)),
            (_, 3) => with_simd!(isa, simd => self.passes::<_, 2, 3, false>(simd, spare, output)),
            (2, _) => with_simd!(isa, simd => self.passes::<_, 2, 5, false>(simd, spare, output)),
            (_, 4) => with_simd!(isa, simd => self.passes::<_, 3, 4, false>(simd, spare, output)),
            _ => with_simd!(isa, simd => self.passes::<_, 3, 5, false>(simd, spare, output)),
        }
    }

    /// Missing taps are given no weight.
    #[inline(always)]
    fn passes<S: Arch, const PAIRS: usize, const TAPS: usize, const BLURS: bool>(
        &self,
        simd: S,
        spare: &mut [u8],
        output: &mut [u8],
    ) {
        let (samples, step) = (self.window.samples, self.window.surround.step as isize);
        assert_eq!(output.len(), if BLURS { samples } else { 2 * samples });
        assert!(samples.is_multiple_of(CHUNK) && spare.len() >= 2 * (samples + MARGIN));
        let line =
            |index: usize| self.down.get(index).map_or((self.down[0].samples, 0), |it| (it.samples, it.weights[0]));
        let mut down = [([std::ptr::null(); 2], simd.byte_weights([0; 2])); PAIRS];
        for (index, pair) in down.iter_mut().enumerate() {
            let ((a, first), (b, second)) = (line(2 * index), line(2 * index + 1));
            *pair = ([a[..samples].as_ptr(), b[..samples].as_ptr()], simd.byte_weights([first, second]));
        }
        let mut across = [(MARGIN, i16x16::splat(simd, 0)); TAPS];
        for (tap, &(dx, weight)) in across.iter_mut().zip(self.across) {
            assert!((2 * step * dx).unsigned_abs() <= MARGIN);
            *tap = (MARGIN.wrapping_add_signed(2 * step * dx), i16x16::splat(simd, weight));
        }
        let newest =
            self.down.iter().map(|line| line.samples).max_by_key(|samples| samples.as_ptr()).unwrap_or_default();
        let bias = i16x16::splat(simd, S::byte_bias(self.down.iter().map(|line| line.weights[0]).sum(), !BLURS));
        let lead = LEAD.min(samples);
        let (passes, results) = (
            Passes::<S, PAIRS, TAPS, BLURS> { simd, bias, down, across, newest, shift: self.shift.unwrap_or(0) & 15 },
            output.as_mut_ptr(),
        );
        // The border is filled as soon as the pixels that it repeats are there: first the left one, then the right.
        // SAFETY: the lines, the spare line with its margins and the output were checked to be long enough.
        unsafe {
            for x in (0..lead).step_by(CHUNK) {
                passes.down(x, spare.as_mut_ptr());
            }
            self.window.surround.extend(spare, MARGIN, 2);
            let between = spare.as_mut_ptr();
            if self.streams {
                for x in (lead..samples).step_by(CHUNK) {
                    passes.down(x, between);
                    passes.across(x - lead, between, results, true);
                }
            } else {
                for x in (lead..samples).step_by(CHUNK) {
                    passes.down(x, between);
                    passes.across(x - lead, between, results, false);
                }
            }
            self.window.surround.extend(spare, MARGIN, 2);
            for x in (samples - lead..samples).step_by(CHUNK) {
                passes.across(x, spare.as_ptr(), results, self.streams);
            }
        }
    }
}

struct Passes<'a, S: Arch, const PAIRS: usize, const TAPS: usize, const BLURS: bool> {
    simd: S,
    bias: i16x16<S>,
    down: [([*const u8; 2], [i16x16<S>; 2]); PAIRS],
    /// Each by its offset in the spare line.
    across: [(usize, i16x16<S>); TAPS],
    newest: &'a [u8],
    shift: u32,
}

/// Each method takes the chunk of samples from `x` on, which the lines, `between` and `results` must have.
impl<S: Arch, const PAIRS: usize, const TAPS: usize, const BLURS: bool> Passes<'_, S, PAIRS, TAPS, BLURS> {
    #[inline(always)]
    unsafe fn down(&self, x: usize, between: *mut u8) {
        look_ahead(self.newest, x);
        for x in [x, x + 32] {
            let mut sums = [self.bias; 2];
            // SAFETY: as the caller promises.
            unsafe {
                for ([a, b], weights) in self.down {
                    sums = self.simd.add_bytes(
                        sums,
                        [load_at(self.simd, a.add(x)), load_at(self.simd, b.add(x))],
                        weights,
                        !BLURS,
                    );
                }
                let [low, high] = self.simd.in_order(sums);
                put(low.to_bytes(), between.add(MARGIN + 2 * x), false);
                put(high.to_bytes(), between.add(MARGIN + 2 * x + 32), false);
            }
        }
    }

    #[inline(always)]
    unsafe fn across(&self, x: usize, between: *const u8, results: *mut u8, streams: bool) {
        if BLURS {
            for x in [x, x + 32] {
                // SAFETY: as the caller promises.
                unsafe {
                    let halves = [self.blurred(between.add(2 * x)), self.blurred(between.add(2 * x + 32))];
                    put(self.simd.narrow_words(halves), results.add(x), streams);
                }
            }
            return;
        }
        for at in [0, 32, 64, 96].map(|bytes| 2 * x + bytes) {
            let mut sum = i16x16::splat(self.simd, 0);
            // SAFETY: as the caller promises.
            unsafe {
                for (offset, weight) in self.across {
                    sum += load_at(self.simd, between.add(offset + at)).bitcast::<i16x16<S>>() * weight;
                }
                put(sum.to_bytes(), results.add(at), streams);
            }
        }
    }

    /// Taps at the same distance share a multiply.
    #[inline(always)]
    unsafe fn blurred(&self, between: *const u8) -> i16x16<S> {
        let mut sum = i16x16::splat(self.simd, (1_u16 << self.shift >> 1) as i16);
        for tap in 0..TAPS.div_ceil(2) {
            let ((near, weight), (far, _)) = (self.across[tap], self.across[TAPS - 1 - tap]);
            // SAFETY: as the caller promises.
            let [near, far]: [i16x16<S>; 2] = unsafe {
                [load_at(self.simd, between.add(near)).bitcast(), load_at(self.simd, between.add(far)).bitcast()]
            };
            sum += if 2 * tap + 1 == TAPS { near } else { near + far } * weight;
        }
        (sum.cast_unsigned() >> self.shift).cast_signed()
    }
}
