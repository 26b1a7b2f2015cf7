//! Demosaics. A lane holds two samples, so even and odd pixels are computed apart with no shuffle and no wasted
//! product, and the weights are constants that compile to shifts and additions.

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8};

use super::vectors::{Integers, read, write};
use super::{LineFilter, Row, Window};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::tasks::lines_mut;
use crate::isa::with_simd;
use crate::primitive::{Demosaic, Quadrant, Stencil};
use crate::surface::{BayerOrder, Element};

const GREEN: usize = 1;

pub(super) struct DemosaicFilter {
    /// Among [`Demosaic::ALL`].
    method: usize,
    order: BayerOrder,
}

impl DemosaicFilter {
    pub(super) fn of(stencil: &Stencil, window: &Window) -> Option<Self> {
        let suits = window.input == window.output && matches!(window.input, Element::U8 | Element::U16);
        let mut all = (0..Demosaic::ALL.len()).flat_map(|method| BayerOrder::ALL.map(|order| Self { method, order }));
        all.find(|it| suits && Demosaic::ALL[it.method].stencil(it.order) == *stencil)
    }
}

/// One row, from the five `lines` around it, which start two samples early. The results are the row's own colour, which
/// lies in the columns of parity `SITE`, green, and the other colour. A lane of `V` is as wide as two samples of `BYTES`.
#[inline(always)]
fn interpolate<S: Arch, V: Integers<S>, const BYTES: usize, const METHOD: usize, const SITE: usize>(
    simd: S,
    splat: impl Fn(i32) -> V,
    lines: [&[u8]; 5],
    mut results: [&mut [u8]; 3],
) {
    let (method, bits, length) = (&Demosaic::ALL[METHOD], 8 * BYTES as u32, results[0].len());
    let (zero, white) = (splat(0), splat((1 << bits) - 1));
    assert!(lines.iter().all(|line| line.len() >= length + 4 * BYTES) && results.iter().all(|it| it.len() == length));
    for at in (0..length / 32).map(|vector| 32 * vector) {
        // The samples from two before a pair of pixels to two after it. Those with no weight are never loaded.
        let mut samples = [[zero; 6]; 5];
        for dy in 0..5 {
            for pair in 0..3 {
                let start = at + 2 * pair * BYTES;
                // SAFETY: the lines' lengths were checked above. A check for each load would slow the loop.
                let both: V = read(simd, unsafe { lines[dy].get_unchecked(start..start + 32) }, 0);
                (samples[dy][2 * pair], samples[dy][2 * pair + 1]) = (both & white, both >> bits & white);
            }
        }
        let (colored, green) = (folded(&samples, SITE), folded(&samples, 1 - SITE));
        let pairs = [
            [colored[0][0], weighed(&green, &method.row, method.shift, &splat, white)],
            [weighed(&colored, &method.cross, method.shift, &splat, white), green[0][0]],
            [
                weighed(&colored, &method.corners, method.shift, &splat, white),
                weighed(&green, &method.column, method.shift, &splat, white),
            ],
        ];
        for (pair, result) in pairs.into_iter().zip(&mut results) {
            write(pair[SITE] | pair[1 - SITE] << bits, result, at);
        }
    }
}

/// For the pixel `x` of a pair: the sum of the samples that share each weight of a [`Quadrant`].
#[inline(always)]
fn folded<V: Copy + std::ops::Add<Output = V>>(samples: &[[V; 6]; 5], x: usize) -> [[V; 3]; 3] {
    let mut sums = [[samples[2][x + 2]; 3]; 3];
    for dy in 0..3 {
        let mut line = samples[2 - dy];
        for column in 0..if dy > 0 { 6 } else { 0 } {
            line[column] = line[column] + samples[2 + dy][column];
        }
        sums[dy] = [line[x + 2], line[x + 1] + line[x + 3], line[x] + line[x + 4]];
    }
    sums
}

#[inline(always)]
fn weighed<S: Arch, V: Integers<S>>(
    sums: &[[V; 3]; 3],
    weights: &Quadrant,
    shift: u32,
    splat: impl Fn(i32) -> V,
    white: V,
) -> V {
    // A factor of two that all the weights share comes off the shift.
    let (weights, sums) = (weights.as_flattened(), sums.as_flattened());
    let spare = weights.iter().fold(0, |all, weight| all | weight).trailing_zeros();
    let mut total = splat(1 << (shift - spare - 1));
    for tap in 0..9 {
        total += sums[tap] * splat((weights[tap] >> spare).into());
    }
    (total >> (shift - spare)).max(splat(0)).min(white)
}

impl LineFilter for DemosaicFilter {
    fn run(&self, window: &Window, Row { isa, y, inputs, earlier, ring, own, .. }: &mut Row) {
        let (input, radius) = (&inputs[0], window.radius);
        window.extend(earlier, input, *y);
        let line = |dy: isize| &window.line(earlier, input, *y, dy.clamp(-radius, radius))[window.place(-2)..];
        let lines = [line(-2), line(-1), line(0), line(1), line(2)];
        let site = u32::from(self.order.color_at(0, *y as u32) == GREEN);
        let mut results = lines_mut(own, ring, *y, window.bytes());
        results.swap(0, self.order.color_at(site, *y as u32));
        macro_rules! compiled {
            ($vector:ident, $bytes:literal) => {
                match (self.method, site) {
                    (0, 0) => compiled!($vector, $bytes, 0, 0),
                    (0, _) => compiled!($vector, $bytes, 0, 1),
                    (_, 0) => compiled!($vector, $bytes, 1, 0),
                    _ => compiled!($vector, $bytes, 1, 1),
                }
            };
            ($vector:ident, $($constant:literal),*) => {
                with_simd!(*isa, simd => {
                    interpolate::<_, _, $($constant),*>(simd, |number| $vector::splat(simd, number as _), lines, results)
                })
            };
        }
        if window.input == Element::U8 { compiled!(i16x16, 1) } else { compiled!(i32x8, 2) }
    }
}
