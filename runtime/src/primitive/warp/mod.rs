//! A source coordinate for every pixel.

mod sampler;
mod slope;
mod turn;

pub use sampler::Sampler;
pub(crate) use slope::Slope;

use super::scalar::{Samples, canonical, float_sum, rounded_sum};
use crate::surface::Element;
use crate::{Rect, Size};

/// Stands for every point that has no tap inside the source. Its whole weight falls on pixel (-1, -1).
pub(crate) const OUTSIDE: [i32; 2] = [-256, -256];

/// Kept as a function, since fusion often leaves most of its points unread.
#[derive(Clone)]
pub struct Warp {
    sampler: Sampler,
    /// Takes the place of the sampler's function, if that is affine and its numbers fit.
    slopes: Option<[Slope; 2]>,
    source: Size,
    /// The function's arguments for each column and row.
    pub(crate) columns: Vec<u32>,
    pub(crate) rows: Vec<u32>,
    /// The source pixel that the points count from.
    origin: [i32; 2],
}

impl Warp {
    fn new(sampler: Sampler, source: Size, size: Size) -> Self {
        let slope = |row| Slope::new(row, size, sampler.is_nearest);
        let slopes = sampler.matrix.and_then(|[x, y]| Some([slope(x)?, slope(y)?]));
        let (columns, rows) = ((0..size.width).collect(), (0..size.height).collect());
        Self { sampler, slopes, source, columns, rows, origin: [0; 2] }
    }

    /// Whether samples are only moved. The points are then whole pixels.
    pub fn is_nearest(&self) -> bool {
        self.sampler.is_nearest
    }

    /// Whether a point past the limits is moved to them, or counts as outside.
    pub fn replicates(&self) -> bool {
        self.sampler.replicates
    }

    /// The bits of a coordinate that count.
    pub(crate) fn mask(&self) -> i32 {
        if self.is_nearest() { !255 } else { !0 }
    }

    /// The least and greatest point, on each axis.
    pub(crate) fn limits(&self) -> [[i32; 2]; 2] {
        let (sides, reach) = ([self.source.width, self.source.height], if self.replicates() { 0 } else { 255 });
        [0, 1].map(|axis| [-reach, (sides[axis] as i32 - 1) * 256 + reach].map(|at| at - 256 * self.origin[axis]))
    }

    /// The formulas of the points before the mask and the limits, if there are any.
    pub(crate) fn slopes(&self) -> Option<[Slope; 2]> {
        let moved = |slope: Slope, origin: i32| Slope { constant: slope.constant - 4096 * origin, ..slope };
        self.slopes.map(|[x, y]| [moved(x, self.origin[0]), moved(y, self.origin[1])])
    }

    /// The warp of only these columns and rows.
    pub(crate) fn subset(&self, columns: &[usize], rows: &[usize]) -> Self {
        Self {
            sampler: self.sampler.clone(),
            columns: columns.iter().map(|&column| self.columns[column]).collect(),
            rows: rows.iter().map(|&row| self.rows[row]).collect(),
            ..*self
        }
    }

    /// This warp over only the part of its source that it reads, and that part.
    pub(crate) fn trimmed(self) -> (Self, Rect) {
        let (mut first, mut last) = ([i32::MAX; 2], [0; 2]);
        for point in self.points().into_iter().filter(|&point| point != OUTSIDE) {
            first = [0, 1].map(|axis| first[axis].min(point[axis] >> 8));
            last = [0, 1].map(|axis| last[axis].max((point[axis] >> 8) + 1));
        }
        let last = [last[0].min(self.source.width as i32 - 1), last[1].min(self.source.height as i32 - 1)];
        let first = [0, 1].map(|axis| first[axis].clamp(0, last[axis]));
        let size = [0, 1].map(|axis| (last[axis] + 1 - first[axis]) as u32).into();
        (Self { origin: first, ..self }, Rect::new(first[0] as u32, first[1] as u32, size))
    }

    /// The source of each pixel of row `y`, in 256ths of a pixel. The top-left tap is from -1 to the last pixel.
    pub fn row(&self, y: usize) -> impl Iterator<Item = [i32; 2]> {
        let (row, slopes, limits, mask) = (self.rows[y], self.slopes(), self.limits(), self.mask());
        // Counted from pixel -1, so that the cast rounds down and takes a NaN outside.
        let start = if self.is_nearest() { 384.0 } else { 256.5 };
        self.columns.iter().map(move |&column| {
            let point = match slopes {
                Some(slopes) => slopes.map(|it| (it.column_term(column) + it.row_term(row)) >> Slope::POINT_SHIFT),
                None => {
                    let point = (self.sampler.to_source)([column.into(), row.into()]);
                    let point = if point[0].is_nan() || point[1].is_nan() { [f64::NAN; 2] } else { point };
                    [0, 1].map(|axis| ((point[axis] * 256.0 + start) as i32).max(0) - 256 * (self.origin[axis] + 1))
                }
            }
            .map(|at| at & mask);
            let limited = [0, 1].map(|axis| point[axis].clamp(limits[axis][0], limits[axis][1]));
            if self.replicates() || limited == point { limited } else { OUTSIDE }
        })
    }

    /// Every [`row`](Self::row) in turn.
    pub(crate) fn points(&self) -> Vec<[i32; 2]> {
        let mut points = Vec::with_capacity(self.columns.len() * self.rows.len());
        (0..self.rows.len()).for_each(|y| points.extend(self.row(y)));
        points
    }

    /// The definition of one lane.
    pub(super) fn samples(&self, input: &Samples, element: Element) -> Samples {
        let (points, width) = (self.points(), self.columns.len());
        Samples::of(Size::new(width as u32, self.rows.len() as u32), |x, y| match points[y * width + x] {
            [x, y] if self.is_nearest() => input.get(x >> 8, y >> 8).unwrap_or(0),
            point => interpolated(point, input, element),
        })
    }
}

fn interpolated([x, y]: [i32; 2], input: &Samples, element: Element) -> u32 {
    let share = |at: i32, step: i32| if step == 0 { 256 - (at & 255) } else { at & 255 };
    let taps = [[0, 0], [1, 0], [0, 1], [1, 1]]
        .into_iter()
        .filter_map(|[dx, dy]| Some((share(x, dx) * share(y, dy), input.get((x >> 8) + dx, (y >> 8) + dy)?)));
    match element {
        Element::F32 => canonical(float_sum(taps.map(|(weight, sample)| (weight as f32 / 65536.0, sample)))),
        _ => rounded_sum(taps.map(|(weight, sample)| (weight.into(), sample)), 16) as u32,
    }
}

/// With a grid of its points, which is enough to tell one lens from another in a timing cache's key.
impl std::fmt::Debug for Warp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let grid = |length: usize| (0..length).step_by(length.div_ceil(32)).collect::<Vec<_>>();
        let points = self.subset(&grid(self.columns.len()), &grid(self.rows.len())).points();
        f.debug_tuple("Warp").field(&self.source).field(&self.columns).field(&self.rows).field(&points).finish()
    }
}
