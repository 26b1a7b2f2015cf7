//! Explicit vectors in a routine.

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
