//! The sum of the sizes of a byte picture's two Sobel derivatives, and perhaps its threshold, in one pass.
//!
//! `|x| + |y|` is the larger of `|x + y|` and `|x - y|`, and each of those is twice a sum of three differences. Those
//! are differences of neighbouring bytes' sums too, which need no shuffle if even and odd pixels are kept apart.

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, u8x32};

use super::{LineFilter, Row, Window};
use crate::engine::simd::isa::with_simd;
use crate::engine::simd::lanes::{add_pairs, in_order, pair};
use crate::engine::simd::streaming::put;

pub(super) struct GradientFilter {
    /// Sums above this give 255, and the others 0.
    pub(super) threshold: Option<f32>,
}

/// Calls `store` with the first of each 32 pixels, and half the sums of the even ones and of the odd ones.
#[inline(always)]
fn halves<S: Simd>(simd: S, window: &Window, lines: [&[u8]; 3], mut store: impl FnMut(usize, [i16x16<S>; 2])) {
    let (left, zero) = (window.place(-1), i16x16::splat(simd, 0));
    assert!(lines.iter().all(|line| line.len() >= left + 2 + window.samples));
    for x in (0..window.samples / 32).map(|vector| 32 * vector) {
        let mut pairs = [[zero; 3]; 3];
        for (pairs, line) in pairs.iter_mut().zip(lines) {
            for (dx, pair) in pairs.iter_mut().enumerate() {
                // SAFETY: the lines' lengths were checked above.
                *pair = add_pairs(u8x32::load_array_ref(simd, unsafe { &*line.as_ptr().add(left + x + dx).cast() }));
            }
        }
        let ([top, level, bottom], mut sizes) = (pairs, [zero; 2]);
        for (before, size) in sizes.iter_mut().enumerate() {
            let across = level[before + 1] - level[before];
            let (falling, rising) = (bottom[before + 1] - top[before], top[before + 1] - bottom[before]);
            *size = (across + falling).abs().max((across + rising).abs());
        }
        store(x, sizes);
    }
}

impl GradientFilter {
    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, window: &Window, lines: [&[u8]; 3], output: &mut [u8], streams: bool) {
        assert_eq!(output.len(), window.samples * if self.threshold.is_some() { 1 } else { 2 });
        let output = output.as_mut_ptr();
        // SAFETY: the output's length was checked above, and a row that streams starts on a line.
        unsafe {
            if let Some(level) = self.threshold {
                let half = i16x16::splat(simd, (level / 2.0).floor() as i16);
                let is_even = i16x16::splat(simd, 1).to_bytes().simd_eq(1);
                halves(
                    simd,
                    window,
                    lines,
                    #[inline(always)]
                    |x, [even, odd]| {
                        let [even, odd]: [i16x16<S>; 2] =
                            [even.simd_gt(half).to_vector(), odd.simd_gt(half).to_vector()];
                        let masks = is_even.select(even.to_bytes(), odd.to_bytes());
                        put(masks, output.add(x), streams);
                    },
                );
            } else {
                halves(
                    simd,
                    window,
                    lines,
                    #[inline(always)]
                    |x, [even, odd]| {
                        let [low, high] = in_order(pair(even + even, odd + odd));
                        put(low.to_bytes(), output.add(2 * x), streams);
                        put(high.to_bytes(), output.add(2 * x + 32), streams);
                    },
                );
            }
        }
    }
}

impl LineFilter for GradientFilter {
    fn run(&self, window: &Window, Row { isa, y, inputs, earlier, ring, own, streams, .. }: &mut Row) {
        window.extend(earlier, &inputs[0], *y);
        let (lines, output) =
            ([-1, 0, 1].map(|dy| window.line(earlier, &inputs[0], *y, dy)), window.result(own, ring, *y, 0));
        with_simd!(*isa, simd => self.compute(simd, window, lines, output, *streams));
    }
}
