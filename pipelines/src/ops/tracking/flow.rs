//! Pyramidal Lucas-Kanade for one point. `follow.cuh` takes the same steps.
//!
//! Every sum is of integers, so its order does not matter. A window is cut to what lies inside both pictures, and a
//! change of brightness is solved for along with the move.

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x16, u16x16};

use super::levels::{Level, Levels};

/// Across and down, in parts of a pixel.
pub(super) type Point = [i32; 2];
pub(super) const PIXEL: i32 = 256;
/// The widest window whose sums fit 32 bits.
pub(super) const MAX_WINDOW: usize = 32;
/// The fewest columns and rows that a window may be cut to.
pub(super) const MIN_WINDOW: usize = 4;
/// The most steps on the finest level, and on each other.
pub(super) const STEPS: [i32; 2] = [24, 10];
/// A step of no more than this is the last, on the finest level and on each other.
pub(super) const SETTLED: [i32; 2] = [2, 24];
/// The longest step each way.
pub(super) const STRIDE: f32 = 4.0 * PIXEL as f32;
/// A window needs this variance of its slopes in every direction. A slope of 4 is one grey level for each pixel.
pub(super) const TEXTURE: f32 = 0.5;
/// The levels of the last attempt.
pub(super) const NEAR_LEVELS: usize = 3;

const LANES: usize = 16;

/// A pyramid's bytes, and the bytes from row to row.
pub(super) type Pyramid<'a> = (&'a [u8], usize);

/// The columns and rows of a window that count.
#[derive(Clone, Copy, PartialEq)]
struct Part {
    start: [i32; 2],
    end: [i32; 2],
}

impl Part {
    /// What lies at least `margin` inside `level`, when the window's first pixel is at `origin`.
    #[inline(always)]
    fn inside(self, level: &Level, origin: Point, margin: i32) -> Self {
        let [x, y] = [origin[0] >> 8, origin[1] >> 8];
        let [right, bottom] = [level.size[0] as i32 - 1 - margin, level.size[1] as i32 - 1 - margin];
        Self {
            start: [self.start[0].max(margin - x), self.start[1].max(margin - y)],
            end: [self.end[0].min(right - x), self.end[1].min(bottom - y)],
        }
    }

    #[inline(always)]
    fn size(self) -> [usize; 2] {
        [(self.end[0] - self.start[0]).max(0) as usize, (self.end[1] - self.start[1]).max(0) as usize]
    }
}

/// Reads 16 columns between pixels, row after row, in sixteenths of a grey level.
struct Sampler<'a, S: Simd> {
    rest: &'a [u8],
    pitch: usize,
    weights: [u16x16<S>; 4],
    /// The last row's share of the next.
    above: u16x16<S>,
}

impl<'a, S: Simd> Sampler<'a, S> {
    /// From the pixel `skip` past `origin`.
    #[inline(always)]
    fn new(simd: S, (bytes, pitch): Pyramid<'a>, level: &Level, origin: Point, skip: [i32; 2]) -> Self {
        let [x, y] = [(origin[0] >> 8) + skip[0], (origin[1] >> 8) + skip[1]];
        let [right, down] = [origin[0] & 255, origin[1] & 255];
        let both = (right * down + 128) >> 8;
        let weights = [
            u16x16::splat(simd, (PIXEL - right - down + both) as u16),
            u16x16::splat(simd, (right - both) as u16),
            u16x16::splat(simd, (down - both) as u16),
            u16x16::splat(simd, both as u16),
        ];
        let rest = &bytes[(level.corner[1] + y as usize) * pitch + level.corner[0] + x as usize..];
        let [left, right] = Self::neighbours(simd, rest);
        Self { rest, pitch, weights, above: left * weights[0] + right * weights[1] + 8 }
    }

    #[inline(always)]
    fn neighbours(simd: S, bytes: &[u8]) -> [u16x16<S>; 2] {
        let bytes = &bytes[..=LANES];
        let (left, right) =
            u8x16::from_slice(simd, &bytes[..LANES]).combine(u8x16::from_slice(simd, &bytes[1..])).widen();
        [left, right]
    }

    #[inline(always)]
    fn next(&mut self) -> i16x16<S> {
        self.rest = &self.rest[self.pitch..];
        let [left, right] = Self::neighbours(self.above.simd, self.rest);
        let sum = self.above + left * self.weights[2] + right * self.weights[3];
        self.above = left * self.weights[0] + right * self.weights[1] + 8;
        (sum >> 4).cast_signed()
    }
}

/// The window around a point in the picture that it comes from.
#[repr(align(32))]
struct Template {
    /// With a margin of one.
    values: [[i16; MAX_WINDOW + LANES]; MAX_WINDOW + 2],
    /// For each 16 columns and each row: the slopes across and down, which are 0 past the last column.
    slopes: [[[[i16; LANES]; 2]; MAX_WINDOW]; MAX_WINDOW / LANES],
}

/// What turns a window's sums into a step.
struct Solver {
    pixels: i64,
    slope_sums: [i64; 2],
    /// The template's own [`Template::correlate`].
    wanted: [i32; 3],
    /// The inverse of the slopes' covariance: across, mixed and down.
    inverse: [f32; 3],
}

#[inline(always)]
fn dot<S: Simd>(a: i16x16<S>, b: i16x16<S>) -> i32x8<S> {
    a.simd.pairwise_dot_product_i16x16(a, b)
}

/// 1 in the first `count` lanes, and 0 in the rest.
#[inline(always)]
fn ones<S: Simd>(simd: S, count: usize) -> i16x16<S> {
    const EDGE: [[i16; LANES]; 2] = [[1; LANES], [0; LANES]];
    i16x16::from_slice(simd, &EDGE.as_flattened()[LANES.saturating_sub(count)..][..LANES])
}

impl Template {
    /// Reads `part` of the window at `origin`. `None` if that is too small or too plain to follow.
    #[inline(always)]
    fn take<S: Simd>(&mut self, simd: S, from: Pyramid, level: &Level, origin: Point, part: Part) -> Option<Solver> {
        let [columns, rows] = part.size();
        if columns.min(rows) < MIN_WINDOW {
            return None;
        }
        for first in (0..columns + 2).step_by(LANES) {
            let skip = [part.start[0] - 1 + first as i32, part.start[1] - 1];
            let mut sampler = Sampler::new(simd, from, level, origin, skip);
            for row in &mut self.values[..rows + 2] {
                sampler.next().store_slice(&mut row[first..first + LANES]);
            }
        }
        let [mut xx, mut xy, mut yy, mut x_value, mut y_value, mut values, mut xs, mut ys] = [i32x8::splat(simd, 0); 8];
        for (first, slopes) in (0..columns).step_by(LANES).zip(&mut self.slopes) {
            let counted = ones(simd, columns - first);
            let [mut above, mut level] =
                [across(simd, &self.values[0][first..]), across(simd, &self.values[1][first..])];
            let [mut x_sum, mut y_sum] = [i16x16::splat(simd, 0); 2];
            for (row, slopes) in self.values[2..rows + 2].iter().zip(slopes) {
                let below = across(simd, &row[first..]);
                let x = ((above[0] + level[0] + level[0] + below[0] + 16) >> 5) & -counted;
                let y = ((below[1] - above[1] + 16) >> 5) & -counted;
                x.store_slice(&mut slopes[0]);
                y.store_slice(&mut slopes[1]);
                (xx, xy, yy) = (xx + dot(x, x), xy + dot(x, y), yy + dot(y, y));
                (x_value, y_value) = (x_value + dot(x, level[2]), y_value + dot(y, level[2]));
                (values, x_sum, y_sum) = (values + dot(counted, level[2]), x_sum + x, y_sum + y);
                (above, level) = (level, below);
            }
            (xs, ys) = (xs + dot(x_sum, counted), ys + dot(y_sum, counted));
        }
        let wanted = [x_value.reduce_sum(), y_value.reduce_sum(), values.reduce_sum()];
        let products = [xx.reduce_sum(), xy.reduce_sum(), yy.reduce_sum()];
        Solver::new((columns * rows) as i64, [xs.reduce_sum().into(), ys.reduce_sum().into()], products, wanted)
    }

    /// The sums over the window at `origin` of its values times each slope, and of its values.
    #[inline(always)]
    fn correlate<S: Simd>(&self, simd: S, to: Pyramid, level: &Level, origin: Point, part: Part) -> [i32; 3] {
        let [columns, rows] = part.size();
        let [mut x_value, mut y_value, mut values] = [i32x8::splat(simd, 0); 3];
        for (first, slopes) in (0..columns).step_by(LANES).zip(&self.slopes) {
            let mut sampler = Sampler::new(simd, to, level, origin, [part.start[0] + first as i32, part.start[1]]);
            let counted = ones(simd, columns - first);
            for [x, y] in &slopes[..rows] {
                let value = sampler.next();
                x_value += dot(i16x16::from_slice(simd, x), value);
                y_value += dot(i16x16::from_slice(simd, y), value);
                values += dot(counted, value);
            }
        }
        [x_value.reduce_sum(), y_value.reduce_sum(), values.reduce_sum()]
    }

    /// The correlation coefficient with the window at `origin`, in quarters of a grey level so that its sums fit.
    #[inline(always)]
    fn likeness<S: Simd>(&self, simd: S, to: Pyramid, level: &Level, origin: Point, part: Part) -> f32 {
        let [columns, rows] = part.size();
        let [mut a, mut b, mut aa, mut ab, mut bb] = [i32x8::splat(simd, 0); 5];
        for first in (0..columns).step_by(LANES) {
            let mut sampler = Sampler::new(simd, to, level, origin, [part.start[0] + first as i32, part.start[1]]);
            let counted = ones(simd, columns - first);
            for row in &self.values[1..=rows] {
                let own = (i16x16::from_slice(simd, &row[first + 1..][..LANES]) >> 2) & -counted;
                let other = (sampler.next() >> 2) & -counted;
                (a, b) = (a + dot(own, counted), b + dot(other, counted));
                (aa, ab, bb) = (aa + dot(own, own), ab + dot(own, other), bb + dot(other, other));
            }
        }
        let (a, b) = (i64::from(a.reduce_sum()), i64::from(b.reduce_sum()));
        let centred = |product: i32, means: i64| ((columns * rows) as i64 * i64::from(product) - means) as f32;
        let spread = centred(aa.reduce_sum(), a * a) * centred(bb.reduce_sum(), b * b);
        centred(ab.reduce_sum(), a * b) / spread.max(1.0).sqrt()
    }
}

/// A row's parts of Sobel's two filters, and the row itself.
#[inline(always)]
fn across<S: Simd>(simd: S, row: &[i16]) -> [i16x16<S>; 3] {
    let row = &row[..LANES + 2];
    let (left, right) = (i16x16::from_slice(simd, &row[..LANES]), i16x16::from_slice(simd, &row[2..]));
    let middle = i16x16::from_slice(simd, &row[1..=LANES]);
    [right - left, left + middle + middle + right, middle]
}

impl Solver {
    #[inline(always)]
    fn new(pixels: i64, [x, y]: [i64; 2], products: [i32; 3], wanted: [i32; 3]) -> Option<Self> {
        let centred = |product: i32, means: i64| (pixels * i64::from(product) - means) as f32;
        let [xx, xy, yy] = [centred(products[0], x * x), centred(products[1], x * y), centred(products[2], y * y)];
        let least = TEXTURE * (pixels * pixels) as f32;
        // Values have four times the slopes' resolution.
        let scale = (PIXEL / 4) as f32 / (xx * yy - xy * xy);
        let is_textured = xx > least && (xx - least) * (yy - least) > xy * xy;
        is_textured.then_some(Self {
            pixels,
            slope_sums: [x, y],
            wanted,
            inverse: [yy * scale, -xy * scale, xx * scale],
        })
    }

    #[inline(always)]
    fn step(&self, found: [i32; 3], gain: f32) -> Point {
        let lack = |index: usize| i64::from(self.wanted[index]) - i64::from(found[index]);
        let centred = |axis: usize| (self.pixels * lack(axis) - self.slope_sums[axis] * lack(2)) as f32;
        let (x, y, [xx, xy, yy]) = (centred(0), centred(1), self.inverse);
        let whole = |step: f32| (step * gain).clamp(-STRIDE, STRIDE).round_ties_even() as i32;
        [whole(xx * x + xy * y), whole(xy * x + yy * y)]
    }
}

/// How points are followed.
#[derive(Clone)]
pub(super) struct Flow {
    pub(super) levels: Levels,
    pub(super) window: i32,
    /// How far from its start a point may land when it is followed back.
    pub(super) tolerance: i32,
    /// The least correlation of a window with what it is matched to.
    pub(super) likeness: f32,
}

/// A [`Flow`] at work on one thread.
pub(super) struct Follower<'a, S> {
    simd: S,
    flow: &'a Flow,
    template: Template,
}

impl<'a, S: Simd> Follower<'a, S> {
    #[inline(always)]
    pub(super) fn new(simd: S, flow: &'a Flow) -> Self {
        Self { simd, flow, template: Template { values: [[0; _]; _], slopes: [[[[0; _]; _]; _]; _] } }
    }

    /// The move of the window at `origin` on one level, starting from `moved`.
    #[inline(always)]
    fn refine(&mut self, [from, to]: [Pyramid; 2], index: usize, origin: Point, mut moved: Point) -> Option<Point> {
        let Self { simd, flow, ref mut template } = *self;
        let (level, is_coarse) = (&flow.levels[index], usize::from(index > 0));
        let mut part = Part { start: [0; 2], end: [flow.window; 2] }.inside(level, origin, 1);
        let (mut solver, mut target, mut last, mut gain) = (None, origin, [0; 2], 1.0);
        for _ in 0..STEPS[is_coarse] {
            target = [origin[0] + moved[0], origin[1] + moved[1]];
            let visible = part.inside(level, target, 0);
            if solver.is_none() || visible != part {
                (part, solver) = (visible, template.take(simd, from, level, origin, visible));
            }
            let step = solver.as_ref()?.step(template.correlate(simd, to, level, target, part), gain);
            moved = [moved[0] + step[0], moved[1] + step[1]];
            if step[0].abs().max(step[1].abs()) <= SETTLED[is_coarse] {
                break;
            }
            // Fine texture makes steps too long, so that they swing about the answer.
            if 2 * (step[0] * last[0] + step[1] * last[1]) < -(last[0] * last[0] + last[1] * last[1]) {
                (moved, gain) = ([moved[0] - step[0] / 2, moved[1] - step[1] / 2], gain * 0.5);
            }
            last = step;
        }
        (index > 0 || template.likeness(simd, to, level, target, part) >= flow.likeness).then_some(moved)
    }

    /// Where `point` of the first picture lies in the second, searching `levels` from a move of `guess`.
    #[inline(always)]
    fn find(&mut self, pictures: [Pyramid; 2], point: Point, guess: Point, levels: usize) -> Option<Point> {
        let (mut moved, reach) = (guess, (self.flow.window - 1) * PIXEL / 2);
        for index in (0..levels).rev() {
            let origin = [(point[0] >> index) - reach, (point[1] >> index) - reach];
            match self.refine(pictures, index, origin, [moved[0] >> index, moved[1] >> index]) {
                Some([x, y]) => moved = [x << index, y << index],
                None if index == 0 => return None,
                None => {}
            }
        }
        Some([point[0] + moved[0], point[1] + moved[1]])
    }

    /// As [`find`](Self::find), with the square of how far the way back misses `point`.
    #[inline(always)]
    fn there_and_back(&mut self, pictures: [Pyramid; 2], point: Point, guess: Point, levels: usize) -> Option<Found> {
        let [right, bottom] = self.flow.levels[0].size.map(|side| (side as i32 - 1) * PIXEL);
        let mut ends = [point; 3];
        // A loop, so that the search is inlined once.
        for (leg, sign) in [1, -1].into_iter().enumerate() {
            if !((0..=right).contains(&ends[leg][0]) && (0..=bottom).contains(&ends[leg][1])) {
                return None;
            }
            let guess = [sign * guess[0], sign * guess[1]];
            ends[leg + 1] = self.find([pictures[leg], pictures[1 - leg]], ends[leg], guess, levels)?;
        }
        let miss = i64::from(ends[2][0] - point[0]).pow(2) + i64::from(ends[2][1] - point[1]).pow(2);
        (miss <= i64::from(self.flow.tolerance).pow(2)).then_some(Found { point: ends[1], squared_miss: miss })
    }

    /// Where `point` went. It is sought where `last_move` leads, then from rest, and then without the coarse levels,
    /// where a window also sees things that move otherwise.
    #[inline(always)]
    pub(super) fn follow(&mut self, pictures: [Pyramid; 2], point: Point, last_move: Point) -> Option<Found> {
        let all = self.flow.levels.len();
        for (attempt, guess) in [last_move, [0; 2], last_move].into_iter().enumerate() {
            let is_new = [true, last_move != [0; 2], all > NEAR_LEVELS][attempt];
            let levels = if attempt == 2 { NEAR_LEVELS } else { all };
            if is_new && let Some(found) = self.there_and_back(pictures, point, guess, levels) {
                return Some(found);
            }
        }
        None
    }
}

pub(super) struct Found {
    pub(super) point: Point,
    pub(super) squared_miss: i64,
}
