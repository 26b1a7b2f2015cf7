//! Medians: by networks for 3x3 and 5x5, and otherwise a bit at a time.

use fearless_simd::prelude::*;
use fearless_simd::u16x16;

use super::vectors::{Integers, read, with_integers, write};
use super::{LineFilter, Row, Shape, Window};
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

/// The vectors at `$at` in each of some lines.
macro_rules! read_each {
    ($simd:expr, $lines:expr, $at:expr, [$($index:literal)*]) => {
        [$(read::<S, V>($simd, $lines[$index], $at)),*]
    };
}

#[inline(always)]
fn of_9<S: Simd, V: Integers<S>>(simd: S, window: &Window, lines: &[&[u8]], output: &mut [u8]) {
    let length = output.len();
    let [left, middle, right] = [-1, 0, 1].map(|dx| [0, 1, 2].map(|row| &lines[row][window.place(dx)..][..length]));
    for at in (0..length / 32).map(|index| 32 * index) {
        let a = sorted(read_each!(simd, left, at, [0 1 2]), order!());
        let b = sorted(read_each!(simd, middle, at, [0 1 2]), order!());
        let c = sorted(read_each!(simd, right, at, [0 1 2]), order!());
        write(median_of_9([[a[0], b[0], c[0]], [a[1], b[1], c[1]], [a[2], b[2], c[2]]], order!()), output, at);
    }
}

/// Five pixels share each column, so the columns are sorted first, into `spare`.
#[inline(always)]
fn of_25<S: Simd, V: Integers<S>>(simd: S, window: &Window, lines: &[&[u8]], spare: &mut [u8], output: &mut [u8]) {
    let (pitch, margin) = (window.line_bytes(), window.margin);
    let lines = [0, 1, 2, 3, 4].map(|row| lines[row]);
    for at in (margin..margin + output.len()).step_by(32) {
        for (rank, vector) in sorted(read_each!(simd, lines, at, [0 1 2 3 4]), order!()).into_iter().enumerate() {
            write(vector, spare, rank * pitch + at);
        }
    }
    spare.chunks_exact_mut(pitch).take(5).for_each(|line| window.extend_line(line));
    // No step is longer than four 16-bit channels. Saying so spares the loop its checks.
    let step = (window.place(1) - margin).min(8);
    let ranks = [0, 1, 2, 3, 4].map(|rank| &spare[rank * pitch + window.place(-2)..][..output.len() + 32]);
    for at in (0..output.len() / 32).map(|index| 32 * index) {
        macro_rules! ranks {
            ($($rank:literal)*) => {[$({
                let near = &ranks[$rank][at..at + 64];
                let [a, b, c, d, e] = [0, step, 2 * step, 3 * step, 4 * step];
                [read::<S, V>(simd, near, a), read(simd, near, b), read(simd, near, c), read(simd, near, d), read(simd, near, e)]
            }),*]};
        }
        write(median_of_25(ranks!(0 1 2 3 4), order!()), output, at);
    }
}

/// The median is the greatest value that at most half of the window lies below. Each round settles one of its bits.
#[inline(always)]
fn by_bits<S: Simd, V: Integers<S>>(simd: S, element: Element, taps: &[&[u8]], output: &mut [u8]) {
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
        Shape { spare: if self.sides == [5, 5] { 5 * window.line_bytes() } else { 0 }, ..plain }
    }

    fn run(&self, window: &Window, Row { isa, y, inputs, earlier, ring, own, spare, .. }: &mut Row) {
        for (lane, input) in inputs.iter().enumerate() {
            if self.sides != [5, 5] {
                window.extend(earlier, input, *y);
            }
            let lines: heapless::Vec<_, { Rank::MAX_MEDIAN_SIDE }> = window.lines(earlier, input, *y).collect();
            let result = window.result(own, ring, *y, lane);
            match self.sides {
                [3, 3] => with_integers!(*isa, window.input, of_9(window, &lines, result)),
                [5, 5] => with_integers!(*isa, window.input, of_25(window, &lines, spare, result)),
                [width, _] => {
                    let reach = width as isize / 2;
                    let mut taps = heapless::Vec::<_, { Rank::MAX_MEDIAN_SIDE.pow(2) }>::new();
                    lines.iter().for_each(|line| taps.extend((-reach..=reach).map(|dx| &line[window.place(dx)..])));
                    with_integers!(*isa, window.input, by_bits(window.input, &taps, result));
                }
            }
        }
    }
}
