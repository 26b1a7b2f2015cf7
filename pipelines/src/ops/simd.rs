//! Explicit vectors in a routine.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i16x16};

/// Compiles `$body` once for each instruction set, and runs a tile's `$isa`. What it calls must be `inline(always)`.
macro_rules! with_simd {
    (@ $token:expr, $simd:ident => $body:expr) => {{
        let $simd = $token.expect("an engine opens only with an instruction set that the processor has");
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    }};
    ($isa:expr, $simd:ident => $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            planeflow::Isa::Avx2 => with_simd!(@ fearless_simd::Level::new().as_avx2(), $simd => $body),
            #[cfg(target_arch = "x86_64")]
            _ => with_simd!(@ fearless_simd::Level::new().as_sse2(), $simd => $body),
            #[cfg(target_arch = "aarch64")]
            _ => with_simd!(@ fearless_simd::Level::new().as_neon(), $simd => $body),
            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            _ => with_simd!(@ Some(fearless_simd::Fallback::new()), $simd => $body),
        }
    };
}

pub(super) use with_simd;

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, floats: &[f32], at: usize) -> f32x8<S> {
    f32x8::from_slice(simd, &floats[at..at + 8])
}

#[inline(always)]
pub(super) fn store<S: Simd>(vector: f32x8<S>, floats: &mut [f32], at: usize) {
    vector.store_slice(&mut floats[at..at + 8]);
}

/// 0 to 7.
#[inline(always)]
pub(super) fn lanes<S: Simd>(simd: S) -> f32x8<S> {
    f32x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0])
}

/// `a` times `share` 32768ths, rounded. No share is negative.
#[inline(always)]
pub(super) fn scaled<S: Simd>(a: i16x16<S>, share: i16x16<S>) -> i16x16<S> {
    let simd = a.simd;
    let [a, share] = [a.to_array(), share.to_array()];
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        // SAFETY: that level has AVX2.
        let product = unsafe { std::arch::x86_64::_mm256_mulhrs_epi16(bytemuck::cast(a), bytemuck::cast(share)) };
        return i16x16::load_array(simd, bytemuck::cast(product));
    }
    #[cfg(target_arch = "aarch64")]
    if simd.level().as_neon().is_some() {
        use std::arch::aarch64::{vld1q_s16, vqrdmulhq_s16, vst1q_s16};
        let mut product = [0; 16];
        for at in [0, 8] {
            // SAFETY: that level has NEON, and each array has eight lanes from there on.
            unsafe {
                let half = vqrdmulhq_s16(vld1q_s16(a[at..].as_ptr()), vld1q_s16(share[at..].as_ptr()));
                vst1q_s16(product[at..].as_mut_ptr(), half);
            }
        }
        return i16x16::load_array(simd, product);
    }
    i16x16::from_fn(simd, |lane| ((i32::from(a[lane]) * i32::from(share[lane]) + (1 << 14)) >> 15) as i16)
}

/// The sum of the lanes, in the order of [`TOTAL`].
#[inline(always)]
pub(super) fn total<S: Simd>(terms: f32x8<S>) -> f32 {
    let (low, high) = terms.split();
    let four = low + high;
    let two = four + four.rotate_elements_left::<2>();
    two[0] + two[1]
}

/// Source that defines `total`, which gives eight neighbouring threads the sum of their terms.
pub(super) const TOTAL: &str = include_str!("simd.cuh");
