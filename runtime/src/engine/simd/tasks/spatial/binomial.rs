//! The 5x5 binomial blur of bytes, a group of rows at a time.
//!
//! The pass down adds each row to the one above, four times over, and its sums never leave the registers.

use fearless_simd::i16x16;
use fearless_simd::prelude::*;

use super::stencil::StencilFilter;
use super::{LineFilter, Row, Shape, Window, for_each_line};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::load_at;
use crate::engine::simd::ring::CHUNK;
use crate::engine::simd::schedule::GROUP;
use crate::engine::simd::streaming::{Column, put_columns};
use crate::isa::with_simd;
use crate::primitive::{Filter, Stencil};
use crate::surface::Element;
use crate::surface::rows::prefetch;

const WEIGHTS: [i16; 5] = [1, 4, 6, 4, 1];
/// The rows that a group reads.
const LINES: usize = GROUP + 4;

pub(super) fn suits(stencil: &Stencil, window: &Window) -> bool {
    (window.input, window.output, window.surround.step) == (Element::U8, Element::U8, 1)
        && (stencil.radius, stencil.shift) == ([2; 2], 8)
        && stencil.filters == [Filter::separable(&WEIGHTS, &WEIGHTS)]
}

pub(super) struct Binomial {
    /// For rows that are wanted alone.
    single: StencilFilter,
}

impl Binomial {
    pub(super) fn new(stencil: &Stencil, window: &Window) -> Self {
        Self { single: StencilFilter::new(stencil, window) }
    }
}

/// The 32 pixels from `x` on of each row.
///
/// # Safety
///
/// Each line has those pixels, and two more on each side.
#[inline(always)]
unsafe fn blur<S: Arch>(simd: S, lines: &[*const u8; LINES], x: usize, results: Column<GROUP>) {
    let next_group = lines[LINES - 1].addr().wrapping_sub(lines[3].addr());
    let mut above = [[i16x16::splat(simd, 0); 4]; 2];
    for_each_line!(index, line in lines, {
        // SAFETY: as the caller promises.
        let mut sums = simd.binomial(unsafe {
            let left = line.add(x).sub(2);
            let tap = load_at;
            [tap(simd, left), tap(simd, left.add(1)), tap(simd, left.add(2)), tap(simd, left.add(3)), tap(simd, left.add(4))]
        });
        for (sum, above) in sums.iter_mut().zip(&mut above) {
            for above in above {
                (*sum, *above) = (*sum + *above, *sum);
            }
        }
        if let Some(row) = index.checked_sub(4) {
            prefetch(line.wrapping_add(x).wrapping_add(next_group));
            results.put(row, simd.binomial_bytes(sums));
        }
    });
}

impl LineFilter for Binomial {
    fn shape(&self, window: &Window, plain: Shape) -> Shape {
        Shape { spare: LINES * window.line_bytes(), ..plain }
    }

    fn starts_down(&self) -> bool {
        true
    }

    fn takes_groups(&self) -> bool {
        true
    }

    fn run(&self, window: &Window, row: &mut Row) {
        if row.count == 1 {
            return self.single.run(window, row);
        }
        let (samples, margin) = (window.samples, window.margin);
        // The chunks that touch a border are read from copies, since a row in a surface has none.
        let middle = CHUNK..(window.width.saturating_sub(2) / CHUNK * CHUNK).max(CHUNK);
        let copied = || (0..2 * CHUNK).step_by(CHUNK).chain((middle.end - CHUNK..samples).step_by(CHUNK));
        for (lane, input) in row.inputs.iter().enumerate() {
            let (results, mut lines, mut ends) =
                (row.results(lane, samples), [std::ptr::null(); LINES], [std::ptr::null(); LINES]);
            for (index, copy) in
                row.spare[..LINES * window.line_bytes()].chunks_exact_mut(window.line_bytes()).enumerate()
            {
                let line = &window.row(row.earlier, row.operands, input, row.y, index as isize - 2)[..samples];
                for x in copied().filter(|&x| x < samples) {
                    copy[margin + x..][..CHUNK].copy_from_slice(&line[x..][..CHUNK]);
                }
                window.extend_line(copy);
                (lines[index], ends[index]) = (line.as_ptr(), copy.as_ptr().wrapping_add(margin));
            }
            for (lines, columns) in [(&lines, middle.clone()), (&ends, 0..CHUNK), (&ends, middle.end..samples)] {
                // SAFETY: the middle has pixels on both sides and the copies have margins. The results are this task's.
                with_simd!(row.isa, simd => unsafe {
                    put_columns(simd, &results, columns, #[inline(always)] |x, column| blur(simd, lines, x, column));
                });
            }
        }
    }
}
