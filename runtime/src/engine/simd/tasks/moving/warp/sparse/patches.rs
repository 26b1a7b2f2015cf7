//! The colours of a pixel's four taps, from the 4x4 photosites around them.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u32x8, u64x4};

use super::super::places::View;
use super::super::rows_read;
use super::{GROUP, Side, TAPS};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::tasks::{Blob, Input, Row, Shape, Span, Task, lines_mut};
use crate::isa::with_simd;
use crate::primitive::Node;
use crate::surface::rows::prefetch;

const GROUPS_AHEAD: usize = 16;
/// The bytes of a group's taps in one lane.
const GROUP_BYTES: usize = GROUP * TAPS * size_of::<u16>();

/// Shuffles for the rows of two patches: a bit of the index mirrors each.
const MIRRORS: [[u8; 16]; 4] = {
    let (mut mirrors, mut at) = ([[0; 16]; 4], 0);
    while at < 64 {
        let (index, byte) = (at / 16, at % 16);
        mirrors[index][byte] = byte as u8 ^ if index >> (byte / 8) & 1 == 1 { 6 } else { 0 };
        at += 1;
    }
    mirrors
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Group {
    /// Where each patch starts in the window's ring.
    offsets: [u32; GROUP],
    /// A bit for each patch that is mirrored across, and down.
    mirrored: [u16; 2],
}

pub(super) struct Patches {
    shape: Shape,
    /// The window's rows that each row reads.
    rows: Vec<Range<usize>>,
    /// Until [`Task::bind`] maps them.
    pixels: Vec<Vec<[Side; 2]>>,
    map: Span<Group>,
}

fn is_seen(sides: &[Side; 2]) -> bool {
    sides.iter().all(|side| side.weights != [0; 2])
}

impl Patches {
    pub(super) fn new(pixels: Vec<Vec<[Side; 2]>>, taps: &Node) -> Self {
        let rows_of = |row: &Vec<[Side; 2]>| {
            let tops = || row.iter().filter(|sides| is_seen(sides)).map(|[_, down]| down.first as usize);
            rows_read(tops().min().zip(tops().max()).map(Into::into), 4)
        };
        Self { shape: Shape::of(taps), rows: pixels.iter().map(rows_of).collect(), pixels, map: Span::default() }
    }

    /// # Safety
    ///
    /// The map was made for the window.
    #[inline(always)]
    unsafe fn demosaic<S: Arch>(&self, simd: S, row: &mut Row) {
        let (source, groups) = (row.inputs[0].ring, self.shape.bytes / GROUP_BYTES);
        let window = row.earlier[source.start..][..source.bytes()].as_ptr();
        let [reds, greens, blues] =
            lines_mut(row.own, &row.ring, row.y, self.shape.bytes).map(|it| it.as_chunks_mut::<GROUP_BYTES>().0);
        let bits = u32x8::load_array(simd, std::array::from_fn(|pixel| 1 << pixel));
        let map = &self.map.of(row.operands.maps)[row.y * groups..][..groups];
        for (((group, red), green), blue) in map.iter().zip(reds).zip(greens).zip(blues) {
            prefetch(std::ptr::from_ref(group).wrapping_add(GROUPS_AHEAD).cast());
            let mirror = |pixel: usize| &MIRRORS[usize::from(group.mirrored[0]) >> pixel & 3];
            let mut pairs = [[bits; 2]; 4];
            for (dy, pairs) in pairs.iter_mut().enumerate() {
                // SAFETY: the window's margins and repeated rows cover every patch.
                let four = |pixel: usize| unsafe {
                    window.add(dy * source.line).add(group.offsets[pixel] as usize).cast::<u64>().read_unaligned()
                };
                for (half, at) in [0, 2].into_iter().enumerate() {
                    let order: u8x32<S> =
                        u8x16::load_array_ref(simd, mirror(at)).combine(u8x16::load_array_ref(simd, mirror(at + 4)));
                    let patches = u64x4::load_array(simd, [four(at), four(at + 1), four(at + 4), four(at + 5)]);
                    pairs[half] = patches.swizzle_dyn_within_blocks(order).bitcast();
                }
                let [even, odd] = simd.unzip_halves(pairs[0].bitcast(), pairs[1].bitcast());
                *pairs = [even.bitcast(), odd.bitcast()];
            }
            let is_mirrored = (bits & u32::from(group.mirrored[1])).simd_eq(bits);
            let mut sites = [[bits; 4]; 4];
            for (dy, sites) in sites.iter_mut().enumerate() {
                let left = is_mirrored.select(pairs[3 - dy][0], pairs[dy][0]);
                let right = is_mirrored.select(pairs[3 - dy][1], pairs[dy][1]);
                *sites = [left & 0xffff, left >> 16, right & 0xffff, right >> 16];
            }
            for (line, [a, b, c, d]) in [red, green, blue].into_iter().zip(colors(&sites)) {
                let (upper, lower) = line.split_at_mut(GROUP_BYTES / 2);
                (a | b << 16).to_bytes().store_slice(upper);
                (c | d << 16).to_bytes().store_slice(lower);
            }
        }
    }
}

/// Red, green and blue at the middle four of `sites`, whose second row's second is red.
#[inline(always)]
fn colors<S: Arch>(sites: &[[u32x8<S>; 4]; 4]) -> [[u32x8<S>; TAPS]; 3] {
    let [[b00, g01, b02, _], [g10, r11, g12, r13], [b20, g21, b22, g23], [_, r31, g32, r33]] = *sites;
    let (reds, greens, blues) = (r11 + r13 + 1, g12 + g21 + 2, b20 + b22 + 1);
    [
        [r11, reds >> 1, (r11 + r31 + 1) >> 1, (reds + r31 + r33 + 1) >> 2],
        [(greens + g01 + g10) >> 2, g12, g21, (greens + g23 + g32) >> 2],
        [(blues + b00 + b02 + 1) >> 2, (b02 + b22 + 1) >> 1, blues >> 1, b22],
    ]
}

impl Task for Patches {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.rows[row].clone().for_each(visit);
    }

    fn bind(&mut self, inputs: &[Input], maps: &mut Blob) {
        let mut map = Vec::new();
        for (pixels, rows) in std::mem::take(&mut self.pixels).iter().zip(&self.rows) {
            let view = View::new(&inputs[0].ring, size_of::<u16>(), rows);
            let mut groups = vec![Group::zeroed(); self.shape.bytes / GROUP_BYTES];
            for (x, sides) in pixels.iter().enumerate().filter(|(_, sides)| is_seen(sides)) {
                let group = &mut groups[x / GROUP];
                group.offsets[x % GROUP] = view.offset(sides.map(|side| (side.first - 1) << 8));
                for (bits, side) in group.mirrored.iter_mut().zip(sides) {
                    *bits |= u16::from(side.is_mirrored) << (x % GROUP);
                }
            }
            map.append(&mut groups);
        }
        self.map = maps.add(&map);
    }

    fn run(&self, row: &mut Row) {
        // SAFETY: `bind` made the map.
        with_simd!(row.isa, simd => unsafe { self.demosaic(simd, row) });
    }
}
