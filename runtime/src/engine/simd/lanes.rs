//! Vector steps that the kernels share, with an intrinsic where the portable form would cross AVX2's two halves.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x32, u16x16, u32x8};

use crate::surface::Element;
use crate::surface::rows::prefetch;

/// Returns from the function with an AVX2 intrinsic's result, where `$simd` proves AVX2.
macro_rules! on_avx2 {
    ($simd:expr, $result:expr) => {
        #[cfg(target_arch = "x86_64")]
        if $simd.level().as_avx2().is_some() {
            // SAFETY: the token proves AVX2, and these intrinsics touch no memory.
            return unsafe { $result };
        }
        let _ = $simd;
    };
}

/// Asks for what lies about a row beyond `bytes[at]`. Lines may be a surface's rows, which the processor's own
/// guesses fetch too late for a loop that waits on nothing else.
#[inline(always)]
pub(super) fn look_ahead(bytes: &[u8], at: usize) {
    prefetch(bytes.as_ptr().wrapping_add(at + 2048));
}

/// 32 samples of 8 or 16 bits from the start of `bytes`, each in 16 bits.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, bytes: &[u8], element: Element) -> [i16x16<S>; 2] {
    if element == Element::U8 {
        let (low, high) = u8x32::from_slice(simd, &bytes[..32]).widen();
        [low.bitcast(), high.bitcast()]
    } else {
        let bytes = &bytes[..64];
        [u8x32::from_slice(simd, &bytes[..32]).bitcast(), u8x32::from_slice(simd, &bytes[32..]).bitcast()]
    }
}

/// What makes a 16-bit sample signed, as a multiply-add needs it: unsigned ones are lowered by this much.
pub(super) fn signing_offset(element: Element) -> i32 {
    if element == Element::U16 { 32768 } else { 0 }
}

/// As [`load`], less [`signing_offset`].
#[inline(always)]
pub(super) fn load_signed<S: Simd>(simd: S, bytes: &[u8], element: Element) -> [i16x16<S>; 2] {
    let [low, high] = load(simd, bytes, element);
    if element == Element::U16 { [low ^ i16::MIN, high ^ i16::MIN] } else { [low, high] }
}

/// Stores 32 samples at the start of `bytes`. 8-bit ones are saturated from signed; 16-bit ones are kept as they are.
#[inline(always)]
pub(super) fn store<S: Simd>([low, high]: [i16x16<S>; 2], bytes: &mut [u8], element: Element) {
    if element == Element::U8 {
        to_bytes(low, high).store_slice(&mut bytes[..32]);
    } else {
        let (first, second) = bytes[..64].split_at_mut(32);
        low.to_bytes().store_slice(first);
        high.to_bytes().store_slice(second);
    }
}

/// Saturated from signed.
#[inline(always)]
pub(super) fn to_bytes<S: Simd>(low: i16x16<S>, high: i16x16<S>) -> u8x32<S> {
    let simd = low.simd;
    on_avx2!(simd, from_raw(simd, _mm256_permute4x64_epi64::<0xd8>(_mm256_packus_epi16(raw(low), raw(high)))));
    low.max(0).cast_unsigned().saturating_narrow(high.max(0).cast_unsigned())
}

/// Pairs each lane of `a` with the same lane of `b`, in an order that keeps odd and even and that [`unpair`] undoes.
#[inline(always)]
pub(super) fn pair<S: Simd>(a: i16x16<S>, b: i16x16<S>) -> [i16x16<S>; 2] {
    let simd = a.simd;
    on_avx2!(
        simd,
        [from_raw(simd, _mm256_unpacklo_epi16(raw(a), raw(b))), from_raw(simd, _mm256_unpackhi_epi16(raw(a), raw(b)))]
    );
    [a.zip_low(b), a.zip_high(b)]
}

/// Narrows sums over [`pair`]s to 16 bits, saturating as [`store`] needs for `element`.
#[inline(always)]
pub(super) fn unpair<S: Simd>([low, high]: [i32x8<S>; 2], element: Element) -> i16x16<S> {
    let simd = low.simd;
    if element == Element::U16 {
        on_avx2!(simd, from_raw(simd, _mm256_packus_epi32(raw(low), raw(high))));
    } else {
        on_avx2!(simd, from_raw(simd, _mm256_packs_epi32(raw(low), raw(high))));
    }
    narrow([low, high], element)
}

/// As [`unpair`], for sums that are in pixel order.
#[inline(always)]
pub(super) fn narrow<S: Simd>([low, high]: [i32x8<S>; 2], element: Element) -> i16x16<S> {
    if element == Element::U16 {
        low.max(0).cast_unsigned().saturating_narrow(high.max(0).cast_unsigned()).bitcast()
    } else {
        low.saturating_narrow(high)
    }
}

/// The sum of products of each pair of lanes.
#[inline(always)]
pub(super) fn dot<S: Simd>(a: i16x16<S>, b: i16x16<S>) -> i32x8<S> {
    a.simd.pairwise_dot_product_i16x16(a, b)
}

/// Two weights as [`weigh_bytes`] takes them.
#[inline(always)]
pub(super) fn byte_weights<S: Simd>(simd: S, [a, b]: [i16; 2]) -> [i16x16<S>; 2] {
    on_avx2!(simd, [from_raw(simd, _mm256_set1_epi16(a & 255 | b << 8)); 2]);
    [i16x16::splat(simd, a), i16x16::splat(simd, b)]
}

/// `weights[0] * a + weights[1] * b` for 32 bytes, in an order that [`in_order`] undoes. The weights' magnitudes must
/// total at most 127.
#[inline(always)]
pub(super) fn weigh_bytes<S: Simd>(a: u8x32<S>, b: u8x32<S>, weights: [i16x16<S>; 2]) -> [i16x16<S>; 2] {
    let simd = a.simd;
    on_avx2!(simd, {
        let weights = raw(weights[0]);
        let (low, high) = (_mm256_unpacklo_epi8(raw(a), raw(b)), _mm256_unpackhi_epi8(raw(a), raw(b)));
        [from_raw(simd, _mm256_maddubs_epi16(low, weights)), from_raw(simd, _mm256_maddubs_epi16(high, weights))]
    });
    let ((a_low, a_high), (b_low, b_high)) = (a.widen(), b.widen());
    [
        a_low.cast_signed() * weights[0] + b_low.cast_signed() * weights[1],
        a_high.cast_signed() * weights[0] + b_high.cast_signed() * weights[1],
    ]
}

/// Puts sums of [`weigh_bytes`], or a [`pair`], in pixel order.
#[inline(always)]
pub(super) fn in_order<S: Simd>([low, high]: [i16x16<S>; 2]) -> [i16x16<S>; 2] {
    on_avx2!(
        low.simd,
        [
            from_raw(low.simd, _mm256_permute2x128_si256::<0x20>(raw(low), raw(high))),
            from_raw(low.simd, _mm256_permute2x128_si256::<0x31>(raw(low), raw(high))),
        ]
    );
    [low, high]
}

/// The weighted sum of each pair of bytes. The weights are not negative, and total at most 127.
#[inline(always)]
pub(super) fn weigh_neighbours<S: Simd>(bytes: u8x32<S>, [a, b]: [i16; 2]) -> i16x16<S> {
    // One byte alone takes a mask or a shift, and no register for weights.
    if a + b > 1 {
        on_avx2!(bytes.simd, from_raw(bytes.simd, _mm256_maddubs_epi16(raw(bytes), _mm256_set1_epi16(a | b << 8))));
    }
    let pairs: u16x16<S> = bytes.bitcast();
    (pairs & 255).cast_signed() * a + (pairs >> 8).cast_signed() * b
}

/// Adds each pair of bytes. Its weights are hidden from the compiler, which would otherwise find that the sums are
/// positive, and then take three instructions for the size of a difference between them.
#[derive(Clone, Copy)]
pub(super) struct PairAdder<S: Simd>(u8x32<S>);

impl<S: Simd> PairAdder<S> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self(u8x32::splat(simd, std::hint::black_box(1)))
    }

    #[inline(always)]
    pub(super) fn simd(self) -> S {
        self.0.simd
    }

    #[inline(always)]
    pub(super) fn add(self, bytes: u8x32<S>) -> i16x16<S> {
        on_avx2!(bytes.simd, from_raw(bytes.simd, _mm256_maddubs_epi16(raw(bytes), raw(self.0))));
        weigh_neighbours(bytes, [1, 1])
    }
}

/// Each lane's 256ths, rounded, in its low byte. The high bytes mean nothing.
#[inline(always)]
pub(super) fn rounded_high_bytes<S: Simd>(words: i16x16<S>) -> i16x16<S> {
    on_avx2!(words.simd, from_raw(words.simd, _mm256_mulhrs_epi16(raw(words), _mm256_set1_epi16(128))));
    (words + 128) >> 8
}

/// The low bytes of `low` and the high bytes of `high`.
#[inline(always)]
pub(super) fn mix_bytes<S: Simd>(low: i16x16<S>, high: i16x16<S>) -> u8x32<S> {
    i16x16::splat(low.simd, 1).to_bytes().simd_eq(1).select(low.to_bytes(), high.to_bytes())
}

/// # Safety
///
/// There are 32 bytes at `start`.
#[inline(always)]
pub(super) unsafe fn load_at<S: Simd>(simd: S, start: *const u8) -> u8x32<S> {
    // SAFETY: as the caller promises.
    u8x32::load_array_ref(simd, unsafe { &*start.cast() })
}

/// `even` and `odd` in turn.
#[inline(always)]
pub(super) fn alternate<S: Simd>(simd: S, even: i16, odd: i16) -> i16x16<S> {
    u32x8::splat(simd, u32::from(even as u16) | u32::from(odd as u16) << 16).bitcast()
}

/// The upper 16 bits of each product.
#[inline(always)]
pub(super) fn mul_high<S: Simd>(a: u16x16<S>, b: u16x16<S>) -> u16x16<S> {
    let simd = a.simd;
    on_avx2!(simd, from_raw(simd, _mm256_mulhi_epu16(raw(a), raw(b))));
    let (low, high) = simd.widening_mul_u16x16(a, b);
    low.bitcast::<u16x16<S>>().unzip_high(high.bitcast::<u16x16<S>>())
}

/// `weights[0] * a + weights[1] * b` for each pair of `signed` bytes. The sums must fit 16 bits.
#[inline(always)]
pub(super) fn weigh_pairs<S: Simd>(signed: u8x32<S>, weights: u8x32<S>) -> i16x16<S> {
    on_avx2!(signed.simd, from_raw(signed.simd, _mm256_maddubs_epi16(raw(weights), raw(signed))));
    let (signed, weights): (i16x16<S>, u16x16<S>) = (signed.bitcast(), weights.bitcast());
    (signed << 8 >> 8) * (weights & 255).cast_signed() + (signed >> 8) * (weights >> 8).cast_signed()
}

/// Within each 128-bit half: the first 8 bytes of `a` and `b` in turn, and the last 8 likewise.
#[inline(always)]
pub(super) fn zip_halves<S: Simd>(a: u8x32<S>, b: u8x32<S>) -> [u8x32<S>; 2] {
    let simd = a.simd;
    on_avx2!(
        simd,
        [from_raw(simd, _mm256_unpacklo_epi8(raw(a), raw(b))), from_raw(simd, _mm256_unpackhi_epi8(raw(a), raw(b)))]
    );
    let ((a0, a1), (b0, b1)) = (a.split(), b.split());
    [a0.zip_low(b0).combine(a1.zip_low(b1)), a0.zip_high(b0).combine(a1.zip_high(b1))]
}

/// Undoes the order of [`zip_halves`], for words from 0 to 255.
#[inline(always)]
pub(super) fn narrow_halves<S: Simd>([a, b]: [i16x16<S>; 2]) -> u8x32<S> {
    on_avx2!(a.simd, from_raw(a.simd, _mm256_packus_epi16(raw(a), raw(b))));
    let ((a0, a1), (b0, b1)) = (a.to_bytes().split(), b.to_bytes().split());
    a0.unzip_low(b0).combine(a1.unzip_low(b1))
}

/// Within each 128-bit half: the even lanes of `a` then `b`, and the odd lanes likewise.
#[inline(always)]
pub(super) fn unzip_halves<S: Simd>(a: u32x8<S>, b: u32x8<S>) -> [u32x8<S>; 2] {
    let simd = a.simd;
    on_avx2!(simd, {
        let (a, b) = (_mm256_castsi256_ps(raw(a)), _mm256_castsi256_ps(raw(b)));
        let (even, odd) = (_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xdd>(a, b));
        [from_raw(simd, _mm256_castps_si256(even)), from_raw(simd, _mm256_castps_si256(odd))]
    });
    let ((a0, a1), (b0, b1)) = (a.split(), b.split());
    [a0.unzip_low(b0).combine(a1.unzip_low(b1)), a0.unzip_high(b0).combine(a1.unzip_high(b1))]
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn raw<S: Simd>(vector: impl Bytes<Bytes = u8x32<S>>) -> __m256i {
    vector.to_bytes().into()
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn from_raw<S: Simd, V: Bytes<Bytes = u8x32<S>>>(simd: S, vector: __m256i) -> V {
    V::from_bytes(vector.simd_into(simd))
}
