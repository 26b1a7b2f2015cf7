//! Matching on the GPU: how the work is shared among threads, and the constants that the kernels are compiled with.

use planeflow::EngineKind;
use planeflow::routine::{Launch, Routine};

use super::search::{BAND, BARRED, LEAD_IN, PARTS, REACH, Search};

const WARP: usize = 32;
/// The most disparities in one thread's registers.
const MOST_PER_LANE: usize = 12;
/// The pixels whose costs are computed together.
const RUN: usize = 4;
const CENSUS_TILE: [usize; 2] = [64, 16];
const THREADS: usize = 128;
/// For each candidate, in the simulator's units. Fitted to the kernel that keeps an H100 busy, and scaled to three paths.
const OPERATIONS: usize = 30;

/// `routine` with the kernels, unless the totals would be too large for a workspace. The planner then uses the CPU.
pub(super) fn add_to(routine: Routine, search: &Search) -> Routine {
    let Search { width, height, minimum, range, penalties: [step, jump], least_confidence, tolerance, samples } =
        *search;
    let lanes = range.div_ceil(MOST_PER_LANE).next_power_of_two().max(RUN);
    let per_lane = range.div_ceil(lanes).next_multiple_of(4);
    let (depth, columns, rows) =
        (lanes * per_lane, width.next_multiple_of(WARP), height.next_multiple_of(WARP / lanes));
    let bytes = rows * (columns * (depth + 17) + 4 * depth);
    if bytes > Routine::MAX_BYTES {
        return routine;
    }
    let ([tile_width, tile_height], jumps) = (CENSUS_TILE, search.jumps().map(|jump| jump.to_string()).join(","));
    let constants = format!(
        "const int WIDTH = {width}, HEIGHT = {height}, COLUMNS = {columns}, ROWS = {rows}, SAMPLES = {samples};
const int MINIMUM = {minimum}, RANGE = {range}, LANES = {lanes}, PER_LANE = {per_lane}, DEPTH = {depth}, RUN = {RUN};
const int STEP = {step}, JUMP = {jump}, LEAST_CONFIDENCE = {least_confidence}, TOLERANCE = {tolerance};
const int REACH = {REACH}, BAND = {BAND}, LEAD_IN = {LEAD_IN}, BARRED = {BARRED}, PARTS = {PARTS};
const int THREADS = {THREADS}, TILE_WIDTH = {tile_width}, TILE_HEIGHT = {tile_height};
const u64 WORKSPACE_BYTES = {bytes};
__device__ const u8 JUMPS[256] = {{{jumps}}};
"
    );
    let source = [&constants, include_str!("totals.cuh"), include_str!("census.cuh"), include_str!("paths.cuh")];
    let census_tiles = columns.div_ceil(tile_width) + (columns + depth).div_ceil(tile_width);
    let launches = [
        ("census", [census_tiles, height.div_ceil(tile_height)], THREADS),
        ("downward", [columns / RUN * lanes / WARP, height.div_ceil(BAND)], WARP),
        ("rightward", [rows * lanes / WARP, 1], WARP),
        ("leftward", [rows * lanes / WARP, 1], WARP),
        ("check", [width.div_ceil(THREADS), height], THREADS),
    ];
    let launches =
        launches.map(|(entry, blocks, threads)| Launch::new(entry, blocks.map(|blocks| blocks as u32), threads as u32));
    // The sums are written twice and read twice.
    let routine = routine.with_effort(EngineKind::Gpu, OPERATIONS * search.candidates(), 4 * bytes);
    // SAFETY: the kernels write their `Workspace`, whose size they assert, and the output's own pixels.
    unsafe { routine.with_workspace(bytes).on_gpu(source.concat(), launches) }
}
