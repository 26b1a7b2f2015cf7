//! From bytes to the operands of multiply-adds and back, in the order that the instruction set makes cheapest.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x32};

/// Each byte of `a` with the same of `b`, in 16 bits each, in an order that [`unpair_bytes`] undoes.
#[inline(always)]
pub(super) fn pair_bytes<S: Simd>(a: u8x32<S>, b: u8x32<S>) -> [i16x16<S>; 4] {
    let simd = a.simd;
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        // SAFETY: the token proves AVX2, and these intrinsics touch no memory.
        let quarters = unsafe {
            let (low, high) = (_mm256_unpacklo_epi8(a.into(), b.into()), _mm256_unpackhi_epi8(a.into(), b.into()));
            let zero = _mm256_setzero_si256();
            let (first, second) = (_mm256_unpacklo_epi8(low, zero), _mm256_unpackhi_epi8(low, zero));
            [first, second, _mm256_unpacklo_epi8(high, zero), _mm256_unpackhi_epi8(high, zero)]
        };
        return quarters.map(
            #[inline(always)]
            |quarter| quarter.simd_into(simd),
        );
    }
    let ((first, second), (third, fourth)) = (a.zip_low(b).widen(), simd.zip_high_u8x32(a, b).widen());
    [first.bitcast(), second.bitcast(), third.bitcast(), fourth.bitcast()]
}

/// Saturates sums over [`pair_bytes`].
#[inline(always)]
pub(super) fn unpair_bytes<S: Simd>([a, b, c, d]: [i32x8<S>; 4]) -> u8x32<S> {
    #[cfg(target_arch = "x86_64")]
    if a.simd.level().as_avx2().is_some() {
        // SAFETY: the token proves AVX2, and these intrinsics touch no memory.
        let bytes = unsafe {
            _mm256_packus_epi16(_mm256_packs_epi32(a.into(), b.into()), _mm256_packs_epi32(c.into(), d.into()))
        };
        return bytes.simd_into(a.simd);
    }
    a.saturating_narrow(b).max(0).cast_unsigned().saturating_narrow(c.saturating_narrow(d).max(0).cast_unsigned())
}

/// The first pixel in each half of a quarter of [`pair_bytes`].
#[inline(always)]
pub(super) fn quarter_starts<S: Simd>(_simd: S, quarter: usize) -> [usize; 2] {
    #[cfg(target_arch = "x86_64")]
    if _simd.level().as_avx2().is_some() {
        return [4 * quarter, 16 + 4 * quarter];
    }
    [8 * quarter, 8 * quarter + 4]
}
