//! A dark quadrangle in a grey picture: where its edges lie exactly, and which point of it each cell of a tag is.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

use crate::ops::simd::{lanes, total};

/// The points on a line across an edge at which the picture is read.
const TAPS: usize = 8;
/// They are this share of a cell apart, so that they reach no other edge, but within these pixels.
const STEP_OF_CELL: f32 = 0.2;
const STEPS: [f32; 2] = [0.35, 1.0];
/// The pixels at each end of an edge that blur has rounded.
const CORNER: f32 = 1.5;

/// In pixels, from the middle of the picture's first.
pub(super) type Point = [f32; 2];

/// A picture, whose edges repeat outside it.
#[derive(Clone, Copy)]
pub(super) struct Gray<'a, S> {
    pub(super) simd: S,
    pub(super) plane: (&'a [u8], usize),
    /// At least 2 by 2.
    pub(super) size: [usize; 2],
}

impl<S: Simd> Gray<'_, S> {
    /// The levels at eight places, between the pixels.
    #[inline(always)]
    pub(super) fn levels(&self, places: [f32x8<S>; 2]) -> f32x8<S> {
        let (bytes, pitch) = self.plane;
        let mut wholes = [i32x8::splat(self.simd, 0); 2];
        let mut shares = places;
        for (axis, place) in places.into_iter().enumerate() {
            let place =
                place.simd_gt(0.0).select(place, f32x8::splat(self.simd, 0.0)).min((self.size[axis] - 1) as f32);
            wholes[axis] = place.to_int::<i32x8<S>>().min(self.size[axis] as i32 - 2);
            shares[axis] = place - wholes[axis].to_float::<f32x8<S>>();
        }
        let mut words = [0; 8];
        for (word, offset) in words.iter_mut().zip((wholes[1] * pitch as i32 + wholes[0]).to_array()) {
            let taps = &bytes[offset as usize..][..pitch + 2];
            *word = i32::from_le_bytes([taps[0], taps[1], taps[pitch], taps[pitch + 1]]);
        }
        let words = i32x8::load_array(self.simd, words);
        let [a, b, c, d]: [f32x8<S>; 4] = [
            (words & 255).to_float(),
            (words >> 8 & 255).to_float(),
            (words >> 16 & 255).to_float(),
            (words >> 24 & 255).to_float(),
        ];
        let above = a + (b - a) * shares[0];
        above + (c + (d - c) * shares[0] - above) * shares[1]
    }
}

/// Its corners, clockwise.
#[derive(Clone, Copy)]
pub(super) struct Quad(pub(super) [Point; 4]);

impl Quad {
    /// Twice the area between the corner at `index` and its neighbours.
    #[inline(always)]
    fn turn(&self, index: usize) -> f32 {
        let [a, b, c] = [self.0[(index + 3) % 4], self.0[index], self.0[(index + 1) % 4]];
        (b[0] - a[0]) * (c[1] - b[1]) - (b[1] - a[1]) * (c[0] - b[0])
    }

    /// The ends of the line that fits where the picture brightens outwards, near the edge from corner `index`.
    #[inline(always)]
    fn edge<S: Simd>(&self, gray: &Gray<S>, index: usize, fit: Fit) -> Option<[Point; 2]> {
        let [from, to] = [self.0[index], self.0[(index + 1) % 4]];
        let along = [to[0] - from[0], to[1] - from[1]];
        let length = (along[0] * along[0] + along[1] * along[1]).sqrt();
        let outward = [along[1] / length, -along[0] / length];
        let cell = self.turn(index).min(self.turn((index + 1) % 4)) / length / fit.cells;
        let step = (cell * STEP_OF_CELL).clamp(STEPS[0], STEPS[1]);
        let span = (1.0 - 2.0 * CORNER / length).clamp(0.5, 0.9);
        let zero = f32x8::splat(gray.simd, 0.0);
        let mut sums = [zero; 5];
        for round in 0..fit.rounds {
            let count = (8 * fit.rounds) as f32;
            let place = ((lanes(gray.simd) + (8 * round) as f32 + 0.5) / count - 0.5) * span;
            let middle = [(place + 0.5) * along[0] + from[0], (place + 0.5) * along[1] + from[1]];
            let [mut last, mut weight, mut moment] = [zero; 3];
            for tap in 0..TAPS {
                let offset = (tap as f32 - (TAPS - 1) as f32 / 2.0) * step + fit.shift;
                let level = gray.levels([middle[0] + offset * outward[0], middle[1] + offset * outward[1]]);
                let rise = if tap == 0 { zero } else { (level - last).max(0.0) };
                weight += rise * rise;
                moment += rise * rise * (offset - step / 2.0);
                last = level;
            }
            sums = [
                sums[0] + weight,
                sums[1] + weight * place,
                sums[2] + weight * place * place,
                sums[3] + moment,
                sums[4] + moment * place,
            ];
        }
        let [weight, first, second, moment, mixed] =
            [total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3]), total(sums[4])];
        let spread = weight * second - first * first;
        let slope = (weight * mixed - first * moment) / spread;
        let offset = (moment - slope * first) / weight;
        let end = |point: Point, offset: f32| [point[0] + offset * outward[0], point[1] + offset * outward[1]];
        (spread > 0.0).then(|| [end(from, offset - slope / 2.0), end(to, offset + slope / 2.0)])
    }

    /// With its corners where the fitted edges cross. `None` unless those make a convex quadrangle.
    #[inline(always)]
    pub(super) fn fitted<S: Simd>(&self, gray: &Gray<S>, fit: Fit) -> Option<Self> {
        let mut edges = [[[0.0; 2]; 2]; 4];
        for (index, edge) in edges.iter_mut().enumerate() {
            *edge = self.edge(gray, index, fit)?;
        }
        let quad = Self(std::array::from_fn(|index| {
            let [[a, b], [c, d]] = [edges[(index + 3) % 4], edges[index]];
            let [along, other] = [[b[0] - a[0], b[1] - a[1]], [d[0] - c[0], d[1] - c[1]]];
            let share =
                ((c[0] - b[0]) * other[1] - (c[1] - b[1]) * other[0]) / (along[0] * other[1] - along[1] * other[0]);
            [b[0] + share * along[0], b[1] + share * along[1]]
        }));
        (0..4).all(|index| quad.turn(index) > 1.0 && quad.turn(index) < 1e9).then_some(quad)
    }

    /// The rows of the homography from the unit square, whose first corner is the origin and whose second is at x = 1.
    #[inline(always)]
    pub(super) fn homography(&self) -> [[f32; 3]; 3] {
        let [a, b, c, d] = self.0;
        let skew = [a[0] - b[0] + c[0] - d[0], a[1] - b[1] + c[1] - d[1]];
        let [u, v] = [[b[0] - c[0], b[1] - c[1]], [d[0] - c[0], d[1] - c[1]]];
        let area = u[0] * v[1] - u[1] * v[0];
        let [g, h] = [(skew[0] * v[1] - skew[1] * v[0]) / area, (u[0] * skew[1] - u[1] * skew[0]) / area];
        let row = |axis: usize| [b[axis] - a[axis] + g * b[axis], d[axis] - a[axis] + h * d[axis], a[axis]];
        [row(0), row(1), [g, h, 1.0]]
    }
}

/// How a quadrangle's edges are looked for.
#[derive(Clone, Copy)]
pub(super) struct Fit {
    /// On a side of the tag, with its border.
    pub(super) cells: f32,
    /// Of eight places along each edge.
    pub(super) rounds: usize,
    /// How far outside the corners the edges are expected.
    pub(super) shift: f32,
}

/// Source that defines `level_at`, `fit` and `homography`.
pub(super) fn cuda() -> String {
    format!(
        "const int TAPS = {TAPS};\n\
         const float STEP_OF_CELL = {STEP_OF_CELL:e}f, LEAST_STEP = {:e}f, MOST_STEP = {:e}f, CORNER = {CORNER:e}f;\n{}",
        STEPS[0],
        STEPS[1],
        include_str!("quad.cuh")
    )
}
