//! Semi-global matching along three paths: rightward, leftward and downward.

mod census;
mod kernels;
mod rows;
mod search;
mod totals;
mod winners;

use fearless_simd::{Level, Simd};
use planeflow::routine::{Routine, Tile};
use planeflow::{EngineKind, Isa};
pub(super) use search::{MAX_PENALTY, MAX_RANGE, MAX_SHIFT, PARTS, Search};

use self::rows::Matcher;

/// For each candidate, in the simulator's units. Fitted to an AVX2 core.
const OPERATIONS: usize = 7;

fn match_with<S: Simd>(simd: Option<S>, search: Search, tile: &mut Tile) {
    let simd = simd.expect("an engine opens only with instructions that the processor has");
    simd.vectorize(
        #[inline(always)]
        || Matcher::new(search, tile.scratch()).run(simd, tile),
    );
}

fn match_tile(search: Search, tile: &mut Tile) {
    match tile.isa() {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 => match_with(Level::new().as_avx2(), search, tile),
        #[cfg(target_arch = "x86_64")]
        _ => match_with(Level::new().as_sse2(), search, tile),
        #[cfg(target_arch = "aarch64")]
        Isa::Neon => match_with(Level::new().as_neon(), search, tile),
        #[cfg(target_arch = "aarch64")]
        isa => unreachable!("{isa} on aarch64"),
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        _ => match_with(Some(fearless_simd::Fallback::new()), search, tile),
    }
}

/// From a left and a right `gray8` to 16-bit samples, as [`Search`] describes them.
pub(super) fn routine(search: Search) -> Routine {
    let routine = Routine::new("match").on_cpu(move |tile| match_tile(search, tile));
    let routine = routine.with_effort(EngineKind::Cpu, OPERATIONS * search.candidates(), 0);
    kernels::add_to(routine.with_scratch(Matcher::scratch_bytes(search)), &search)
}
