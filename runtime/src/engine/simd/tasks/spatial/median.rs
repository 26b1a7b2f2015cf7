//! Medians: by networks for 3x3 and 5x5, and otherwise a bit at a time.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u16x16};

use super::nine::{self, Nine};
use super::vectors::{Integers, read, with_integers, write};
use super::{LineFilter, Row, Shape, Window};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::look_ahead;
use crate::isa::{Token, with_simd};
use crate::primitive::Rank;
use crate::primitive::network::{median_of_9, median_of_25, sorted};
use crate::surface::Element;

pub(super) struct Median {
    sides: [usize; 2],
}

impl Median {
    pub(super) fn new(rank: &Rank) -> Self {
        Self { sides: rank.neighbourhood.sides() }
    }
}

/// The lesser and the greater, as a closure that is compiled into its caller.
macro_rules! order {
    () => {
        &mut crate::engine::simd::tasks::sum::inlined(
            #[inline(always)]
            |a: V, b: V| [a.min(b), a.max(b)],
        )
    };
}

/// Defines a median by a network. Neighbouring pixels share columns, so those are sorted first, into `spare`.
macro_rules! network {
    ($name:ident, $median:ident, $side:literal, $places:tt) => {
        #[inline(always)]
        fn $name<S: Arch, V: Integers<S>>(simd: S, window: &Window, rows: &[&[u8]], spare: &mut [u8], output: &mut [u8]) {
            let (pitch, margin, length) = (window.line_bytes(), window.margin, output.len());
            let spare = &mut spare[..$side * pitch];
            assert!(rows.len() == $side && rows.iter().all(|row| row.len() >= length) && pitch >= length + 2 * margin);
            let newest = rows[$side - 1];
            let (rows, ranks) = (each!(row in $places => rows[row].as_ptr()), spare.as_mut_ptr());
            for at in (0..length / 32).map(|index| 32 * index) {
                look_ahead(newest, at);
                // SAFETY: the lengths were checked above. Checks here would take as long as the comparisons.
                unsafe {
                    let column = sorted(each!(row in $places => read_at::<S, V>(simd, rows[row].add(at))), order!());
                    each!(rank in $places => write(column[rank], from_raw_parts_mut(ranks.add(rank * pitch + margin + at), 32), 0));
                }
            }
            spare.chunks_exact_mut(pitch).for_each(|line| window.extend_line(line));
            let (first, step) = (spare[window.place(-$side / 2)..].as_ptr(), window.place(1) - margin);
            for (index, output) in output.chunks_exact_mut(32).enumerate() {
                // SAFETY: a line's margins hold its border.
                let ranks = unsafe {
                    each!(rank in $places => each!(x in $places => read_at::<S, V>(simd, first.add(rank * pitch + x * step + 32 * index))))
                };
                write($median(ranks, order!()), output, 0);
            }
        }
    };
}

/// An array with an expression for each of some numbers.
macro_rules! each {
    ($name:ident in [$($number:literal)*] => $value:expr) => {
        [$({ let $name: usize = $number; $value }),*]
    };
}

/// # Safety
///
/// There are 32 bytes at `address`.
#[inline(always)]
unsafe fn read_at<S: Arch, V: Integers<S>>(simd: S, address: *const u8) -> V {
    // SAFETY: as the caller promises.
    read(simd, unsafe { from_raw_parts(address, 32) }, 0)
}

network!(of_9, median_of_9, 3, [0 1 2]);
network!(of_25, median_of_25, 5, [0 1 2 3 4]);

#[inline(always)]
fn in_one_pass<S: Arch, V: Integers<S>>(simd: S, lines: [&[u8]; 3], step: usize, output: &mut [u8]) {
    assert!(lines.iter().all(|line| line.len() >= output.len() + 2 * step));
    for (index, output) in output.chunks_exact_mut(64).enumerate() {
        look_ahead(lines[2], 64 * index);
        look_ahead(output, 0);
        for half in [0, 32] {
            let at = 64 * index + half;
            // SAFETY: the lengths were checked above.
            let [a, b, c] = unsafe {
                each!(x in [0 1 2] => sorted(each!(y in [0 1 2] => read_at::<S, V>(simd, lines[y].as_ptr().add(at + x * step))), order!()))
            };
            write(median_of_9(each!(rank in [0 1 2] => [a[rank], b[rank], c[rank]]), order!()), output, half);
        }
    }
}

impl Nine for Median {
    #[inline]
    fn of_lines(&self, isa: Token, lines: [&[u8]; 3], step: usize, output: &mut [u8]) {
        with_simd!(isa, simd => in_one_pass::<_, u8x32<_>>(simd, lines, step, output));
    }

    #[inline]
    fn of_columns(&self, columns: [[u8; 3]; 3]) -> i32 {
        let order = &mut |a: u8, b: u8| [a.min(b), a.max(b)];
        let [a, b, c] = each!(x in [0 1 2] => sorted(columns[x], order));
        median_of_9(each!(rank in [0 1 2] => [a[rank], b[rank], c[rank]]), order).into()
    }
}

/// The median is the greatest value that at most half of the window lies below. Each round settles one of its bits.
#[inline(always)]
fn by_bits<S: Arch, V: Integers<S>>(simd: S, element: Element, taps: &[&[u8]], output: &mut [u8]) {
    let bits = 8 * element.bytes() as u32;
    let [zero, one, half, lowest] = {
        let repeat = if bits == 8 { 0x101 } else { 1 };
        let lowest = element.range().unwrap_or_default().0 as u16;
        let [one, half] = [repeat, (taps.len() / 2) as u16 * repeat];
        let splat = u16x16::splat;
        [
            splat(simd, 0).bitcast::<V>(),
            splat(simd, one).bitcast(),
            splat(simd, half).bitcast(),
            splat(simd, lowest).bitcast(),
        ]
    };
    for (index, output) in output.chunks_exact_mut(64).enumerate() {
        let mut medians = [lowest; 2];
        for bit in (0..bits).rev() {
            let (trials, mut below) = ([medians[0] ^ (one << bit), medians[1] ^ (one << bit)], [zero; 2]);
            for tap in taps {
                let tap = &tap[64 * index..64 * index + 64];
                for half in 0..2 {
                    below[half] += read::<S, V>(simd, tap, 32 * half).simd_ge(trials[half]).select(zero, one);
                }
            }
            for part in 0..2 {
                medians[part] = below[part].simd_le(half).select(trials[part], medians[part]);
            }
        }
        write(medians[0], output, 0);
        write(medians[1], output, 32);
    }
}

impl LineFilter for Median {
    fn shape(&self, window: &Window, plain: Shape) -> Shape {
        Shape { spare: if self.starts_down() { self.sides[1] * window.line_bytes() } else { 0 }, ..plain }
    }

    fn starts_down(&self) -> bool {
        matches!(self.sides, [3, 3] | [5, 5])
    }

    fn run(&self, window: &Window, row: &mut Row) {
        if nine::run(self, window, row) {
            return;
        }
        let Row { isa, y, inputs, earlier, ring, own, spare, operands, .. } = row;
        for (lane, input) in inputs.iter().enumerate() {
            let result = window.result(own, ring, *y, lane);
            let mut lines = heapless::Vec::<_, { Rank::MAX_MEDIAN_SIDE.pow(2) }>::new();
            if !self.starts_down() {
                window.extend(earlier, input, *y);
                let reach = self.sides[0] as isize / 2;
                for line in window.lines(earlier, input, *y) {
                    lines.extend((-reach..=reach).map(|dx| &line[window.place(dx)..]));
                }
                with_integers!(*isa, window.input, by_bits(window.input, &lines, result));
                continue;
            }
            lines.extend((-window.radius..window.radius + 1).map(|dy| window.row(earlier, operands, input, *y, dy)));
            match lines.len() {
                3 => with_integers!(*isa, window.input, of_9(window, &lines, spare, result)),
                _ => with_integers!(*isa, window.input, of_25(window, &lines, spare, result)),
            }
        }
    }
}
