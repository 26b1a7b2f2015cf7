//! Reading between the pixels of 8-bit pictures in a routine, eight pixels at a time.

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u16x16, u32x8, u64x4};

/// The same for a kernel.
pub(super) const CUDA_SOURCE: &str = include_str!("bilinear.cuh");
pub(super) const RUN: usize = 8;
/// The pixels of a run that each of its two vectors holds. In this order, no shuffle crosses a vector's middle.
const ORDER: [[usize; 4]; 2] = [[0, 1, 4, 5], [2, 3, 6, 7]];

/// A run's pixels, each as four lanes of 16 bits. Lanes past a pixel's own hold anything.
pub(super) type Pixels<S> = [u16x16<S>; 2];
/// For the upper and the lower row, and for each pixel of a run: the bytes from its left tap on.
pub(super) type Words = [[u64; RUN]; 2];
/// The same for each of a run's vectors.
pub(super) type Taps<S> = [[u64x4<S>; 2]; 2];

#[inline(always)]
pub(super) fn in_vectors<S: Simd>(simd: S, words: &Words) -> Taps<S> {
    let mut taps = [[u64x4::splat(simd, 0); 2]; 2];
    for (taps, [a, b, c, d]) in taps.iter_mut().zip(ORDER) {
        for (taps, words) in taps.iter_mut().zip(words) {
            *taps = u64x4::load_array(simd, [words[a], words[b], words[c], words[d]]);
        }
    }
    taps
}

/// The shuffle that gives lane `l` of a half's pixel `p` the word at byte `first + steps[0] * p + steps[1] * l`.
const fn words(first: usize, steps: [usize; 2]) -> [u8; 32] {
    let mut picks = [0; 32];
    let mut at = 0;
    while at < 32 {
        picks[at] = ((first + steps[0] * (at % 16 / 8) + steps[1] * (at % 8 / 2) + at % 2) % 16) as u8;
        at += 1;
    }
    picks
}

#[inline(always)]
fn picked<S: Simd>(bytes: u8x32<S>, picks: [u8; 32]) -> u16x16<S> {
    bytes.swizzle_dyn_within_blocks(u8x32::load_array(bytes.simd, picks)).bitcast()
}

/// The low or the high word of each pixel's number, in all four of that pixel's lanes.
#[inline(always)]
pub(super) fn spread<S: Simd, const WORD: usize>(numbers: u32x8<S>) -> Pixels<S> {
    let bytes = numbers.to_bytes();
    [picked(bytes, const { words(2 * WORD, [4, 0]) }), picked(bytes, const { words(8 + 2 * WORD, [4, 0]) })]
}

/// `share` 256ths of the way from `a` to `b`.
#[inline(always)]
fn mix<S: Simd>(a: u16x16<S>, b: u16x16<S>, share: u16x16<S>) -> u16x16<S> {
    ((a << 8) + (b - a) * share + 128) >> 8
}

/// The taps of the pixels whose top left ones are at `x` and `y`. All four of each must be in the plane.
#[inline(always)]
pub(super) fn taps<S: Simd, const LANES: usize>((bytes, pitch): (&[u8], usize), x: u32x8<S>, y: u32x8<S>) -> Taps<S> {
    let offsets = y * pitch as u32 + x * LANES as u32;
    let end = (bytes.len() + 1).saturating_sub(pitch + 8).min(u32::MAX as usize);
    let mut taps = [[0; RUN]; 2];
    if offsets.simd_lt(end as u32).all_true() {
        for (pixel, offset) in offsets.to_array().into_iter().enumerate() {
            for (row, taps) in taps.iter_mut().enumerate() {
                // SAFETY: eight bytes from the lower tap on are within `bytes`.
                taps[pixel] =
                    unsafe { bytes.as_ptr().add(offset as usize + row * pitch).cast::<u64>().read_unaligned() };
            }
        }
        return in_vectors(x.simd, &taps);
    }
    in_vectors(x.simd, &last_taps(bytes, pitch, 2 * LANES, offsets.to_array()))
}

/// At the end of a plane, where only `count` bytes can be read.
#[cold]
fn last_taps(bytes: &[u8], pitch: usize, count: usize, offsets: [u32; RUN]) -> Words {
    [0, pitch].map(|row| {
        offsets.map(|offset| {
            let mut word = [0; 8];
            word[..count].copy_from_slice(&bytes[offset as usize + row..][..count]);
            u64::from_le_bytes(word)
        })
    })
}

/// The low two bytes of `shares` are how far each pixel is across and down from its top left tap, in 256ths.
#[inline(always)]
pub(super) fn between<S: Simd, const LANES: usize>(taps: Taps<S>, shares: u32x8<S>) -> Pixels<S> {
    let mut pixels = spread::<S, 0>(shares);
    for (pixels, taps) in pixels.iter_mut().zip(taps) {
        let mut rows = [*pixels; 2];
        for (row, taps) in rows.iter_mut().zip(taps) {
            let bytes = taps.to_bytes();
            let left = picked(bytes, const { words(0, [8, 1]) }) & 255;
            let right = picked(bytes, const { words(LANES, [8, 1]) }) & 255;
            *row = mix(left, right, *pixels & 255);
        }
        *pixels = mix(rows[0], rows[1], *pixels >> 8);
    }
    pixels
}

/// Writes as much of a run as `output` has room for.
#[inline(always)]
pub(super) fn store<S: Simd, const LANES: usize>([first, second]: Pixels<S>, output: &mut [u8]) {
    let picks = const {
        let mut picks = [0; 32];
        let mut at = 0;
        while at < 32 {
            let pixel = at % 16 / LANES % 4;
            picks[at] = (pixel % 2 * 8 + at % 16 % LANES * 2 + pixel / 2) as u8;
            at += 1;
        }
        picks
    };
    let bytes = picked((first | second << 8).to_bytes(), picks).to_bytes().to_array();
    if let Some(room) = output.get_mut(..4 * LANES + 16) {
        // The second half covers what the first wrote too much, and the next run the rest.
        room[..16].copy_from_slice(&bytes[..16]);
        room[4 * LANES..].copy_from_slice(&bytes[16..]);
        return;
    }
    for (output, half) in output.chunks_mut(4 * LANES).zip(bytes.chunks(16)) {
        output.copy_from_slice(&half[..output.len()]);
    }
}
