//! Choosing an instruction set at run time.

use std::fmt;

use fearless_simd::Level;

/// An instruction set that the CPU engine's kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Isa {
    /// SSE2, which every x86-64 has, or plain code on a processor that is neither x86-64 nor aarch64.
    Baseline,
    /// x86-64 since about 2013.
    Avx2,
    /// Every aarch64.
    Neon,
}

impl Isa {
    /// The sets that this processor runs, best first.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Avx2, Self::Neon, Self::Baseline].into_iter().filter(|&isa| Token::new(isa).is_some())
    }

    pub(crate) fn best() -> Self {
        Self::available().next().unwrap_or(Self::Baseline)
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Baseline => "baseline instructions",
            Self::Avx2 => "AVX2",
            Self::Neon => "NEON",
        })
    }
}

/// Proof that the processor has an instruction set. Fewer than `fearless_simd`'s levels, to keep the build short.
#[derive(Clone, Copy)]
pub(crate) enum Token {
    #[cfg(target_arch = "x86_64")]
    Baseline(fearless_simd::Sse2),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    Baseline(fearless_simd::Fallback),
}

impl Token {
    pub(crate) fn new(isa: Isa) -> Option<Self> {
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Baseline => Level::new().as_sse2().map(Self::Baseline),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => Level::new().as_neon().map(Self::Neon),
            #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
            Isa::Baseline => Some(Self::Baseline(fearless_simd::Fallback::new())),
            _ => None,
        }
    }

    pub(crate) fn isa(self) -> Isa {
        match self {
            #[cfg(not(target_arch = "aarch64"))]
            Self::Baseline(_) => Isa::Baseline,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => Isa::Avx2,
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => Isa::Neon,
        }
    }
}

/// Compiles `$body` once for each instruction set, and runs the token's. What it calls must be `inline(always)`.
macro_rules! with_simd {
    ($token:expr, $simd:ident => $body:expr) => {{
        use fearless_simd::Simd as _;
        use $crate::isa::Token;
        match $token {
            #[cfg(not(target_arch = "aarch64"))]
            Token::Baseline($simd) => $simd.vectorize(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            Token::Avx2($simd) => $simd.vectorize(
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            Token::Neon($simd) => $simd.vectorize(
                #[inline(always)]
                || $body,
            ),
        }
    }};
}

pub(crate) use with_simd;

impl Token {
    pub(crate) fn best() -> Self {
        Self::new(Isa::best()).expect("every processor has its baseline")
    }

    /// Calls `function`, as compiled for this instruction set if it can be inlined.
    #[inline(always)]
    pub(crate) fn run(self, function: impl FnOnce()) {
        with_simd!(self, simd => function());
    }
}
