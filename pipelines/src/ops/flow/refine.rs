//! Variational refinement: brightness and its slopes should be kept, and neighbours should move alike, each by a robust
//! measure. Overlapping squares are solved apart, so that one stays in a core's cache or a block's shared memory.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use planeflow::routine::{Launch, Routine, Tile};

use super::level::Level;
use crate::ops::simd::{lanes, load, store, with_simd};

const SIDE: usize = 32;
/// The pixels at each edge of a square that are solved, but taken from the next square.
const RIM: usize = 4;
const INNER: usize = SIDE - 2 * RIM;
/// A square's pixels lie row after row, between two rows of zeros.
const CELLS: std::ops::Range<usize> = SIDE..SIDE + SIDE * SIDE;

/// How often the terms are weighed, and the sweeps after each time.
const ROUNDS: usize = 3;
const SWEEPS: usize = 8;
const OVERSHOOT: f32 = 1.7;
/// The weight of moving alike, at a `smoothness` of 1.
const BOND: f32 = 8.0;
/// How much a squared slope of brightness loosens that, since things that move apart tend to look different.
const EDGE: f32 = 0.05;
/// Squares that are added to those of slopes, of misses and of changes of move, so that none divides by zero.
const LEAST_SLOPE: f32 = 1.0;
const LEAST_MISS: f32 = 0.01;
const LEAST_CHANGE: f32 = 0.0003;

type Plane = [f32; SIDE * (SIDE + 2)];

#[repr(C, align(64))]
struct Square {
    /// The moves in x and y, and the same one sweep earlier.
    moves: [[Plane; 2]; 2],
    /// The mean of the two frames, and their difference.
    frames: [Plane; 2],
    /// Of that mean.
    slopes: [Plane; 2],
    /// For the brightness and each of its slopes: `a`, `b` and `c`, of which `a * u + b * v + c` should be 0.
    lines: [[Plane; 3]; 3],
    /// How much a pixel should move as the next does, and as the one below it.
    bonds: [Plane; 2],
    /// What gives a move from its neighbours': a symmetric matrix, and two offsets.
    solution: [Plane; 5],
}

#[inline(always)]
fn slopes_of<S: Simd>(simd: S, plane: &Plane, at: usize) -> [f32x8<S>; 2] {
    let across = load(simd, plane, at + 1) - load(simd, plane, at - 1);
    [across * 0.5, (load(simd, plane, at + SIDE) - load(simd, plane, at - SIDE)) * 0.5]
}

/// Of the eight cells from `at` on, in their square.
#[inline(always)]
fn places<S: Simd>(simd: S, at: usize) -> [f32x8<S>; 2] {
    let columns = lanes(simd) + (at % SIDE) as i32 as f32;
    [columns, f32x8::splat(simd, (at / SIDE - 1) as i32 as f32)]
}

/// Copies a row from column `left` on. Its ends repeat.
#[inline(always)]
fn copy_row(row: &[f32], left: i32, cells: &mut [f32]) {
    match row.get(left as usize..).and_then(|rest| rest.first_chunk::<SIDE>()) {
        Some(inside) => cells[..SIDE].copy_from_slice(inside),
        None => {
            for (x, cell) in (left..).zip(&mut cells[..SIDE]) {
                *cell = row[x.clamp(0, row.len() as i32 - 1) as usize];
            }
        }
    }
}

impl Square {
    #[inline(always)]
    fn read<S: Simd>(&mut self, simd: S, tile: &Tile, level: Level, [left, top]: [i32; 2]) {
        for (y, at) in (top..).zip(CELLS.step_by(SIDE)) {
            let y = y.clamp(0, level.height as i32 - 1) as usize;
            let field = tile.input(1).row::<f32>(0, y);
            copy_row(tile.input(0).row(0, y), left, &mut self.frames[0][at..]);
            copy_row(&field[..level.width], left, &mut self.moves[0][0][at..]);
            copy_row(&field[level.width..2 * level.width], left, &mut self.moves[0][1][at..]);
            copy_row(&field[2 * level.width..], left, &mut self.frames[1][at..]);
        }
        for at in CELLS.step_by(8) {
            let [last, pulled] = [load(simd, &self.frames[0], at), load(simd, &self.frames[1], at)];
            store((last + pulled) * 0.5, &mut self.frames[0], at);
            store(pulled - last, &mut self.frames[1], at);
        }
        for at in CELLS.step_by(8) {
            let [across, down] = slopes_of(simd, &self.frames[0], at);
            store(across, &mut self.slopes[0], at);
            store(down, &mut self.slopes[1], at);
        }
    }

    /// A pixel has no lines where its slopes reach out of the square, or where it or its move leaves the picture.
    #[inline(always)]
    fn linearise<S: Simd>(&mut self, simd: S, level: Level, corner: [i32; 2]) {
        for at in CELLS.step_by(8) {
            let moved = [load(simd, &self.moves[0][0], at), load(simd, &self.moves[0][1], at)];
            let mut room = f32x8::splat(simd, 0.0);
            for (axis, place) in places(simd, at).into_iter().enumerate() {
                let last = f32x8::splat(simd, ([level.width, level.height][axis] - 1) as f32);
                let from = place + corner[axis] as f32;
                let to = from + moved[axis];
                room = room.min(place - 2.0).min(-place + (SIDE - 3) as f32);
                room = room.min(from.min(to)).min(last - from.max(to));
            }
            let counts = room.simd_ge(0.0).select(f32x8::splat(simd, 1.0), f32x8::splat(simd, 0.0));
            let changes = slopes_of(simd, &self.frames[1], at);
            let lines = [
                ([load(simd, &self.slopes[0], at), load(simd, &self.slopes[1], at)], load(simd, &self.frames[1], at)),
                (slopes_of(simd, &self.slopes[0], at), changes[0]),
                (slopes_of(simd, &self.slopes[1], at), changes[1]),
            ];
            for (line, ([a, b], change)) in self.lines.iter_mut().zip(lines) {
                let scale = counts / (a * a + b * b + LEAST_SLOPE).sqrt();
                store(a * scale, &mut line[0], at);
                store(b * scale, &mut line[1], at);
                store((change - a * moved[0] - b * moved[1]) * scale, &mut line[2], at);
            }
        }
    }

    /// Weighs each term by the inverse of its present size, which makes the problem linear.
    #[inline(always)]
    fn weigh<S: Simd>(&mut self, simd: S, smoothness: f32) {
        let zero = f32x8::splat(simd, 0.0);
        let [us, vs] = &self.moves[0];
        for at in CELLS.step_by(8) {
            let [x, y] = places(simd, at);
            let [has_next, has_below] = [x.simd_lt((SIDE - 1) as f32), y.simd_lt((SIDE - 1) as f32)];
            let mut squares = f32x8::splat(simd, LEAST_CHANGE);
            for plane in [us, vs] {
                let across = has_next.select(load(simd, plane, at + 1) - load(simd, plane, at), zero);
                let down = has_below.select(load(simd, plane, at + SIDE) - load(simd, plane, at), zero);
                squares += across * across + down * down;
            }
            let [dx, dy] = [load(simd, &self.slopes[0], at), load(simd, &self.slopes[1], at)];
            let bond = f32x8::splat(simd, smoothness) / (squares * ((dx * dx + dy * dy) * EDGE + 1.0)).sqrt();
            store(has_next.select(bond, zero), &mut self.bonds[0], at);
            store(has_below.select(bond, zero), &mut self.bonds[1], at);
        }
        for at in CELLS.step_by(8) {
            let [u, v] = [load(simd, us, at), load(simd, vs, at)];
            let mut lines = [[zero; 3]; 3];
            let mut squares = [zero; 3];
            for (index, [a, b, c]) in self.lines.iter().enumerate() {
                lines[index] = [load(simd, a, at), load(simd, b, at), load(simd, c, at)];
                let miss = lines[index][0] * u + lines[index][1] * v + lines[index][2];
                squares[index] = miss * miss;
            }
            let of_brightness = f32x8::splat(simd, 1.0) / (squares[0] + LEAST_MISS).sqrt();
            let of_slopes = f32x8::splat(simd, 1.0) / (squares[1] + squares[2] + LEAST_MISS).sqrt();
            let [across, down] = &self.bonds;
            let bonds = load(simd, across, at)
                + load(simd, across, at - 1)
                + load(simd, down, at)
                + load(simd, down, at - SIDE);
            let mut sums = [bonds, zero, bonds, zero, zero];
            for ([a, b, c], weight) in lines.into_iter().zip([of_brightness, of_slopes, of_slopes]) {
                let [wa, wb] = [weight * a, weight * b];
                sums = [sums[0] + wa * a, sums[1] + wa * b, sums[2] + wb * b, sums[3] + wa * c, sums[4] + wb * c];
            }
            let [xx, xy, yy, x, y] = sums;
            let scale = f32x8::splat(simd, 1.0) / (xx * yy - xy * xy).max(bonds * bonds);
            for (plane, value) in self.solution.iter_mut().zip([yy * scale, xy * scale, xx * scale, x, y]) {
                store(value, plane, at);
            }
        }
    }

    /// Jacobi's step from `moves[FROM]`, overshot from the moves of the sweep before, which it replaces.
    #[inline(always)]
    fn sweep<S: Simd, const FROM: usize>(&mut self, simd: S) {
        let [across, down] = &self.bonds;
        for at in CELLS.step_by(8) {
            let mut pulls = [f32x8::splat(simd, 0.0); 2];
            for (axis, plane) in self.moves[FROM].iter().enumerate() {
                pulls[axis] = load(simd, across, at) * load(simd, plane, at + 1)
                    + load(simd, across, at - 1) * load(simd, plane, at - 1)
                    + (load(simd, down, at) * load(simd, plane, at + SIDE)
                        + load(simd, down, at - SIDE) * load(simd, plane, at - SIDE))
                    - load(simd, &self.solution[3 + axis], at);
            }
            let mixed = load(simd, &self.solution[1], at);
            for (axis, plane) in self.moves[1 - FROM].iter_mut().enumerate() {
                let solved = load(simd, &self.solution[2 * axis], at) * pulls[axis] - mixed * pulls[1 - axis];
                let earlier = load(simd, plane, at);
                store(earlier + (solved - earlier) * OVERSHOOT, plane, at);
            }
        }
    }
}

#[inline(always)]
fn refine<S: Simd>(simd: S, tile: &mut Tile, level: Level, smoothness: f32) {
    let plane = [0.0; _];
    let mut square = Square {
        moves: [[plane; _]; _],
        frames: [plane; _],
        slopes: [plane; _],
        lines: [[plane; _]; _],
        bonds: [plane; _],
        solution: [plane; _],
    };
    let rows = tile.rows();
    for top in (rows.start / INNER * INNER..rows.end).step_by(INNER) {
        for left in (0..level.width).step_by(INNER) {
            let corner = [left as i32 - RIM as i32, top as i32 - RIM as i32];
            square.read(simd, tile, level, corner);
            square.linearise(simd, level, corner);
            square.moves[1] = square.moves[0];
            for _ in 0..ROUNDS {
                square.weigh(simd, smoothness);
                for _ in 0..SWEEPS / 2 {
                    square.sweep::<S, 0>(simd);
                    square.sweep::<S, 1>(simd);
                }
            }
            let count = INNER.min(level.width - left);
            for y in rows.start.max(top)..rows.end.min(top + INNER) {
                let at = CELLS.start + (y - top + RIM) * SIDE + RIM;
                for (part, plane) in tile.row_mut::<f32>(0, y).chunks_exact_mut(level.width).zip(&square.moves[0]) {
                    part[left..left + count].copy_from_slice(&plane[at..at + count]);
                }
            }
        }
    }
}

/// Reads the last frame and a field of three parts. Gives one of two.
pub(super) fn routine(level: Level, smoothness: f32) -> Routine {
    let bond = smoothness * BOND;
    let routine = Routine::new("refine")
        .with_table(&bond.to_le_bytes())
        .on_cpu(move |tile| with_simd!(tile.isa(), simd => refine(simd, tile, level, bond)));
    let source = format!(
        "{}const int SIDE = {SIDE}, RIM = {RIM}, ROUNDS = {ROUNDS}, SWEEPS = {SWEEPS};\n\
         const float OVERSHOOT = {OVERSHOOT:e}f, EDGE = {EDGE:e}f;\n\
         const float LEAST_SLOPE = {LEAST_SLOPE:e}f, LEAST_MISS = {LEAST_MISS:e}f, LEAST_CHANGE = {LEAST_CHANGE:e}f;\n{}",
        level.cuda(),
        include_str!("refine.cuh")
    );
    let blocks = [level.width, level.height].map(|side| side.div_ceil(INNER) as u32);
    // SAFETY: a thread writes at most one pixel of each part.
    unsafe { routine.on_gpu(source, [Launch::new("refine", blocks, (SIDE * SIDE) as u32)]) }
}
