//! Walks around the patches of dark pixels, clockwise from each pixel that might be a patch's first.
//!
//! A walk marks nothing, so many are taken at once. Most soon pass a pixel before their first, or wind too much, and end.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::{i16x32, i32x16, mask32x16};
use planeflow::routine::Input;

use super::dark::WORD;
use super::outline::Pixel;
use crate::ops::items::{room, take};

/// The steps after which a walk is judged.
const ROUND: i32 = 8;
/// A walk that is back within this many rounds was too short for a tag.
const SHORT_ROUNDS: i32 = 3;
/// A walk ends once its steps outnumber this many times the width and height that it has spanned. A convex one takes 2.
const WINDING: i32 = 4;
/// The walks that are started together. A row has no more.
const BATCH: usize = 1 << 14;
/// The walks that step together: enough that one's loads hide another's.
const LANES: usize = 16;
/// A place is a pixel's y above its x, so that a step is one addition.
const EAST: i32 = 1;
const SOUTH: i32 = 1 << 16;

pub(super) struct Walks<'a, S> {
    simd: S,
    dark: Input<'a>,
    /// For each walk: its first place, its place now, the steps ahead and to its left, and its least and greatest x and y.
    state: [&'a mut [i32]; 6],
    /// The first places of those that came back.
    closed: &'a mut [i32],
    outline: &'a mut [Pixel],
}

/// The most steps of a walk in a picture of these sides.
fn most_steps([width, height]: [usize; 2]) -> usize {
    WINDING as usize * (width + height) + ROUND as usize
}

/// The scratch that [`Walks::new`] takes.
pub(super) fn scratch_bytes(sides: [usize; 2]) -> usize {
    7 * room::<i32>(BATCH + LANES) + room::<Pixel>(most_steps(sides))
}

/// The most outlines in a picture of so many pixels, and the most pixels that they have together.
pub(super) fn most_outlines(pixels: usize) -> [usize; 2] {
    // An outline has at most two steps for each pixel of its patch, and two more.
    let outlines = pixels / (SHORT_ROUNDS * ROUND / 2) as usize + 1;
    [outlines, 2 * (pixels + outlines)]
}

/// Source that defines `starts_in`, `steps_around` and `retrace`.
pub(super) fn cuda() -> String {
    format!(
        "const int ROUND = {ROUND}, SHORT_ROUNDS = {SHORT_ROUNDS}, WINDING = {WINDING};\n{}",
        include_str!("walks.cuh")
    )
}

impl<'a, S: Simd> Walks<'a, S> {
    pub(super) fn new(simd: S, dark: Input<'a>, sides: [usize; 2], mut scratch: &'a mut [u8]) -> Self {
        let state = [(); _].map(|()| take(&mut scratch, BATCH + LANES));
        Self {
            simd,
            dark,
            state,
            closed: take(&mut scratch, BATCH + LANES),
            outline: take(&mut scratch, most_steps(sides)),
        }
    }

    #[inline(always)]
    fn are_dark(&self, (bytes, pitch): (&[u8], usize), places: i32x16<S>) -> mask32x16<S> {
        // With the word and the row of zeros before the first pixel.
        let places = places + (SOUTH + WORD as i32);
        let words = (places >> 16) * (pitch / 4) as i32 + ((places & 0xffff) >> 5);
        let mut found = [0; LANES];
        for (found, word) in found.iter_mut().zip(words.cast_unsigned().min((bytes.len() / 4 - 1) as u32).to_array()) {
            // SAFETY: each word was limited to that length.
            *found = unsafe { bytes.as_ptr().cast::<i32>().add(word as usize).read_unaligned() };
        }
        (i32x16::load_array(self.simd, found) << (!places & 31)).simd_lt(0)
    }

    /// Takes the first `count` walks to their ends. Gives how many came back.
    #[inline(always)]
    fn race(&mut self, mut count: usize) -> usize {
        let simd = self.simd;
        let plane = self.dark.plane(0);
        let mut closed = 0;
        let mut round = 0;
        while count > 0 {
            round += 1;
            let mut kept = 0;
            for at in (0..count).step_by(LANES) {
                let first = i32x16::from_slice(simd, &self.state[0][at..at + LANES]);
                let mut state = [first, first, i32x16::splat(simd, EAST), i32x16::splat(simd, -SOUTH), first, first];
                for (own, stored) in state.iter_mut().zip(&self.state).filter(|_| round > 1) {
                    *own = i32x16::from_slice(simd, &stored[at..at + LANES]);
                }
                let [_, mut place, mut ahead, mut left, least, most] = state;
                let [mut least, mut most]: [i16x32<S>; 2] = [least.bitcast(), most.bitcast()];
                let mut earliest = first;
                let mut is_back = first.simd_lt(first);
                for _ in 0..ROUND {
                    let goes_on = self.are_dark(plane, place + ahead);
                    let turns_left = self.are_dark(plane, place + ahead + left);
                    place = goes_on.select(turns_left.select(place + ahead + left, place + ahead), place);
                    [ahead, left] = [
                        goes_on.select(turns_left.select(left, ahead), -left),
                        goes_on.select(turns_left.select(-ahead, left), ahead),
                    ];
                    earliest = earliest.min(place);
                    is_back |= place.simd_eq(first) & ahead.simd_eq(EAST);
                    least = least.min(place.bitcast::<i16x32<S>>());
                    most = most.max(place.bitcast::<i16x32<S>>());
                }
                let spans: i32x16<S> = (most - least).bitcast();
                let is_straight = (((spans >> 16) + (spans & 0xffff) + 2) * WINDING).simd_ge(round * ROUND);
                let is_alive =
                    earliest.simd_eq(first) & i32x16::from_fn(simd, |lane| lane as i32).simd_lt((count - at) as i32);
                if round > SHORT_ROUNDS {
                    first.compress(is_alive & is_back).store_slice(&mut self.closed[closed..closed + LANES]);
                    closed += (is_alive & is_back).to_bitmask().count_ones() as usize;
                }
                let goes_on = is_alive & !is_back & is_straight;
                for (own, stored) in
                    [first, place, ahead, left, least.bitcast(), most.bitcast()].into_iter().zip(&mut self.state)
                {
                    own.compress(goes_on).store_slice(&mut stored[kept..kept + LANES]);
                }
                kept += goes_on.to_bitmask().count_ones() as usize;
            }
            count = kept;
        }
        closed
    }

    /// The pixels of a walk that comes back.
    #[inline(always)]
    fn retrace(&mut self, first: i32) -> &[Pixel] {
        let (bytes, pitch) = self.dark.plane(0);
        // Here a place has its bit's index above it.
        let wide = |place: i32| {
            (i64::from(place >> 16) * 8 * pitch as i64 + i64::from(place & 0xffff)) << 32 | i64::from(place)
        };
        let origin = wide(SOUTH + WORD as i32) + (1 << 30);
        let is_dark = |place: i64| {
            let index = ((place + origin) >> 32) as usize;
            bytes[index / 8] >> (index % 8) & 1 == 1
        };
        let [mut place, mut ahead, mut left] = [wide(first), wide(EAST), -wide(SOUTH)];
        let mut steps = 0;
        while steps == 0 || (place as i32 ^ first) | (ahead as i32 ^ EAST) != 0 {
            self.outline[steps] = [place as i16, (place >> 16) as i16];
            steps += 1;
            let goes_on = is_dark(place + ahead);
            let turns_left = is_dark(place + ahead + left);
            let choose = |to_left, straight, to_right| {
                select_unpredictable(goes_on, select_unpredictable(turns_left, to_left, straight), to_right)
            };
            [place, ahead, left] = [
                choose(place + ahead + left, place + ahead, place),
                choose(left, ahead, -left),
                choose(-ahead, left, ahead),
            ];
        }
        &self.outline[..steps]
    }

    /// Calls `found` with the outline of each patch, from the top down.
    #[inline(always)]
    pub(super) fn each_outline(&mut self, mut found: impl FnMut(&[Pixel])) {
        let height = self.dark.layout().size().height as usize - 2;
        let mut count = 0;
        for y in 0..height {
            let [above, row, below] = [y, y + 1, y + 2].map(|y| self.dark.row::<u32>(0, y));
            for (word, ((&above, pair), &below)) in above[1..].iter().zip(row.windows(2)).zip(&below[1..]).enumerate() {
                let [before, own] = [pair[0], pair[1]];
                // The last terms leave out a walk that would go up with its second step, and a lone pixel.
                let mut starts =
                    own & !above & !(own << 1 | before >> 31) & !((own & above) >> 1) & (below | own >> 1 | 1 << 31);
                while starts != 0 {
                    self.state[0][count] = y as i32 * SOUTH + (word * WORD) as i32 + starts.trailing_zeros() as i32;
                    count += 1;
                    starts &= starts - 1;
                }
            }
            if y == height - 1 || count + (row.len() - 2) * WORD / 2 > BATCH {
                let closed = self.race(std::mem::take(&mut count));
                self.closed[..closed].sort_unstable();
                for index in 0..closed {
                    found(self.retrace(self.closed[index]));
                }
            }
        }
    }
}
