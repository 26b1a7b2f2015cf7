//! The bilateral filter, eight pixels at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, u32x8};

use super::vectors::{read, store_floats};
use super::{LineFilter, Row, Window};
use crate::engine::simd::isa::with_simd;
use crate::primitive::Bilateral;

/// The rows of the window, for one channel.
type Lines<'a> = heapless::Vec<&'a [u8], 31>;

#[inline(always)]
fn power_of_two<S: Simd>(exponent: f32x8<S>) -> f32x8<S> {
    let exponent = exponent.max(Bilateral::LEAST_EXPONENT);
    let whole = exponent + Bilateral::ROUNDER;
    let (x, [a, b, c, d]) = (exponent - (whole - Bilateral::ROUNDER), Bilateral::POLYNOMIAL);
    ((((x * a + b) * x + c) * x + d).bitcast::<u32x8<S>>() + (whole.bitcast::<u32x8<S>>() << 23)).bitcast()
}

impl Bilateral {
    #[inline(always)]
    fn filter<S: Simd, const N: usize>(&self, simd: S, window: &Window, row: &mut Row) {
        let lines: [Lines; N] =
            std::array::from_fn(|lane| window.lines(row.earlier, &row.inputs[lane], row.y).collect());
        let zeros = [[f32x8::splat(simd, 0.0); 4]; N];
        for chunk in 0..window.samples / 32 {
            let (mut centres, mut sums, mut totals) = (zeros, zeros, [f32x8::splat(simd, 1.0); 4]);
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
                for (part, total) in totals.iter_mut().enumerate() {
                    let mut differences = [*total; N];
                    for lane in 0..N {
                        differences[lane] = read::<S, f32x8<S>>(simd, near[lane], 32 * part) - centres[lane][part];
                    }
                    let mut distance = if N == 1 { differences[0] } else { differences[0].abs() };
                    for difference in &differences[1..] {
                        distance += difference.abs();
                    }
                    let weight = power_of_two(distance * distance * self.falloff + exponent);
                    *total += weight;
                    for lane in 0..N {
                        sums[lane][part] += weight * differences[lane];
                    }
                }
            }
            for (lane, mut means) in centres.into_iter().enumerate() {
                for (part, mean) in means.iter_mut().enumerate() {
                    *mean += sums[lane][part] / totals[part];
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
