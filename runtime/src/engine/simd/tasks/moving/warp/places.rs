//! Where in the window each pixel of a warp reads: from a map, or computed if the warp is affine.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{i32x8, u32x8};

use crate::engine::simd::arch::Arch;
use crate::engine::simd::ring::{CHUNK, MARGIN, Ring};
use crate::engine::simd::tasks::{Blob, Span};
use crate::primitive::{OUTSIDE, Slope, Warp};
use crate::surface::Element;

/// For a chunk of a row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Places {
    /// Where each pixel's top-left tap lies in the window's ring.
    pub(super) offsets: [u32; CHUNK],
    /// Across in the low byte.
    pub(super) fractions: [u16; CHUNK],
}

/// A window's ring, as one strip sees it.
#[derive(Clone, Copy)]
pub(super) struct View {
    /// The first row of the window that the strip reads, and its slot.
    first: i32,
    slot: i32,
    slots: i32,
    slot_bytes: i32,
    cell: i32,
}

impl View {
    pub(super) fn new(ring: &Ring, cell: usize, rows: &Range<usize>) -> Self {
        let [first, slot, slots, slot_bytes, cell] =
            [rows.start, rows.start % ring.rows, ring.rows, ring.lanes * ring.line, cell].map(|value| value as i32);
        Self { first, slot, slots, slot_bytes, cell }
    }

    /// A point outside reads the zeros to the left of a row that is there anyway.
    pub(super) fn offset(&self, [x, y]: [i32; 2]) -> u32 {
        let slot = (self.slot + ((y >> 8) + 1 - self.first).max(0)) % self.slots;
        slot.wrapping_mul(self.slot_bytes).wrapping_add((x >> 8) * self.cell + MARGIN as i32) as u32
    }

    /// The places of up to a chunk of `points`.
    pub(super) fn places(&self, points: &[[i32; 2]]) -> Places {
        let point = |index: usize| points.get(index).copied().unwrap_or(OUTSIDE);
        Places {
            offsets: std::array::from_fn(|index| self.offset(point(index))),
            fractions: std::array::from_fn(|index| u16::from_le_bytes(point(index).map(|at| at as u8))),
        }
    }
}

/// An affine warp's points, as [`Warp::row`] defines them.
pub(super) struct Formula {
    /// For each chunk: its columns' terms of x, and of y.
    columns: Span<[[i32; CHUNK]; 2]>,
    rows: Vec<[i32; 2]>,
    mask: i32,
    limits: [[i32; 2]; 2],
    replicates: bool,
}

impl Formula {
    pub(super) fn of(warp: &Warp, maps: &mut Blob) -> Option<Self> {
        // The ends of a chunk must bound the rest.
        let slopes = warp.slopes().filter(|_| warp.columns.is_sorted())?;
        let terms = |columns: &[u32]| {
            slopes.map(|slope| std::array::from_fn(|index| slope.column_term(columns[index.min(columns.len() - 1)])))
        };
        Some(Self {
            columns: maps.add(&warp.columns.chunks(CHUNK).map(terms).collect::<Vec<_>>()),
            rows: warp.rows.iter().map(|&row| slopes.map(|slope| slope.row_term(row))).collect(),
            mask: warp.mask(),
            limits: warp.limits(),
            replicates: warp.replicates(),
        })
    }

    /// Fills `places` for a chunk of row `y`, unless all its points are outside.
    #[inline(always)]
    pub(super) fn locate<S: Arch>(
        &self,
        simd: S,
        maps: &[u8],
        [chunk, y]: [usize; 2],
        view: &View,
        places: &mut Places,
    ) -> bool {
        let (columns, row) = (&self.columns.of(maps)[chunk], self.rows[y]);
        let (mut is_within, mut is_beyond) = (true, false);
        for (axis, [low, high]) in self.limits.into_iter().enumerate() {
            let point = |index: usize| (columns[axis][index] + row[axis]) >> Slope::POINT_SHIFT & self.mask;
            let (least, most) = (point(0).min(point(CHUNK - 1)), point(0).max(point(CHUNK - 1)));
            is_within &= low <= least && most <= high;
            is_beyond |= most < low || high < least;
        }
        match (is_within, is_beyond && !self.replicates) {
            (_, true) => return false,
            (true, _) => self.compute::<S, false>(simd, columns, row, view, places),
            (false, _) => self.compute::<S, true>(simd, columns, row, view, places),
        }
        true
    }

    #[inline(always)]
    fn compute<S: Arch, const MAY_LEAVE: bool>(
        &self,
        simd: S,
        columns: &[[i32; CHUNK]; 2],
        row: [i32; 2],
        view: &View,
        places: &mut Places,
    ) {
        let outside = i32x8::splat(simd, if MAY_LEAVE { view.offset(OUTSIDE) as i32 } else { 0 });
        let [[left, right], [top, bottom]] = self.limits;
        for start in (0..CHUNK).step_by(16) {
            let mut fractions = [u32x8::splat(simd, 0); 2];
            for (at, fractions) in [start, start + 8].into_iter().zip(&mut fractions) {
                let free_x = (i32x8::from_slice(simd, &columns[0][at..at + 8]) + row[0]) >> Slope::POINT_SHIFT;
                let free_y = (i32x8::from_slice(simd, &columns[1][at..at + 8]) + row[1]) >> Slope::POINT_SHIFT;
                let (mut x, mut y) = (free_x, free_y);
                if MAY_LEAVE {
                    (x, y) = ((x & self.mask).max(left).min(right), (y & self.mask).max(top).min(bottom));
                }
                // Less one lap of the ring, a slot is either smaller or wraps to a huge number.
                let slot = ((y >> 8) + (view.slot + 1 - view.first)).cast_unsigned();
                let slot = slot.min(slot - view.slots as u32).cast_signed();
                let mut offsets = slot * view.slot_bytes + (x >> 8) * view.cell + MARGIN as i32;
                let mut both = x & 255 | (y & 255) << 8;
                if MAY_LEAVE && !self.replicates {
                    let is_inside = x.simd_eq(free_x & self.mask) & y.simd_eq(free_y & self.mask);
                    (offsets, both) =
                        (is_inside.select(offsets, outside), is_inside.select(both, i32x8::splat(simd, 0)));
                }
                offsets.cast_unsigned().store_slice(&mut places.offsets[at..at + 8]);
                *fractions = both.cast_unsigned();
            }
            let fractions = simd.narrow_sums([fractions[0].cast_signed(), fractions[1].cast_signed()], Element::U16);
            fractions.cast_unsigned().store_slice(&mut places.fractions[start..start + 16]);
        }
    }
}
