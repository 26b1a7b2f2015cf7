//! The steps in AVX2. Most avoid crossing a vector's two halves.

use std::arch::x86_64::*;

use fearless_simd::prelude::*;
use fearless_simd::{Avx2, i16x16, i32x8, u8x32, u16x16};

use super::Arch;
use crate::surface::Element;

#[inline(always)]
fn raw(vector: impl Bytes<Bytes = u8x32<Avx2>>) -> __m256i {
    vector.to_bytes().into()
}

/// The vector that intrinsics give.
macro_rules! vector {
    ($simd:expr, $intrinsics:expr) => {{
        // SAFETY: the token proves AVX2, and these intrinsics touch no memory.
        let result: __m256i = unsafe { $intrinsics };
        Bytes::from_bytes(result.simd_into($simd))
    }};
}

impl Arch for Avx2 {
    const QUARTERS: [[usize; 2]; 4] = [[0, 16], [4, 20], [8, 24], [12, 28]];

    #[inline(always)]
    fn narrow_words(self, [low, high]: [i16x16<Self>; 2]) -> u8x32<Self> {
        vector!(self, _mm256_permute4x64_epi64::<0xd8>(_mm256_packus_epi16(raw(low), raw(high))))
    }

    #[inline(always)]
    fn pair(self, a: i16x16<Self>, b: i16x16<Self>) -> [i16x16<Self>; 2] {
        [vector!(self, _mm256_unpacklo_epi16(raw(a), raw(b))), vector!(self, _mm256_unpackhi_epi16(raw(a), raw(b)))]
    }

    #[inline(always)]
    fn pair_bytes(self, a: u8x32<Self>, b: u8x32<Self>) -> [[i16x16<Self>; 2]; 2] {
        let [low, high] = self.zip_halves(a, b);
        let [first, second] = self.zip_halves(low, u8x32::splat(self, 0));
        let [third, fourth] = self.zip_halves(high, u8x32::splat(self, 0));
        [[first.bitcast(), second.bitcast()], [third.bitcast(), fourth.bitcast()]]
    }

    #[inline(always)]
    fn unpair(self, [low, high]: [i32x8<Self>; 2], element: Element) -> i16x16<Self> {
        if element == Element::U16 {
            vector!(self, _mm256_packus_epi32(raw(low), raw(high)))
        } else {
            vector!(self, _mm256_packs_epi32(raw(low), raw(high)))
        }
    }

    #[inline(always)]
    fn unpair_bytes(self, halves: [i16x16<Self>; 2]) -> u8x32<Self> {
        self.narrow_halves(halves)
    }

    #[inline(always)]
    fn round_to_bytes(self, mut sums: [i32x8<Self>; 4]) -> u8x32<Self> {
        for sum in &mut sums {
            *sum = (*sum + (1 << 19)) >> 20;
        }
        let [a, b, c, d] = sums;
        let bytes = self.narrow_halves([self.unpair([a, b], Element::I16), self.unpair([c, d], Element::I16)]);
        vector!(self, _mm256_permutevar8x32_epi32(raw(bytes), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)))
    }

    #[inline(always)]
    fn byte_weights(self, [a, b]: [i16; 2]) -> [i16x16<Self>; 2] {
        [i16x16::splat(self, a & 255 | b << 8); 2]
    }

    #[inline(always)]
    fn add_bytes(
        self,
        sums: [i16x16<Self>; 2],
        [a, b]: [u8x32<Self>; 2],
        weights: [i16x16<Self>; 2],
        _: bool,
    ) -> [i16x16<Self>; 2] {
        let [low, high] = self.zip_halves(a, b);
        [sums[0] + self.weigh_taps(weights[0].to_bytes(), low), sums[1] + self.weigh_taps(weights[0].to_bytes(), high)]
    }

    #[inline(always)]
    fn in_order(self, [low, high]: [i16x16<Self>; 2]) -> [i16x16<Self>; 2] {
        [
            vector!(self, _mm256_permute2x128_si256::<0x20>(raw(low), raw(high))),
            vector!(self, _mm256_permute2x128_si256::<0x31>(raw(low), raw(high))),
        ]
    }

    /// Hidden from the compiler, which would otherwise find that the sums are positive, and then take three
    /// instructions for the size of a difference between them.
    #[inline(always)]
    fn ones(self) -> u8x32<Self> {
        u8x32::splat(self, std::hint::black_box(1))
    }

    #[inline(always)]
    fn add_neighbours(self, bytes: u8x32<Self>, ones: u8x32<Self>) -> i16x16<Self> {
        self.weigh_taps(ones, bytes)
    }

    #[inline(always)]
    fn weigh_neighbours(self, bytes: u8x32<Self>, [a, b]: [i16; 2]) -> i16x16<Self> {
        let pairs: u16x16<Self> = bytes.bitcast();
        // One byte alone takes a mask or a shift, and no register for weights.
        match [a, b] {
            [1, 0] => (pairs & 255).cast_signed(),
            [0, 1] => (pairs >> 8).cast_signed(),
            _ => self.weigh_taps(i16x16::splat(self, a | b << 8).to_bytes(), bytes),
        }
    }

    #[inline(always)]
    fn binomial_bytes(self, [even, odd]: [i16x16<Self>; 2]) -> u8x32<Self> {
        self.mix_bytes(vector!(self, _mm256_mulhrs_epi16(raw(even), _mm256_set1_epi16(128))), odd + 128)
    }

    #[inline(always)]
    fn mul_high(self, a: u16x16<Self>, b: u16x16<Self>) -> u16x16<Self> {
        vector!(self, _mm256_mulhi_epu16(raw(a), raw(b)))
    }

    #[inline(always)]
    fn pick(self, bytes: u8x32<Self>, picks: u8x32<Self>) -> u8x32<Self> {
        bytes.swizzle_dyn_within_blocks(picks)
    }

    #[inline(always)]
    fn pick_wide(self, [first, second]: [u8x32<Self>; 2], picks: u8x32<Self>) -> u8x32<Self> {
        // A shuffle heeds only an index's top bit and its lowest four.
        self.pick(first, picks.saturating_add(128 - 16)) | self.pick(second, picks - 16)
    }

    #[inline(always)]
    fn zip_halves(self, a: u8x32<Self>, b: u8x32<Self>) -> [u8x32<Self>; 2] {
        [vector!(self, _mm256_unpacklo_epi8(raw(a), raw(b))), vector!(self, _mm256_unpackhi_epi8(raw(a), raw(b)))]
    }

    #[inline(always)]
    fn narrow_halves(self, [a, b]: [i16x16<Self>; 2]) -> u8x32<Self> {
        vector!(self, _mm256_packus_epi16(raw(a), raw(b)))
    }

    #[inline(always)]
    fn unzip_halves(self, a: i32x8<Self>, b: i32x8<Self>) -> [i32x8<Self>; 2] {
        let [a, b]: [__m256; 2] = bytemuck::cast([a.to_array(), b.to_array()]);
        [
            vector!(self, _mm256_castps_si256(_mm256_shuffle_ps::<0x88>(a, b))),
            vector!(self, _mm256_castps_si256(_mm256_shuffle_ps::<0xdd>(a, b))),
        ]
    }

    #[inline(always)]
    fn weigh_taps(self, taps: u8x32<Self>, weights: u8x32<Self>) -> i16x16<Self> {
        vector!(self, _mm256_maddubs_epi16(raw(weights), raw(taps)))
    }
}
