//! Reads a grey plane between its pixels with no gather, where a run's taps lie close together. Most do when a warp only
//! shifts, zooms and turns a little.

use fearless_simd::prelude::*;
use fearless_simd::{i32x8, u8x16, u8x32, u16x16};
use planeflow::Size;
use planeflow::routine::prefetch;

use super::bilinear::{RUN, mix};

/// The pixels that are loaded for a run.
const COLUMNS: usize = 16;
const ROWS: usize = 3;

/// Where each sample of a run lies, in 256ths of a pixel: every x, and then every y.
pub(super) type Places = [[i32; RUN]; 2];

/// The top left pixel of a run's window, if that is within the plane.
#[inline(always)]
fn corner([x, y]: &Places, size: Size) -> Option<[i32; 2]> {
    let corner = [x[0].min(x[RUN - 1]) >> 8, y[0].min(y[RUN - 1]) >> 8];
    let fits = |first: i32, count: usize, side: u32| (first as u32) < side.saturating_sub(count as u32 - 1);
    (fits(corner[0], COLUMNS, size.width) & fits(corner[1], ROWS, size.height)).then_some(corner)
}

/// The samples of two runs, unless a tap is outside its run's window.
#[inline(always)]
pub(super) fn between<S: Simd>(
    simd: S,
    (bytes, pitch): (&[u8], usize),
    size: Size,
    runs: &[Places; 2],
) -> Option<u8x16<S>> {
    let corners = [corner(&runs[0], size)?, corner(&runs[1], size)?];
    let mut places = [u16x16::splat(simd, 0); 2];
    for (axis, place) in places.iter_mut().enumerate() {
        let first = i32x8::load_array(simd, runs[0][axis]) - (corners[0][axis] << 8);
        let second = i32x8::load_array(simd, runs[1][axis]) - (corners[1][axis] << 8);
        *place = first.saturating_narrow(second).cast_unsigned();
    }
    let [x, y] = places;
    if !(x.simd_lt(256 * (COLUMNS as u16 - 1)) & y.simd_lt(256 * (ROWS as u16 - 1))).all_true() {
        return None;
    }
    let window = |[x, y]: [i32; 2]| &bytes[y as usize * pitch + x as usize..][..(ROWS - 1) * pitch + COLUMNS];
    let [first, second] = [window(corners[0]), window(corners[1])];
    prefetch(first.as_ptr().wrapping_add((ROWS + 1) * pitch));
    // Each lane gets its left tap, and above that its right one.
    let picks = ((x >> 8) * 0x0101 + 0x0100).to_bytes();
    let mut rows = [x; ROWS];
    for (row, taps) in rows.iter_mut().enumerate() {
        let low = u8x16::from_slice(simd, &first[row * pitch..][..COLUMNS]);
        let both: u8x32<S> = low.combine(u8x16::from_slice(simd, &second[row * pitch..][..COLUMNS]));
        *taps = both.swizzle_dyn_within_blocks(picks).bitcast();
    }
    let is_higher = y.simd_lt(256);
    let [upper, lower] = [is_higher.select(rows[0], rows[1]), is_higher.select(rows[1], rows[2])];
    let across = (x & 255) << 7;
    let samples = mix(mix(upper & 255, upper >> 8, across), mix(lower & 255, lower >> 8, across), (y & 255) << 7);
    let (low, high) = samples.split();
    Some(low.relaxed_narrow(high))
}
