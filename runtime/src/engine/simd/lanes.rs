//! Loads and stores that the kernels share.

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, u8x16, u8x32, u32x8};

use crate::engine::simd::arch::{Arch, quad_lane};
use crate::surface::Element;
use crate::surface::rows::prefetch;

/// Asks for what lies about a row beyond `bytes[at]`. Lines may be a surface's rows, which the processor's own
/// guesses fetch too late for a loop that waits on nothing else.
#[inline(always)]
pub(super) fn look_ahead(bytes: &[u8], at: usize) {
    prefetch(bytes.as_ptr().wrapping_add(at + 2048));
}

/// 32 samples of 8 or 16 bits from the start of `bytes`, each in 16 bits.
#[inline(always)]
pub(super) fn load<S: Arch>(simd: S, bytes: &[u8], element: Element) -> [i16x16<S>; 2] {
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
pub(super) fn load_signed<S: Arch>(simd: S, bytes: &[u8], element: Element) -> [i16x16<S>; 2] {
    let [low, high] = load(simd, bytes, element);
    if element == Element::U16 { [low ^ i16::MIN, high ^ i16::MIN] } else { [low, high] }
}

/// Stores 32 samples at the start of `bytes`. 8-bit ones are saturated from signed; 16-bit ones are kept as they are.
#[inline(always)]
pub(super) fn store<S: Arch>([low, high]: [i16x16<S>; 2], bytes: &mut [u8], element: Element) {
    if element == Element::U8 {
        low.simd.narrow_words([low, high]).store_slice(&mut bytes[..32]);
    } else {
        let (first, second) = bytes[..64].split_at_mut(32);
        low.to_bytes().store_slice(first);
        high.to_bytes().store_slice(second);
    }
}

/// Two [quads](quad_lane), from the value for each of 8 outputs and 2 taps.
pub(super) fn quads(value: impl Fn(usize, usize) -> i16) -> [i16; 16] {
    let mut lanes = [0; 16];
    for output in 0..8 {
        for tap in 0..2 {
            lanes[output / 4 * 8 + quad_lane(output % 4, tap)] = value(output, tap);
        }
    }
    lanes
}

/// # Safety
///
/// There are 32 bytes at `start`.
#[inline(always)]
pub(super) unsafe fn load_at<S: Arch>(simd: S, start: *const u8) -> u8x32<S> {
    // SAFETY: as the caller promises.
    u8x32::load_array_ref(simd, unsafe { &*start.cast() })
}

/// # Safety
///
/// There are 16 bytes at both starts.
#[inline(always)]
pub(super) unsafe fn load_halves<S: Arch>(simd: S, [low, high]: [*const u8; 2]) -> u8x32<S> {
    // SAFETY: as the caller promises.
    unsafe { u8x16::load_array_ref(simd, &*low.cast()).combine(u8x16::load_array_ref(simd, &*high.cast())) }
}

/// `even` and `odd` in turn.
#[inline(always)]
pub(super) fn alternate<S: Arch>(simd: S, even: i16, odd: i16) -> i16x16<S> {
    u32x8::splat(simd, u32::from(even as u16) | u32::from(odd as u16) << 16).bitcast()
}
