//! A candidate as an item of the list: in the source's pixels, with its keypoints, corners or mask. items.cuh does the
//! same on a GPU.

use std::f64::consts::TAU;

use planeflow::payload::ListWriter;
use planeflow::{Geometry, Size};

use super::head::{Extra, Head, Survey};
use crate::ops::network::best::Candidate;
use crate::ops::network::places::{bounds, cell, from_source};

/// The cells of an item before its extras.
pub(in crate::ops::network) const PLAIN_CELLS: usize = 6;
/// A mask's box is taken back to the network's picture at so many points each way, and is straight between them.
const KNOTS: usize = 5;

/// By their series, since a GPU's own functions give other bits.
fn sine_and_cosine(angle: f64) -> [f64; 2] {
    let angle = angle - (angle / TAU).round_ties_even() * TAU;
    let mut sums = [1.0; 2];
    for power in (2..=26).rev().step_by(2).map(f64::from) {
        sums[0] = 1.0 - sums[0] * angle * angle / (power * (power + 1.0));
        sums[1] = 1.0 - sums[1] * angle * angle / (power * (power - 1.0));
    }
    [sums[0] * angle, sums[1]]
}

/// The corners of a box that is turned about its middle, in order around it.
fn turned([left, top, right, bottom]: [f64; 4], angle: f32) -> [[f64; 2]; 4] {
    let [sine, cosine] = sine_and_cosine(angle.into());
    [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]].map(|[across, down]: [f64; 2]| {
        let [x, y] = [across * (right - left) / 2.0, down * (bottom - top) / 2.0];
        [(left + right) / 2.0 + (x * cosine - y * sine), (top + bottom) / 2.0 + (x * sine + y * cosine)]
    })
}

fn hull(corners: &[[f64; 2]; 4]) -> [f64; 4] {
    let end =
        |axis: usize, pick: fn(f64, f64) -> f64| corners.iter().fold(corners[0][axis], |end, it| pick(end, it[axis]));
    [end(0, f64::min), end(1, f64::min), end(0, f64::max), end(1, f64::max)]
}

fn mix(ends: [f32; 2], share: f32) -> f32 {
    ends[0] + (ends[1] - ends[0]) * share
}

/// What `value` gives between the points of a grid of `size`.
fn bilinear(place: [f32; 2], size: [u32; 2], mut value: impl FnMut(u32, u32) -> f32) -> f32 {
    let [x, y] = [0, 1].map(|axis| place[axis].max(0.0).min((size[axis] - 1) as f32));
    let [left, top] = [x as u32, y as u32];
    let [right, bottom] = [(left + 1).min(size[0] - 1), (top + 1).min(size[1] - 1)];
    mix([top, bottom].map(|row| mix([value(left, row), value(right, row)], x - left as f32)), y - top as f32)
}

pub(super) struct Items<'a> {
    pub(super) head: &'a Head,
    pub(super) geometry: &'a Geometry,
    pub(super) floats: &'a [f32],
    pub(super) survey: &'a Survey,
    /// For each point of a map, its weighted sum for this item, or NaN before that is needed.
    pub(super) sums: &'a mut [f32],
}

impl Items<'_> {
    pub(super) fn push(&mut self, Candidate { score, index, class }: Candidate, list: &mut ListWriter) {
        let Self { head, geometry, floats, .. } = *self;
        let edges = head.edges(floats, index, self.survey);
        let corners = (head.extra == Extra::Angle).then(|| turned(edges, head.extras.at(floats, index, 0)));
        let outline = corners.as_ref().map_or(edges, hull);
        // A box that lies wholly in a letterbox's padding shows nothing.
        let Some(edges) = bounds(outline, geometry.source_size(), |at| Some(geometry.to_source(at))) else { return };
        let Some(row) = list.next_row() else { return };
        let edges = edges.map(cell);
        row[..4].copy_from_slice(&edges);
        row[4..PLAIN_CELLS].copy_from_slice(&[score, class as f32]);
        let rest = &mut row[PLAIN_CELLS..];
        for (cells, &corner) in rest.chunks_exact_mut(2).zip(corners.iter().flatten()) {
            cells.copy_from_slice(&geometry.to_source(corner).map(cell));
        }
        match head.extra {
            Extra::Keypoints => self.keypoints(index, rest),
            Extra::Weights | Extra::Map => self.mask(index, edges, bytemuck::cast_slice_mut(rest)),
            Extra::None | Extra::Angle => {}
        }
    }

    /// Each is x, y and a score, which is 1 where the model gives none.
    fn keypoints(&self, index: u32, cells: &mut [f32]) {
        let [points, numbers] = self.head.extra_shape;
        for (point, cells) in (0..points).zip(cells.chunks_exact_mut(3)) {
            let number = |column| f64::from(self.head.extras.at(self.floats, index, point * numbers + column));
            let [x, y] = self.geometry.to_source([number(0), number(1)]);
            cells.copy_from_slice(&[x, y, if numbers > 2 { number(2) } else { 1.0 }].map(cell));
        }
    }

    fn map_value(&mut self, index: u32, point: u32) -> f32 {
        let Head { maps, extras, extra, extra_shape: [weights, _], .. } = *self.head;
        if extra == Extra::Map {
            return maps.at(self.floats, index, point);
        }
        let sum = &mut self.sums[point as usize];
        if sum.is_nan() {
            let term = |map| extras.at(self.floats, index, map) * maps.at(self.floats, map, point);
            *sum = (0..weights).fold(0.0, |sum, map| sum + term(map));
        }
        *sum
    }

    fn mask(&mut self, index: u32, edges: [f32; 4], words: &mut [u32]) {
        let Head { size, map_size, mask_side: side, mask_level, .. } = *self.head;
        let knots: [[f32; 2]; KNOTS * KNOTS] = std::array::from_fn(|knot| {
            let shares = [knot % KNOTS, knot / KNOTS].map(|step| step as f32 / (KNOTS - 1) as f32);
            let target = [0, 1].map(|axis| mix([edges[axis], edges[axis + 2]], shares[axis]).into());
            let picture = Size::new(size[0] as u32, size[1] as u32);
            let point = from_source(picture, |at| self.geometry.to_source(at), target).unwrap_or([f64::NAN; 2]);
            [0, 1].map(|axis| (point[axis] * f64::from(map_size[axis]) / size[axis] - 0.5) as f32)
        });
        self.sums.fill(f32::NAN);
        for bit in 0..side * side {
            let among_knots =
                [bit % side, bit / side].map(|step| (step as f32 + 0.5) / side as f32 * (KNOTS - 1) as f32);
            let along = |axis: usize| {
                bilinear(among_knots, [KNOTS as u32; 2], |x, y| knots[(y * KNOTS as u32 + x) as usize][axis])
            };
            let place = [along(0), along(1)];
            let value = bilinear(place, map_size, |x, y| self.map_value(index, y * map_size[0] + x));
            words[bit as usize / 32] |= u32::from(value > mask_level && !place[0].is_nan()) << (bit % 32);
        }
    }
}
