//! Reading between the pixels of 8-bit pictures in a routine, eight pixels at a time.

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u16x16, u32x8, u64x4};
use planeflow::routine::prefetch;

use crate::ops::simd::scaled;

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

/// `share` 32768ths of the way from `a` to `b`.
#[inline(always)]
pub(super) fn mix<S: Simd>(a: u16x16<S>, b: u16x16<S>, share: u16x16<S>) -> u16x16<S> {
    a + scaled((b - a).cast_signed(), share.cast_signed()).cast_unsigned()
}

/// A plane of `LANES` bytes a pixel.
#[derive(Clone, Copy)]
pub(super) struct Samples<'a, const LANES: usize> {
    bytes: &'a [u8],
    pitch: usize,
    /// Before this offset, a word can be read in its row and the next.
    end: u32,
}

/// Where the top left taps of a run are, in a plane that they were found in.
#[derive(Clone, Copy, Default)]
pub(super) struct Offsets {
    bytes: [u32; RUN],
    are_before_end: bool,
}

impl<'a, const LANES: usize> Samples<'a, LANES> {
    pub(super) fn new((bytes, pitch): (&'a [u8], usize)) -> Self {
        Self { bytes, pitch, end: (bytes.len() + 1).saturating_sub(pitch + 8).min(u32::MAX as usize) as u32 }
    }

    /// Of the pixels whose top left taps are at `x` and `y`.
    #[inline(always)]
    pub(super) fn offsets<S: Simd>(&self, x: u32x8<S>, y: u32x8<S>) -> Offsets {
        let offsets = y * self.pitch as u32 + x * LANES as u32;
        Offsets { bytes: offsets.to_array(), are_before_end: offsets.simd_lt(self.end).all_true() }
    }

    /// Asks for the taps from a pixel on.
    #[inline(always)]
    pub(super) fn prefetch(&self, [x, y]: [u32; 2]) {
        let upper = self.bytes.as_ptr().wrapping_add(y as usize * self.pitch + x as usize * LANES);
        prefetch(upper);
        prefetch(upper.wrapping_add(self.pitch));
    }

    /// All four taps of each pixel must be in the plane.
    ///
    /// # Safety
    ///
    /// This plane gave the `offsets`.
    #[inline(always)]
    pub(super) unsafe fn taps<S: Simd>(&self, simd: S, offsets: &Offsets) -> Taps<S> {
        if !offsets.are_before_end {
            return in_vectors(simd, &last_taps(self.bytes, self.pitch, 2 * LANES, offsets.bytes));
        }
        let mut taps = [[0; RUN]; 2];
        for (pixel, &offset) in offsets.bytes.iter().enumerate() {
            for (row, taps) in taps.iter_mut().enumerate() {
                // SAFETY: eight bytes from the lower tap on are within `bytes`.
                taps[pixel] = unsafe {
                    self.bytes.as_ptr().add(row * self.pitch).add(offset as usize).cast::<u64>().read_unaligned()
                };
            }
        }
        in_vectors(simd, &taps)
    }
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
    let shares = (shares & 255) << 7 | (shares & 0xff00) << 15;
    let mut pixels = spread::<S, 0>(shares);
    for ((pixels, down), taps) in pixels.iter_mut().zip(spread::<S, 1>(shares)).zip(taps) {
        let mut rows = [*pixels; 2];
        for (row, taps) in rows.iter_mut().zip(taps) {
            let bytes = taps.to_bytes();
            let left = picked(bytes, const { words(0, [8, 1]) }) & 255;
            let right = picked(bytes, const { words(LANES, [8, 1]) }) & 255;
            *row = mix(left, right, *pixels);
        }
        *pixels = mix(rows[0], rows[1], down);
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
    let bytes = picked((first | second << 8).to_bytes(), picks).to_bytes();
    let half = (4 * LANES).next_power_of_two();
    if let Some(room) = output.get_mut(..4 * LANES + half) {
        // With three lanes, the second half covers what the first wrote too much, and the next run the rest.
        let (low, high) = bytes.split();
        room[..half].copy_from_slice(&low.to_array()[..half]);
        room[4 * LANES..].copy_from_slice(&high.to_array()[..half]);
        return;
    }
    store_last::<LANES>(bytes.to_array(), output);
}

#[cold]
fn store_last<const LANES: usize>(bytes: [u8; 32], output: &mut [u8]) {
    for (output, half) in output.chunks_mut(4 * LANES).zip(bytes.chunks(16)) {
        output.copy_from_slice(&half[..output.len()]);
    }
}
