//! Matching on the CPU. It goes row by row and keeps three rows of totals, so there is no cost volume.

use bytemuck::{Pod, Zeroable, cast_slice_mut, try_cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::u8x32;
use planeflow::MAX_SIDE;
use planeflow::routine::Tile;

use super::census::{LANES, NIBBLES, Window};
use super::search::{BAND, BARRED, LEAD_IN, MAX_RANGE, MAX_SHIFT, Search};
use super::totals::{FEATURELESS, Stored, Totals};
use super::winners::Winners;

const CACHE_LINE: usize = 64;
/// How far a search can look past the right picture's ends.
const MARGIN: usize = MAX_SHIFT + MAX_RANGE + LANES;
/// Between the planes of the right census. As a constant, it leaves the inner loop one pointer and one check.
const PITCH: usize = MAX_SIDE as usize + 2 * MARGIN;

/// Read from `LANES - n`, it bars all but `n` lanes.
static BARS: [[u8; LANES]; 2] = [[0; LANES], [BARRED; LANES]];

/// Read from `MAX_RANGE - d`, it is 255 for the disparities within one of `d`, and else 0.
static NEAR: [u8; 2 * MAX_RANGE] = {
    let mut table = [0; 2 * MAX_RANGE];
    (table[MAX_RANGE - 1], table[MAX_RANGE], table[MAX_RANGE + 1]) = (u8::MAX, u8::MAX, u8::MAX);
    table
};

/// What the paths need of `LANES` pixels of the left picture.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Run {
    census: [[u8; LANES]; NIBBLES],
    /// The differences in grey from the pixel on the left, and from the one above.
    edges: [[u8; LANES]; 2],
}

pub(super) struct Matcher<'a> {
    search: Search,
    jumps: [u8; 256],
    windows: [Window<'a>; 2],
    left: &'a mut [Run],
    /// The right picture's census, mirrored so that a pixel's disparities follow each other. It is 0 in the margins.
    right: &'a mut [u8],
    costs: &'a mut [u8],
    downward: &'a mut [u8],
    sums: &'a mut [u8],
    winners: Winners<'a>,
}

impl<'a> Matcher<'a> {
    fn with_memory(search: Search, mut take: impl FnMut(usize) -> &'a mut [u8]) -> Self {
        use std::array::from_fn;
        let (width, depth) = (search.width.next_multiple_of(LANES), search.range.next_multiple_of(LANES));
        Self {
            search,
            jumps: search.jumps(),
            windows: from_fn(|_| Window::new(from_fn(|_| take(Window::row_bytes(width))))),
            left: try_cast_slice_mut(take(width / LANES * size_of::<Run>())).unwrap_or_default(),
            right: take(NIBBLES * PITCH),
            costs: take(width * depth),
            downward: take(width * depth),
            sums: take(width * depth),
            winners: Winners {
                disparities: take(width),
                totals: from_fn(|_| take(width)),
                rivals: take(width),
                lit: take(width),
                confidences: take(width),
                codes: try_cast_slice_mut(take(2 * width)).unwrap_or_default(),
                claims: try_cast_slice_mut(take(2 * (width + 1))).unwrap_or_default(),
            },
        }
    }

    pub(super) fn scratch_bytes(search: Search) -> usize {
        let mut total = CACHE_LINE;
        Matcher::with_memory(search, |bytes| {
            total += bytes.next_multiple_of(CACHE_LINE);
            &mut []
        });
        total
    }

    /// `scratch` is zero, or was last used for the same search: the margins are never written.
    pub(super) fn new(search: Search, mut scratch: &'a mut [u8]) -> Self {
        Self::with_memory(search, |bytes| {
            let gap = scratch.as_ptr().addr().wrapping_neg() % CACHE_LINE;
            &mut scratch.split_off_mut(..gap + bytes).expect("the scratch is of `scratch_bytes`")[gap..]
        })
    }

    /// Takes the census of row `y`.
    #[inline(always)]
    fn prepare<S: Simd>(&mut self, simd: S, tile: &Tile, y: usize) {
        let Search { width, height, .. } = self.search;
        for (side, window) in self.windows.iter_mut().enumerate() {
            window.move_to(y, height, |y| tile.input(side).row(0, y));
        }
        let (end, [left, right]) = (MARGIN + width, &self.windows);
        for (x, run) in (0..width).step_by(LANES).zip(&mut *self.left) {
            let ((own, texture), pixels) = (left.census(simd, x), left.pixels(simd, x, [0, 0]));
            (texture | pixels).store_slice(&mut self.winners.lit[x..][..LANES]);
            let featureless = u8x32::splat(simd, 1).saturating_sub(texture) * FEATURELESS;
            for (nibbles, plane) in own.into_iter().zip(&mut run.census) {
                (nibbles | featureless).store_array(plane);
            }
            for (offset, edges) in [[-1, 0], [0, -1]].into_iter().zip(&mut run.edges) {
                let before = left.pixels(simd, x, offset);
                (pixels.max(before) - pixels.min(before)).store_array(edges);
            }
            for (plane, nibbles) in right.census(simd, x).0.into_iter().enumerate() {
                nibbles.reverse().store_slice(&mut self.right[plane * PITCH + end - x - LANES..][..LANES]);
            }
        }
        self.right.chunks_mut(PITCH).for_each(|plane| plane[MARGIN - LANES..MARGIN].fill(0));
    }

    /// Takes the downward path on by a row, and unless that is all that is wanted, adds the rightward path to it.
    #[inline(always)]
    fn sweep_right<S: Simd, const K: usize, const IS_LEAD_IN: bool>(&mut self, simd: S) {
        let Search { width, minimum, range, penalties: [step, _], .. } = self.search;
        let step = u8x32::splat(simd, step);
        let barred = u8x32::from_slice(simd, &BARS.as_flattened()[K * LANES - range..][..LANES]);
        let (left, right) = (&*self.left, &self.right[MARGIN.wrapping_add_signed(minimum as isize)..]);
        let (costs, sums) = (stored::<K>(self.costs, width), stored::<K>(self.sums, width));
        let mut rightward = Totals::zero(simd);
        for (x, ((downward, costs), sums)) in
            stored::<K>(self.downward, width).iter_mut().zip(costs).zip(sums).enumerate()
        {
            let (Run { census, edges: [beside, above] }, lane) = (&left[x / LANES], x % LANES);
            let census = std::array::from_fn(|plane| census[plane][lane]);
            let cost = Totals::<S, K>::costs::<PITCH>(census, &right[width - 1 - x..], barred);
            let down = Totals::load(simd, downward.as_flattened());
            let down = down.advance(cost, step, self.jumps[usize::from(above[lane])]);
            down.store(downward);
            if !IS_LEAD_IN {
                rightward = rightward.advance(cost, step, self.jumps[usize::from(beside[lane])]);
                cost.store(costs);
                rightward.saturating_add(down).store(sums);
            }
        }
    }

    /// Adds the leftward path, and finds each pixel's winner.
    #[inline(always)]
    fn sweep_left<S: Simd, const K: usize>(&mut self, simd: S) {
        let Search { width, penalties: [step, _], .. } = self.search;
        let (step, left) = (u8x32::splat(simd, step), &*self.left);
        let (costs, sums) = (stored::<K>(self.costs, width), stored::<K>(self.sums, width));
        let Winners { disparities, totals: [below, totals, above], rivals, .. } = &mut self.winners;
        let [disparities, below, totals, above, rivals] =
            [disparities, below, totals, above, rivals].map(|row| &mut row[..width]);
        let numbers = Totals::<S, K>::load(simd, &std::array::from_fn::<_, MAX_RANGE, _>(|disparity| disparity as u8));
        let (mut leftward, mut jump) = (Totals::<S, K>::zero(simd), 0);
        for x in (0..width).rev() {
            leftward = leftward.advance(Totals::load(simd, costs[x].as_flattened()), step, jump);
            jump = self.jumps[usize::from(left[x / LANES].edges[0][x % LANES])];
            let sum = leftward.saturating_add(Totals::load(simd, sums[x].as_flattened()));
            sum.store(&mut sums[x]);
            totals[x] = sum.least();
        }
        // Loops of their own keep the chains of dependent instructions short.
        for x in 0..width {
            disparities[x] = Totals::load(simd, sums[x].as_flattened()).find(totals[x], numbers);
        }
        for x in 0..width {
            let (sum, winner) = (sums[x].as_flattened(), usize::from(disparities[x]));
            let near = Totals::<S, K>::load(simd, &NEAR[MAX_RANGE - winner..]);
            rivals[x] = Totals::load(simd, sum).saturating_add(near).least();
            [below[x], above[x]] = [winner.wrapping_sub(1), winner + 1].map(|at| sum[at.min(K * LANES - 1)]);
        }
    }

    #[inline(always)]
    fn sweep<S: Simd, const K: usize>(&mut self, simd: S, is_lead_in: bool) {
        simd.vectorize(
            #[inline(always)]
            || {
                if is_lead_in {
                    self.sweep_right::<S, K, true>(simd);
                } else {
                    self.sweep_right::<S, K, false>(simd);
                    self.sweep_left::<S, K>(simd);
                }
            },
        );
    }

    /// Writes the tile's rows, which do not depend on where it starts or ends.
    #[inline(always)]
    pub(super) fn run<S: Simd>(&mut self, simd: S, tile: &mut Tile) {
        let rows = tile.rows();
        for band in (rows.start / BAND * BAND..rows.end).step_by(BAND) {
            self.downward.fill(0);
            for y in band.saturating_sub(LEAD_IN)..rows.end.min(band + BAND) {
                let is_lead_in = y < band.max(rows.start);
                self.prepare(simd, tile, y);
                match self.search.range.div_ceil(LANES) {
                    1 => self.sweep::<S, 1>(simd, is_lead_in),
                    2 => self.sweep::<S, 2>(simd, is_lead_in),
                    3 => self.sweep::<S, 3>(simd, is_lead_in),
                    4 => self.sweep::<S, 4>(simd, is_lead_in),
                    5 => self.sweep::<S, 5>(simd, is_lead_in),
                    6 => self.sweep::<S, 6>(simd, is_lead_in),
                    7 => self.sweep::<S, 7>(simd, is_lead_in),
                    _ => self.sweep::<S, 8>(simd, is_lead_in),
                }
                if !is_lead_in {
                    self.winners.write(&self.search, tile.row_mut(0, y));
                }
            }
        }
    }
}

#[inline(always)]
fn stored<const K: usize>(row: &mut [u8], width: usize) -> &mut [Stored<K>] {
    &mut cast_slice_mut::<u8, [u8; LANES]>(row).as_chunks_mut().0[..width]
}
