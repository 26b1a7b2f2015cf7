//! Finds each patch's move: the best of a few guesses, improved by inverse-compositional Lucas-Kanade steps.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;
use planeflow::routine::{Input, Launch, Routine, Tile};

use super::level::{Image, Level, PATCH, STRIDE};
use crate::ops::simd::{TOTAL, total, with_simd};

const THREADS: u32 = 128;
const AREA: f32 = (PATCH * PATCH) as f32;
/// Where guesses are taken from, in steps.
const AROUND: [[i32; 2]; 5] = [[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]];

/// Such a step in the coarser level's pixels, and in this level's patches.
const COARSER_STEP: i32 = 6;
const NEIGHBOUR_STEP: i32 = 4;
/// The most steps of Lucas-Kanade.
const STEPS: usize = 4;
/// A move that is within this many pixels of the best is not tried.
const SETTLED: f32 = 0.04;
/// Keeps a plain patch from following its noise.
const DAMPING: f32 = 16.0;

/// Where a patch's guesses come from.
#[derive(Clone, Copy)]
pub(super) enum Start {
    Rest,
    /// That level's field.
    Coarser(Level),
    /// The moves that this level's patches have so far.
    Neighbours,
}

impl Start {
    #[inline(always)]
    fn guess(self, known: Input, level: Level, patch: [usize; 2], step: [i32; 2]) -> [f32; 2] {
        let within = |at: usize, step: i32, count: usize| (at as i32 + step).clamp(0, count as i32 - 1) as usize;
        match self {
            Self::Rest => [0.0; 2],
            Self::Coarser(Level { width, height }) => {
                let row = known.row::<f32>(0, within(2 * patch[1] + 2, COARSER_STEP * step[1], height));
                let x = within(2 * patch[0] + 2, COARSER_STEP * step[0], width);
                [2.0 * row[x], 2.0 * row[width + x]]
            }
            Self::Neighbours => {
                let [across, down] = level.patches();
                known.row::<[f32; 2]>(0, within(patch[1], NEIGHBOUR_STEP * step[1], down))
                    [within(patch[0], NEIGHBOUR_STEP * step[0], across)]
            }
        }
    }
}

/// A patch of the last frame. Its slopes are less their means, so that a change of brightness moves nothing.
struct Template<S: Simd> {
    corner: [f32; 2],
    pixels: [f32x8<S>; PATCH],
    slopes: [[f32x8<S>; PATCH]; 2],
    /// Of the slopes' products: xx, xy and yy.
    inverse: [f32; 3],
}

/// A move, how badly it fits, and the step that would mend it.
#[derive(Clone, Copy)]
struct Fit {
    moved: [f32; 2],
    cost: f32,
    step: [f32; 2],
}

impl<S: Simd> Template<S> {
    #[inline(always)]
    fn new(simd: S, last: &Image, [x, y]: [i32; 2]) -> Self {
        let zero = f32x8::splat(simd, 0.0);
        let mut own =
            Self { corner: [x as f32, y as f32], pixels: [zero; _], slopes: [[zero; _]; _], inverse: [0.0; _] };
        let mut sums = [zero; 2];
        let mut above = last.eight(simd, x, y - 1);
        let mut middle = last.eight(simd, x, y);
        for row in 0..PATCH {
            let y = y + row as i32;
            let below = last.eight(simd, x, y + 1);
            own.pixels[row] = middle;
            own.slopes[0][row] = (last.eight(simd, x + 1, y) - last.eight(simd, x - 1, y)) * 0.5;
            own.slopes[1][row] = (below - above) * 0.5;
            sums = [sums[0] + own.slopes[0][row], sums[1] + own.slopes[1][row]];
            [above, middle] = [middle, below];
        }
        let means = [total(sums[0]) / AREA, total(sums[1]) / AREA];
        let mut products = [zero; 3];
        for row in 0..PATCH {
            let [dx, dy] = [own.slopes[0][row] - means[0], own.slopes[1][row] - means[1]];
            [own.slopes[0][row], own.slopes[1][row]] = [dx, dy];
            products = [products[0] + dx * dx, products[1] + dx * dy, products[2] + dy * dy];
        }
        let [xx, xy, yy] = [total(products[0]) + DAMPING, total(products[1]), total(products[2]) + DAMPING];
        let scale = 1.0 / (xx * yy - xy * xy).max(DAMPING);
        own.inverse = [yy * scale, xy * scale, xx * scale];
        own
    }

    #[inline(always)]
    fn fit(&self, now: &Image, moved: [f32; 2]) -> Fit {
        let simd = self.pixels[0].simd;
        let seen = now.patch::<S, PATCH>(simd, [self.corner[0] + moved[0], self.corner[1] + moved[1]], 0);
        let mut sums = [f32x8::splat(simd, 0.0); 4];
        for (row, &seen) in seen.iter().enumerate() {
            let error = seen - self.pixels[row];
            sums[0] += error;
            sums[1] += error * error;
            sums[2] += error * self.slopes[0][row];
            sums[3] += error * self.slopes[1][row];
        }
        let [sum, squares, x, y] = [total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3])];
        let [xx, xy, yy] = self.inverse;
        Fit { moved, cost: squares - sum * sum / AREA, step: [xy * y - xx * x, xy * x - yy * y] }
    }
}

#[inline(always)]
fn search<S: Simd>(simd: S, tile: &mut Tile, level: Level, start: Start) {
    let [last, now] = [0, 1].map(|index| Image::new(tile.input(index), level));
    let known = tile.input(if matches!(start, Start::Rest) { 0 } else { 2 });
    for row in tile.rows() {
        for (column, output) in tile.row_mut::<[f32; 2]>(0, row).iter_mut().enumerate() {
            let template = Template::new(simd, &last, [(column * STRIDE) as i32, (row * STRIDE) as i32]);
            let mut best = Fit { moved: [f32::INFINITY; 2], cost: f32::INFINITY, step: [0.0; 2] };
            for attempt in 0..AROUND.len() + STEPS {
                let is_guess = attempt < AROUND.len();
                let moved = match AROUND.get(attempt) {
                    Some(&step) => start.guess(known, level, [column, row], step),
                    None => [best.moved[0] + best.step[0], best.moved[1] + best.step[1]],
                };
                let distance = (moved[0] - best.moved[0]).abs() + (moved[1] - best.moved[1]).abs();
                if distance > SETTLED {
                    let fit = template.fit(&now, moved);
                    if fit.cost < best.cost {
                        best = fit;
                        continue;
                    }
                }
                if !is_guess {
                    break;
                }
            }
            *output = best.moved;
        }
    }
}

/// Reads the last frame, this one, and what `start` needs.
pub(super) fn routine(level: Level, start: Start) -> Routine {
    let routine =
        Routine::new("patches").on_cpu(move |tile| with_simd!(tile.isa(), simd => search(simd, tile, level, start)));
    let (coarser, step) = match start {
        Start::Rest => (Level { width: 0, height: 0 }, 0),
        Start::Coarser(coarser) => (coarser, COARSER_STEP),
        Start::Neighbours => (Level { width: 0, height: 0 }, NEIGHBOUR_STEP),
    };
    let source = format!(
        "{}{TOTAL}const int COARSER_WIDTH = {}, COARSER_HEIGHT = {}, GUESS_STEP = {step}, STEPS = {STEPS};\n\
         const float SETTLED = {SETTLED:e}f, DAMPING = {DAMPING:e}f;\n{}",
        level.cuda(),
        coarser.width,
        coarser.height,
        include_str!("patches.cuh")
    );
    let [across, down] = level.patches();
    let launch = Launch::new("search", [((across * PATCH) as u32).div_ceil(THREADS), down as u32], THREADS);
    // SAFETY: eight threads write one patch's move.
    unsafe { routine.on_gpu(source, [launch]) }
}
