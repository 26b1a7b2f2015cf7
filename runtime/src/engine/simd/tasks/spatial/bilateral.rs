//! The bilateral filter, eight pixels at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, u32x8};

use super::vectors::{read, store_floats};
use super::{LineFilter, Row, Window};
use crate::engine::simd::arch::Arch;
use crate::isa::with_simd;
use crate::primitive::Bilateral;

/// The rows of the window, for one channel.
type Lines<'a> = heapless::Vec<&'a [u8], 31>;

/// Each step is taken for all four vectors before the next, since one vector's steps all wait for each other.
#[inline(always)]
fn weights<S: Arch>(powers: [f32x8<S>; 4]) -> [f32x8<S>; 4] {
    macro_rules! each {
        ($part:ident => $value:expr) => {
            [
                {
                    let $part = 0;
                    $value
                },
                {
                    let $part = 1;
                    $value
                },
                {
                    let $part = 2;
                    $value
                },
                {
                    let $part = 3;
                    $value
                },
            ]
        };
    }
    let bits = each!(part => powers[part].max(Bilateral::LEAST_POWER).to_int::<i32x8<S>>().bitcast::<u32x8<S>>());
    let mantissas = each!(part => (bits[part] & Bilateral::FRACTION | Bilateral::ONE).bitcast::<f32x8<S>>());
    let bends = each!(part => mantissas[part] * mantissas[part] + 2.0);
    each!(part => (bits[part] & !Bilateral::FRACTION).bitcast::<f32x8<S>>() * bends[part])
}

impl Bilateral {
    #[inline(always)]
    fn filter<S: Arch, const N: usize>(&self, simd: S, window: &Window, row: &mut Row) {
        let lines: [Lines; N] =
            std::array::from_fn(|lane| window.lines(row.earlier, &row.inputs[lane], row.y).collect());
        let zeros = [[f32x8::splat(simd, 0.0); 4]; N];
        for chunk in 0..window.samples / 32 {
            let (mut centres, mut sums, mut totals) = (zeros, zeros, [f32x8::splat(simd, Self::CENTRE); 4]);
            for (centres, lines) in centres.iter_mut().zip(&lines) {
                for (part, centre) in centres.iter_mut().enumerate() {
                    *centre = read(simd, lines[window.radius as usize], window.margin + 128 * chunk + 32 * part);
                }
            }
            for &([dx, dy], exponent) in self.taps.iter() {
                let (mut near, at) = ([&[0; 128][..]; N], window.place(dx) + 128 * chunk);
                for (near, lines) in near.iter_mut().zip(&lines) {
                    *near = &lines[(dy + window.radius) as usize][at..at + 128];
                }
                let mut powers = totals;
                for (part, result) in powers.iter_mut().enumerate() {
                    let first = read::<S, f32x8<S>>(simd, near[0], 32 * part) - centres[0][part];
                    let mut distance = if N == 1 { first } else { first.abs() };
                    for lane in 1..N {
                        distance += (read::<S, f32x8<S>>(simd, near[lane], 32 * part) - centres[lane][part]).abs();
                    }
                    *result = f32x8::splat(simd, exponent) - distance * distance;
                }
                for (part, weight) in weights(powers).into_iter().enumerate() {
                    totals[part] += weight;
                    for lane in 0..N {
                        sums[lane][part] +=
                            weight * (read::<S, f32x8<S>>(simd, near[lane], 32 * part) - centres[lane][part]);
                    }
                }
            }
            for (lane, mut means) in centres.into_iter().enumerate() {
                for (part, mean) in means.iter_mut().enumerate() {
                    *mean = (*mean + sums[lane][part] / totals[part]) * self.unit;
                }
                let result = &mut window.result(row.own, &row.ring, row.y, lane)[32 * window.output.bytes() * chunk..];
                store_floats(simd, means, result, window.output);
            }
        }
    }
}

impl LineFilter for Bilateral {
    fn run(&self, window: &Window, row: &mut Row) {
        row.inputs.iter().for_each(|input| window.extend(row.earlier, input, row.y));
        match row.inputs.len() {
            1 => with_simd!(row.isa, simd => self.filter::<_, 1>(simd, window, row)),
            2 => with_simd!(row.isa, simd => self.filter::<_, 2>(simd, window, row)),
            _ => with_simd!(row.isa, simd => self.filter::<_, 3>(simd, window, row)),
        }
    }
}
