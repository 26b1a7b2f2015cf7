//! The sum of the sizes of a byte picture's two Sobel derivatives, and perhaps its threshold, in one pass.
//!
//! `|x| + |y|` is the larger of `|x + y|` and `|x - y|`, and each of those is twice a sum of three differences.

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, u8x32};

use super::{LineFilter, Row, Window};
use crate::engine::simd::isa::with_simd;
use crate::engine::simd::lanes::{byte_weights, in_order, masks_in_order, weigh_bytes};
use crate::engine::simd::streaming::put;

pub(super) struct GradientFilter {
    /// Sums above this give 255, and the others 0.
    pub(super) threshold: Option<f32>,
}

/// Calls `store` with the first of each 32 samples and half their sums, in the order of [`weigh_bytes`].
#[inline(always)]
fn halves<S: Simd>(simd: S, window: &Window, lines: [&[u8]; 3], mut store: impl FnMut(usize, [i16x16<S>; 2])) {
    let ([left, middle, right], weights) = ([-1, 0, 1].map(|dx| window.place(dx)), byte_weights(simd, [1, -1]));
    let [top, level, bottom] = lines;
    assert!(lines.iter().all(|line| line.len() >= right + window.samples));
    for x in (0..window.samples / 32).map(|vector| 32 * vector) {
        // SAFETY: the lines' lengths were checked above.
        let at = |line: &[u8], place: usize| unsafe { *line.as_ptr().add(place + x).cast::<[u8; 32]>() };
        let pairs = [
            [at(level, right), at(level, left)],
            [at(bottom, middle), at(top, middle)],
            [at(bottom, right), at(top, left)],
            [at(top, right), at(bottom, left)],
        ];
        let mut differences = [weights; 4];
        for (difference, [a, b]) in differences.iter_mut().zip(pairs) {
            *difference = weigh_bytes(u8x32::load_array(simd, a), u8x32::load_array(simd, b), weights);
        }
        let ([across, down, falling, rising], mut sizes) = (differences, weights);
        for (half, size) in sizes.iter_mut().enumerate() {
            *size =
                (across[half] + down[half] + falling[half]).abs().max((across[half] - down[half] + rising[half]).abs());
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
                halves(
                    simd,
                    window,
                    lines,
                    #[inline(always)]
                    |x, [low, high]| {
                        let masks = masks_in_order([low.simd_gt(half).to_vector(), high.simd_gt(half).to_vector()]);
                        put(masks, output.add(x), streams);
                    },
                );
            } else {
                halves(
                    simd,
                    window,
                    lines,
                    #[inline(always)]
                    |x, [low, high]| {
                        let [low, high] = in_order([low + low, high + high]);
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
