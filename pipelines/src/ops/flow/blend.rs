//! Gives each pixel the mean move of the patches that cover it, weighed by how well each move fits that pixel.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use planeflow::routine::{Launch, Routine, Tile};

use super::level::{Image, Level, PATCH, STRIDE};
use crate::ops::items::{room, take};
use crate::ops::simd::{load, store, with_simd};

const THREADS: u32 = 128;
/// No move weighs more than one that misses by this many grey levels.
const LEAST_ERROR: f32 = 0.5;

/// The floats of one row of sums.
fn pitch(level: Level) -> usize {
    (level.width + PATCH).next_multiple_of(PATCH)
}

#[inline(always)]
fn blend<S: Simd>(simd: S, tile: &mut Tile, level: Level) {
    let [last, now] = [0, 1].map(|index| Image::new(tile.input(index), level));
    let [across, down] = level.patches();
    let pitch = pitch(level);
    let rows = tile.rows();
    // For each row of a strip: the weighted moves in x, those in y, and the weights.
    let sums = take::<f32>(&mut tile.scratch(), 3 * STRIDE * pitch);
    for strip in rows.start / STRIDE..rows.end.div_ceil(STRIDE) {
        sums.fill(0.0);
        for patch_row in strip.saturating_sub(1)..down.min(strip + 1) {
            let moves = tile.input(2).row::<[f32; 2]>(0, patch_row);
            // Patches that overlap are kept apart, since a load that spans two fresh stores is slow.
            for parity in 0..2 {
                for column in (parity..across).step_by(2) {
                    let [u, v] = moves[column];
                    let x = column * STRIDE;
                    let corner = [x as f32 + u, (patch_row * STRIDE) as f32 + v];
                    let seen = now.patch::<S, STRIDE>(simd, corner, (strip - patch_row) * STRIDE);
                    for (row, &seen) in seen.iter().enumerate() {
                        let error = seen - last.eight(simd, x as i32, (strip * STRIDE + row) as i32);
                        let weight = f32x8::splat(simd, 1.0) / error.abs().max(LEAST_ERROR);
                        for (part, term) in [weight * u, weight * v, weight].into_iter().enumerate() {
                            let at = (3 * row + part) * pitch + x;
                            store(load(simd, sums, at) + term, sums, at);
                        }
                    }
                }
            }
        }
        for y in rows.start.max(strip * STRIDE)..rows.end.min((strip + 1) * STRIDE) {
            let sums = &sums[3 * (y % STRIDE) * pitch..];
            let (moves, pulled) = tile.row_mut::<f32>(0, y).split_at_mut(2 * level.width);
            for (part, moves) in moves.chunks_exact_mut(level.width).enumerate() {
                for ((moved, sum), weight) in moves.iter_mut().zip(&sums[part * pitch..]).zip(&sums[2 * pitch..]) {
                    *moved = sum / weight;
                }
            }
            for (x, ((pulled, u), v)) in pulled.iter_mut().zip(&*moves).zip(&moves[level.width..]).enumerate() {
                *pulled = now.between([x as i32 as f32 + u, y as i32 as f32 + v]);
            }
        }
    }
}

/// Reads the last frame, this one, and the patches' moves. Gives a field of three parts.
pub(super) fn routine(level: Level) -> Routine {
    let routine = Routine::new("blend")
        .with_scratch(room::<f32>(3 * STRIDE * pitch(level)))
        .on_cpu(move |tile| with_simd!(tile.isa(), simd => blend(simd, tile, level)));
    let source = format!("{}const float LEAST_ERROR = {LEAST_ERROR:e}f;\n{}", level.cuda(), include_str!("blend.cuh"));
    let launch = Launch::new("blend", [(level.width as u32).div_ceil(THREADS), level.height as u32], THREADS);
    // SAFETY: a thread writes one pixel of each part.
    unsafe { routine.on_gpu(source, [launch]) }
}
