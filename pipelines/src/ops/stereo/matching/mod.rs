//! Semi-global matching along three paths: rightward, leftward and downward.

mod census;
mod kernels;
mod rows;
mod search;
mod totals;
mod winners;

use planeflow::EngineKind;
use planeflow::routine::Routine;
pub(super) use search::{MAX_PENALTY, MAX_RANGE, MAX_SHIFT, PARTS, Search};

use self::rows::Matcher;
use crate::ops::simd::with_simd;

/// For each candidate, in the simulator's units. Fitted to an AVX2 core.
const OPERATIONS: usize = 7;

/// From a left and a right `gray8` to 16-bit samples, as [`Search`] describes them.
pub(super) fn routine(search: Search) -> Routine {
    let routine = Routine::new("match")
        .on_cpu(move |tile| with_simd!(tile.isa(), simd => Matcher::new(search, tile.scratch()).run(simd, tile)));
    let routine = routine.with_effort(EngineKind::Cpu, OPERATIONS * search.candidates(), 0);
    kernels::add_to(routine.with_scratch(Matcher::scratch_bytes(search)), &search)
}
