//! Samples in the vectors that filters compute with.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i16x16, i32x8, u8x32, u16x16};

use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::{load, store};
use crate::primitive::scalar::NAN;
use crate::surface::Element;

/// Thirty-two bytes of integers, of whichever kind.
pub(super) trait Integers<S: Arch>: SimdInt<S> + SimdBase<S, ByteVector = u8x32<S>> {}

impl<S: Arch, V: SimdInt<S> + SimdBase<S, ByteVector = u8x32<S>>> Integers<S> for V {}

/// Calls `$function::<_, V>`, where `V` holds integers of `$element`, compiled for the instruction set.
macro_rules! with_integers {
    ($isa:expr, $element:expr, $function:ident($($argument:expr),*)) => {{
        use fearless_simd::{i16x16, u8x32, u16x16};
        use $crate::isa::with_simd;
        use $crate::surface::Element;
        match $element {
            Element::U8 => with_simd!($isa, simd => $function::<_, u8x32<_>>(simd, $($argument),*)),
            Element::U16 => with_simd!($isa, simd => $function::<_, u16x16<_>>(simd, $($argument),*)),
            _ => with_simd!($isa, simd => $function::<_, i16x16<_>>(simd, $($argument),*)),
        }
    }};
}

pub(super) use with_integers;

/// The vector at byte `at`.
#[inline(always)]
pub(super) fn read<S: Arch, V: Bytes<Bytes = u8x32<S>>>(simd: S, line: &[u8], at: usize) -> V {
    V::from_bytes(u8x32::from_slice(simd, &line[at..at + 32]))
}

#[inline(always)]
pub(super) fn write<S: Arch>(vector: impl Bytes<Bytes = u8x32<S>>, line: &mut [u8], at: usize) {
    vector.to_bytes().store_slice(&mut line[at..at + 32]);
}

/// The first 32 integer samples of `bytes`, each in 32 bits.
#[inline(always)]
pub(super) fn load_wide<S: Arch>(simd: S, bytes: &[u8], element: Element) -> [i32x8<S>; 4] {
    let [low, high]: [i16x16<S>; 2] = load(simd, bytes, element);
    if element == Element::I16 {
        let ((a, b), (c, d)) = (low.widen(), high.widen());
        return [a, b, c, d];
    }
    let ((a, b), (c, d)) = (low.bitcast::<u16x16<S>>().widen(), high.bitcast::<u16x16<S>>().widen());
    [a.bitcast(), b.bitcast(), c.bitcast(), d.bitcast()]
}

/// The first 32 samples of `bytes`, as floats.
#[inline(always)]
pub(super) fn load_floats<S: Arch>(simd: S, bytes: &[u8], element: Element) -> [f32x8<S>; 4] {
    if element == Element::F32 {
        let bytes = &bytes[..128];
        return [read(simd, bytes, 0), read(simd, bytes, 32), read(simd, bytes, 64), read(simd, bytes, 96)];
    }
    let [a, b, c, d] = load_wide(simd, bytes, element);
    [a.to_float(), b.to_float(), c.to_float(), d.to_float()]
}

/// Stores 32 integers, which `element` can hold.
#[inline(always)]
pub(super) fn store_wide<S: Arch>([a, b, c, d]: [i32x8<S>; 4], bytes: &mut [u8], element: Element) {
    store([a.simd.narrow_sums([a, b], element), a.simd.narrow_sums([c, d], element)], bytes, element);
}

/// Stores 32 floats, rounded as the definition of a convolution says.
#[inline(always)]
pub(super) fn store_floats<S: Arch>(simd: S, values: [f32x8<S>; 4], bytes: &mut [u8], element: Element) {
    let Some((low, high)) = element.range() else {
        for (index, value) in values.into_iter().enumerate() {
            write(value.simd_eq(value).select(value, f32x8::splat(simd, f32::from_bits(NAN))), bytes, 32 * index);
        }
        return;
    };
    let mut integers = [i32x8::splat(simd, low); 4];
    for (integer, value) in integers.iter_mut().zip(values) {
        let above = value + (0.5 - low as f32);
        *integer +=
            above.simd_gt(0.0).select(above, f32x8::splat(simd, 0.0)).min((high - low) as f32).to_int::<i32x8<S>>();
    }
    store_wide(integers, bytes, element);
}
