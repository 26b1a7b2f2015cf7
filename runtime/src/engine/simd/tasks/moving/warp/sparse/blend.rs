//! Blends each pixel's four taps.

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x32};

use super::{GROUP, Side, TAPS};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::{look_ahead, store};
use crate::engine::simd::tasks::{Blob, Row, Shape, Span, Task};
use crate::isa::with_simd;
use crate::primitive::Node;
use crate::surface::Element;

/// The pixels that fill a vector of bytes.
const BLOCK: usize = 4 * GROUP;

/// Above the weight of a side's second tap, which leaves the rest of 256 to the first.
const DROPS_FIRST: i16 = 1 << 14;
const DROPS_SECOND: i16 = i16::MIN;

pub(super) struct Blend {
    shape: Shape,
    /// For each pixel, across and then down.
    codes: Span<[[i16; 2 * GROUP]; 4]>,
}

fn code(side: Side) -> i16 {
    match side.weights.map(u16::cast_signed) {
        [first, 0] => (256 - first) | DROPS_SECOND,
        [0, second] => second | DROPS_FIRST,
        [_, second] => second,
    }
}

impl Blend {
    pub(super) fn new(rows: &[Vec<[Side; 2]>], node: &Node, maps: &mut Blob) -> Self {
        let shape = Shape::of(node);
        let code = |row: &[[Side; 2]], x: usize| row.get(x).map_or([0; 2], |sides| sides.map(code));
        let codes: Vec<_> = rows.iter().flat_map(|row| (0..shape.bytes).map(move |x| code(row, x))).collect();
        Self { shape, codes: maps.add(bytemuck::cast_slice(&codes)) }
    }

    #[inline(always)]
    fn blend<S: Arch>(&self, simd: S, Row { y, inputs, earlier, ring, own, operands, .. }: &mut Row) {
        let blocks = self.shape.bytes / BLOCK;
        let (zero, start) = (i32x8::splat(simd, 0), ring.offset(*y, 0));
        let lines: [&[u8]; 4] = std::array::from_fn(|lane| &earlier[inputs[lane.min(inputs.len() - 1)].at(*y)..]);
        for (index, codes) in self.codes.of(operands.maps)[*y * blocks..][..blocks].iter().enumerate() {
            [0, 64].into_iter().for_each(|at| look_ahead(bytemuck::bytes_of(codes), at));
            let mut weights = [[zero; 3]; 4];
            for (weights, codes) in weights.iter_mut().zip(codes) {
                let codes = i16x16::load_array_ref(simd, codes);
                let first: i32x8<S> = ((i16x16::splat(simd, 256) - (codes & 511)) & !(codes << 1 >> 15)).bitcast();
                let second: i32x8<S> = (codes & 511 & !(codes >> 15)).bitcast();
                *weights = [first & 0xffff | second << 16, first >> 16, second >> 16];
            }
            for (lane, line) in lines[..inputs.len()].iter().enumerate() {
                let (taps, mut sums) = (&line[index * BLOCK * TAPS..][..BLOCK * TAPS], [zero; 4]);
                for (group, [across, above, below]) in weights.into_iter().enumerate() {
                    let (upper, lower) = u8x32::from_slice(simd, &taps[group * GROUP * TAPS..][..GROUP * TAPS]).widen();
                    let rows =
                        [simd.dot(upper.bitcast(), across.bitcast()), simd.dot(lower.bitcast(), across.bitcast())];
                    sums[group] = (rows[0] * above + rows[1] * below + 32768) >> 16;
                }
                let words = [
                    simd.narrow_sums([sums[0], sums[1]], Element::U8),
                    simd.narrow_sums([sums[2], sums[3]], Element::U8),
                ];
                store(words, &mut own[start + lane * ring.line + index * BLOCK..], Element::U8);
            }
        }
    }
}

impl Task for Blend {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn writes_in_place(&self) -> bool {
        true
    }

    fn run(&self, row: &mut Row) {
        with_simd!(row.isa, simd => self.blend(simd, row));
    }
}
