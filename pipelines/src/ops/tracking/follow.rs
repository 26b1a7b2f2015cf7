//! Follows each of the last frame's tracks into this frame.

use planeflow::routine::{Input, Launch, Routine, Tile};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};

use super::flow::{Flow, Follower, Found, MIN_WINDOW, NEAR_LEVELS, PIXEL, SETTLED, STEPS, STRIDE, TEXTURE};
use super::gather::{DX, X, columns_cuda};
use super::levels;
use crate::ops::simd::with_simd;

/// A warp follows one track.
const WARPS: usize = 2;

/// Where each track went: x, y, its backward error, and 1 if it was found.
///
/// Tracks are dealt to the rows in turn, so that threads share them evenly however few there are.
#[derive(Clone, Copy)]
pub(super) struct Moves {
    pub(super) capacity: usize,
}

impl Moves {
    const ROWS: usize = 64;

    fn slots(self) -> usize {
        self.capacity.div_ceil(Self::ROWS)
    }

    pub(super) fn spec(self) -> FrameSpec {
        FrameSpec::new(Format::F32, Size::new(4 * self.slots() as u32, Self::ROWS as u32))
    }

    pub(super) fn of(moves: Input, track: usize) -> [f32; 4] {
        moves.row(0, track % Self::ROWS)[track / Self::ROWS]
    }

    /// The tracks that were found, in order, and where.
    pub(super) fn found(self, moves: Input) -> impl Iterator<Item = (usize, [f32; 2])> {
        (0..self.capacity).filter_map(move |track| {
            let [x, y, _, is_found] = Self::of(moves, track);
            (is_found != 0.0).then_some((track, [x, y]))
        })
    }

    /// For a kernel's source.
    pub(super) fn cuda(moves: Option<Self>) -> String {
        let tracks = moves.map_or(0, |moves| moves.capacity);
        format!("const int MOVE_ROWS = {}, TRACKS = {tracks};\n{}", Self::ROWS, include_str!("moves.cuh"))
    }
}

#[inline(always)]
fn follow_all<S: fearless_simd::Simd>(mut follower: Follower<S>, moves: Moves, tile: &mut Tile) {
    let (pictures, tracks) = ([tile.input(0).plane(0), tile.input(1).plane(0)], tile.input(2));
    let (count, pixel) = (tracks.row::<f32>(0, 0)[0] as usize, PIXEL as f32);
    for slot in 0..moves.slots() {
        for row in tile.rows() {
            let (track, mut moved) = (slot * Moves::ROWS + row, [0.0; 4]);
            if track < count {
                let cells = tracks.row::<f32>(0, track + 1);
                let pair = |first: usize| [(cells[first] * pixel) as i32, (cells[first + 1] * pixel) as i32];
                if let Some(Found { point: [x, y], squared_miss }) = follower.follow(pictures, pair(X), pair(DX)) {
                    moved = [x as f32 / pixel, y as f32 / pixel, (squared_miss as f32).sqrt() / pixel, 1.0];
                }
            }
            tile.row_mut(0, row)[slot] = moved;
        }
    }
}

/// From the last frame's pyramid, this frame's, and the last frame's tracks, to their `moves`.
pub(super) fn routine(flow: Flow, moves: Moves) -> Routine {
    let Flow { ref levels, window, tolerance, likeness } = flow;
    let ([fine_steps, coarse_steps], [fine_settled, coarse_settled]) = (STEPS, SETTLED);
    let source = format!(
        "{}{}{}const int WARPS = {WARPS}, PIXEL = {PIXEL}, WINDOW = {window}, MIN_WINDOW = {MIN_WINDOW};\n\
         const int NEAR_LEVELS = {NEAR_LEVELS}, FINE_STEPS = {fine_steps}, COARSE_STEPS = {coarse_steps};\n\
         const int FINE_SETTLED = {fine_settled}, COARSE_SETTLED = {coarse_settled}, TOLERANCE = {tolerance};\n\
         const float STRIDE = {STRIDE:e}f, TEXTURE = {TEXTURE:e}f, LIKENESS = {likeness:e}f;\n{}",
        levels::cuda(levels),
        Moves::cuda(Some(moves)),
        columns_cuda(),
        include_str!("follow.cuh"),
    );
    let routine = Routine::new("follow")
        .on_cpu(move |tile| with_simd!(tile.isa(), simd => follow_all(Follower::new(simd, &flow), moves, tile)));
    let launch = Launch::new("follow", [(moves.slots() * Moves::ROWS / WARPS) as u32, 1], 32 * WARPS as u32);
    // SAFETY: each warp writes the four floats of its own slot.
    unsafe { routine.on_gpu(source, [launch]) }
}
