//! A line's cells in the opposite order.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32};

use super::ends::CACHE_LINE;
use super::picker::Advice;
use crate::engine::simd::arch::Arch;
use crate::engine::simd::streaming::put;

/// From the first byte of a cell of three to the last.
const SIDE: usize = 2;
type Surrounded = [u8; CACHE_LINE + 2 * SIDE];

/// Each byte's place in a cell of three.
const PLACES: [u8; CACHE_LINE + SIDE] = {
    let (mut places, mut at) = ([0; CACHE_LINE + SIDE], 0);
    while at < places.len() {
        (places[at], at) = (at as u8 % 3, at + 1);
    }
    places
};

/// Both lines have the same length, of a cache line at least. `cell` is 3, or divides 16.
#[inline(always)]
pub(super) fn reverse<S: Arch>(simd: S, cell: usize, line: &[u8], output: &mut [u8], advice: Advice) {
    if simd.reverse_cells(cell, line, output) > 0 {
        return;
    }
    let order =
        u8x32::block_splat(u8x16::from_fn(simd, |byte| byte as u8) ^ if cell == 3 { 15 } else { 16 - cell as u8 });
    let (blocks, last) = (line.len().div_ceil(CACHE_LINE), line.len() - CACHE_LINE);
    let streams = advice.streams && (output.as_ptr().addr() | last).is_multiple_of(CACHE_LINE);
    let mut end: Surrounded = [0; _];
    for step in 0..blocks {
        // The last block overlaps the one before it.
        let to = (CACHE_LINE * step).min(last);
        let (from, block) = (last - to, &mut output[to..][..CACHE_LINE]);
        advice.fetch(line, step);
        let bytes = line.get(from.wrapping_sub(SIDE)..).and_then(<[u8]>::first_chunk).unwrap_or_else(|| {
            let near = from.saturating_sub(SIDE)..line.len().min(from + CACHE_LINE + SIDE);
            end[near.start + SIDE - from..][..near.len()].copy_from_slice(&line[near]);
            &end
        });
        for (to, half) in [(0, 32), (32, 0)] {
            let vector = if cell == 3 {
                ends_exchanged(simd, bytes, half, from % 3)
            } else {
                u8x32::from_slice(simd, &bytes[SIDE + half..][..32])
            };
            let (low, high) = vector.swizzle_dyn_within_blocks(order).split();
            // SAFETY: that is half of the block, which is aligned if it streams.
            unsafe { put(high.combine(low), block.as_mut_ptr().add(to), streams) };
        }
    }
}

/// The 32 bytes from `start` on with each cell of three turned round, which turning all bytes round then undoes.
#[inline(always)]
fn ends_exchanged<S: Arch>(simd: S, bytes: &Surrounded, start: usize, first_place: usize) -> u8x32<S> {
    let places = u8x32::from_slice(simd, &PLACES[first_place + start..][..32]);
    let earlier = u8x32::from_slice(simd, &bytes[start..][..32]);
    let own = u8x32::from_slice(simd, &bytes[start + SIDE..][..32]);
    let later = u8x32::from_slice(simd, &bytes[start + 2 * SIDE..][..32]);
    places.simd_eq(0).select(later, places.simd_eq(1).select(own, earlier))
}
