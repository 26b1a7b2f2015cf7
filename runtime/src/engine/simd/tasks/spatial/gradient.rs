//! The sum of the sizes of a byte picture's two Sobel derivatives, and perhaps its threshold, in one pass.
//!
//! It is twice the larger of the diagonal differences between the four 2x2 boxes that hold the pixel. The rows of a
//! group share their boxes, which need no shuffle if even and odd pixels are kept apart.

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, u8x32};

use super::{LineFilter, Row, Window, for_each_line};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::load_at;
use crate::engine::simd::schedule::GROUP;
use crate::engine::simd::streaming::{put_columns, put_line};
use crate::isa::with_simd;

pub(super) struct GradientFilter {
    /// Sums above this give 255, and the others 0.
    pub(super) threshold: Option<f32>,
}

/// Calls `store` with each row, and half the sums of the even and of the odd ones among 32 pixels from `x` on.
///
/// # Safety
///
/// Each line has those pixels and two more.
#[inline(always)]
unsafe fn halves<S: Arch, const LINES: usize>(
    ones: u8x32<S>,
    lines: &[*const u8; LINES],
    x: usize,
    mut store: impl FnMut(usize, [i16x16<S>; 2]),
) {
    let simd = ones.simd;
    let [mut pairs, mut boxes] = [[i16x16::splat(simd, 0); 3]; 2];
    for_each_line!(index, line in lines, {
        let upper = boxes;
        for (dx, (pair, sum)) in pairs.iter_mut().zip(&mut boxes).enumerate() {
            // SAFETY: as the caller promises.
            let next = simd.add_neighbours(unsafe { load_at(simd, line.add(x + dx)) }, ones);
            (*pair, *sum) = (next, *pair + next);
        }
        if let Some(row) = index.checked_sub(2) {
            let even = simd.distance(boxes[1], upper[0]).max(simd.distance(boxes[0], upper[1]));
            store(row, [even, simd.distance(boxes[2], upper[1]).max(simd.distance(boxes[1], upper[2]))]);
        }
    });
}

impl GradientFilter {
    fn rows<const ROWS: usize, const LINES: usize>(&self, window: &Window, row: &mut Row) {
        let (input, samples) = (&row.inputs[0], window.samples);
        (0..ROWS + 2).step_by(3).for_each(|dy| window.extend(row.earlier, input, row.y + dy.min(ROWS - 1)));
        let lines: [_; LINES] = std::array::from_fn(|index| {
            window.line(row.earlier, input, row.y, index as isize - 1)[window.place(-1)..][..samples + 2].as_ptr()
        });
        let results = row.results::<ROWS>(0, samples * window.output.bytes());
        // SAFETY: the lines' lengths were checked above, and the results are this task's.
        with_simd!(row.isa, simd => unsafe { self.compute(simd, &lines, samples, &results) });
    }

    /// # Safety
    ///
    /// Each line has `samples` and two more. The results have as many, and start on a line if they stream.
    #[inline(always)]
    unsafe fn compute<S: Arch, const ROWS: usize, const LINES: usize>(
        &self,
        simd: S,
        lines: &[*const u8; LINES],
        samples: usize,
        results: &([*mut u8; ROWS], bool),
    ) {
        let ones = simd.ones();
        let &(rows, streams) = results;
        let Some(level) = self.threshold else {
            for x in (0..samples).step_by(32) {
                // SAFETY: as the caller promises.
                unsafe {
                    halves(
                        ones,
                        lines,
                        x,
                        #[inline(always)]
                        |row, [even, odd]| {
                            let (low, high) = (even + even).interleave(odd + odd);
                            put_line(low.to_bytes().combine(high.to_bytes()), rows[row].add(2 * x), streams);
                        },
                    );
                }
            }
            return;
        };
        let half = i16x16::splat(simd, (level / 2.0).floor() as i16);
        // SAFETY: as the caller promises.
        unsafe {
            put_columns(
                simd,
                results,
                0..samples,
                #[inline(always)]
                |x, column| {
                    halves(
                        ones,
                        lines,
                        x,
                        #[inline(always)]
                        |row, [even, odd]| {
                            column.put(
                                row,
                                simd.mix_bytes(even.simd_gt(half).to_vector(), odd.simd_gt(half).to_vector()),
                            );
                        },
                    );
                },
            );
        }
    }
}

impl LineFilter for GradientFilter {
    fn takes_groups(&self) -> bool {
        true
    }

    fn run(&self, window: &Window, row: &mut Row) {
        if row.count == 1 { self.rows::<1, 3>(window, row) } else { self.rows::<GROUP, { GROUP + 2 }>(window, row) }
    }
}
