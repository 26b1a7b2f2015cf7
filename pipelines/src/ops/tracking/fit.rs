//! The map that most pairs of points agree on, by seeded random sampling and then least squares.

use planeflow::payload::List;
use planeflow::primitive::{Picture, StageError};
use planeflow::routine::Input;

pub(super) type Matrix = [[f64; 3]; 3];
/// Where a point was, and where it is.
pub(super) type Pair = [[f64; 2]; 2];

pub(super) const IDENTITY: Matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
const MOST_DRAWS: usize = 2000;
/// The chance of having drawn no sample that is all right, at which it stops.
const DOUBT: f64 = 1e-4;
const REFITS: usize = 3;
/// A map is first tried on about this many pairs, and dropped if it does far worse there than the best one.
const PROBES: usize = 32;

pub(super) fn product(a: Matrix, b: Matrix) -> Matrix {
    a.map(|row| [0, 1, 2].map(|column| row[0] * b[0][column] + row[1] * b[1][column] + row[2] * b[2][column]))
}

/// Reads the pairs of a list whose items have a place and a move.
#[derive(Clone)]
pub(super) struct Moves {
    pub(super) list: List,
}

impl Moves {
    pub(super) fn of(input: &Picture) -> Result<Self, StageError> {
        let list = input
            .spec
            .content_as::<List>()
            .filter(|list| ["x", "y", "dx", "dy"].iter().all(|name| list.column(name).is_some()));
        let wrong = || {
            StageError::new(
                format!("it takes points with their moves, but its input is {}", input.spec),
                "put a `track` or `match` stage before it",
            )
            .at("input")
        };
        list.map(|list| Self { list: list.clone() }).ok_or_else(wrong)
    }

    /// A track in its first frame has not moved yet.
    pub(super) fn read<'a>(&self, input: Input, room: &'a mut [Pair]) -> &'a [Pair] {
        let numbers = self.list.items_of(input).filter(|item| item.get("age") != Some(0.0));
        let numbers = numbers.map(|item| ["x", "y", "dx", "dy"].map(|name| item.get(name).unwrap_or(f64::NAN)));
        let mut count = 0;
        for [x, y, dx, dy] in numbers.filter(|all| all.iter().all(|number| number.is_finite())) {
            room[count] = [[x - dx, y - dy], [x, y]];
            count += 1;
        }
        &room[..count]
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Model {
    /// A shift, a turn and a scale.
    Similarity,
    Homography,
}

/// For those who were and those who are: their mean, and what scales their spread to 1.
fn normalisations<'a>(pairs: impl Iterator<Item = &'a Pair> + Clone) -> [([f64; 2], f64); 2] {
    let count = pairs.clone().count() as f64;
    [0, 1].map(|side| {
        let mean = [0, 1].map(|axis| pairs.clone().map(|pair| pair[side][axis]).sum::<f64>() / count);
        let squares: f64 =
            pairs.clone().map(|pair| (pair[side][0] - mean[0]).powi(2) + (pair[side][1] - mean[1]).powi(2)).sum();
        (mean, (count / squares).sqrt())
    })
}

/// Of normal equations, each with its right side last. `None` if they leave the solution open.
pub(in crate::ops) fn solve(mut rows: [[f64; 9]; 8], unknowns: usize) -> Option<[f64; 8]> {
    for column in 0..unknowns {
        let pivot = Some(rows[column]).filter(|row| row[column] > 1e-9)?;
        for (_, row) in rows.iter_mut().enumerate().filter(|(index, _)| *index != column) {
            let factor = row[column] / pivot[column];
            row.iter_mut().zip(pivot).for_each(|(own, theirs)| *own -= factor * theirs);
        }
    }
    Some(std::array::from_fn(|index| rows[index][8] / rows[index][index]))
}

/// The homography that fits four pairs. `None` if it would fold the picture, as most wrong samples do.
fn through(sample: &[Pair; 4]) -> Option<Matrix> {
    // Of each side: the lines through two of the first three points, and how far the fourth is from each.
    let [(lines, before), (_, after)] = [0, 1].map(|side| {
        let lines = [[1, 2], [2, 0], [0, 1]].map(|ends| {
            let [[x0, y0], [x1, y1]] = ends.map(|end| sample[end][side]);
            [y0 - y1, x1 - x0, x0 * y1 - x1 * y0]
        });
        (lines, lines.map(|[a, b, c]| a * sample[3][side][0] + b * sample[3][side][1] + c))
    });
    let ratios = [0, 1, 2].map(|point| after[point] / before[point]);
    let weighed = |axis: usize| [0, 1, 2].map(|point| ratios[point] * sample[point][1].get(axis).unwrap_or(&1.0));
    let is_unfolded = ratios.iter().all(|ratio| ratio.is_finite() && ratio * ratios[0] > 0.0);
    is_unfolded.then(|| product([0, 1, 2].map(weighed), lines))
}

impl Model {
    fn least_squares<'a>(self, pairs: impl Iterator<Item = &'a Pair> + Clone) -> Option<Matrix> {
        let [(from, shrink), (to, scale)] = normalisations(pairs.clone());
        let mut normal = [[0.0; 9]; 8];
        for pair in pairs {
            let [x, y] = [0, 1].map(|axis| (pair[0][axis] - from[axis]) * shrink);
            let [u, v] = [0, 1].map(|axis| (pair[1][axis] - to[axis]) * scale);
            let equations = match self {
                Self::Similarity => [[x, -y, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, u], [y, x, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, v]],
                Self::Homography => {
                    [[x, y, 1.0, 0.0, 0.0, 0.0, -u * x, -u * y, u], [0.0, 0.0, 0.0, x, y, 1.0, -v * x, -v * y, v]]
                }
            };
            for equation in equations {
                for (row, weight) in normal.iter_mut().zip(equation) {
                    row.iter_mut().zip(equation).for_each(|(sum, term)| *sum += weight * term);
                }
            }
        }
        let found = match (self, solve(normal, 2 * self.sample())?) {
            (Self::Similarity, [a, b, x, y, ..]) => [[a, -b, x], [b, a, y], [0.0, 0.0, 1.0]],
            (Self::Homography, [a, b, c, d, e, f, g, h]) => [[a, b, c], [d, e, f], [g, h, 1.0]],
        };
        let first = [[shrink, 0.0, -shrink * from[0]], [0.0, shrink, -shrink * from[1]], [0.0, 0.0, 1.0]];
        let last = [[scale.recip(), 0.0, to[0]], [0.0, scale.recip(), to[1]], [0.0, 0.0, 1.0]];
        let whole = product(last, product(found, first));
        Some(whole.map(|row| row.map(|entry| entry / whole[2][2])))
            .filter(|whole| whole.as_flattened().iter().all(|entry| entry.is_finite()))
    }

    /// The pairs that fix it.
    fn sample(self) -> usize {
        if self == Self::Similarity { 2 } else { 4 }
    }

    /// The map, and how many pairs lie within `tolerance` pixels of it. `None` unless twice as many agree as any map would fit.
    pub(super) fn fit(self, pairs: &[Pair], tolerance: f64, seed: u64) -> Option<(Matrix, usize)> {
        let agrees = move |matrix: Matrix| {
            move |&&[[x, y], [u, v]]: &&Pair| {
                let [across, down, w] = matrix.map(|row| row[0] * x + row[1] * y + row[2]);
                (across - u * w).powi(2) + (down - v * w).powi(2) <= (tolerance * w).powi(2)
            }
        };
        let mut state = seed;
        // A generator of our own, since no release of a crate may change the results.
        let mut draw = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            pairs[(((state >> 32) * pairs.len() as u64) >> 32) as usize]
        };
        let mut best = (IDENTITY, 0);
        let mut draws = 0;
        let mut needed = if pairs.len() < 2 * self.sample() { 0.0 } else { MOST_DRAWS as f64 };
        while f64::from(draws) < needed {
            draws += 1;
            let sample = [(); 4].map(|()| draw());
            let exact =
                if self == Self::Homography { through(&sample) } else { self.least_squares(sample[..2].iter()) };
            let Some(matrix) = exact else { continue };
            let step = pairs.len().div_ceil(PROBES);
            if 2 * step * pairs.iter().step_by(step).filter(agrees(matrix)).count() + step < best.1 {
                continue;
            }
            let count = pairs.iter().filter(agrees(matrix)).count();
            if count > best.1 {
                best = (matrix, count);
                let all_right = libm::pow(count as f64 / pairs.len() as f64, self.sample() as f64);
                needed = needed.min(libm::log(DOUBT) / libm::log1p(-all_right));
            }
        }
        for _ in 0..REFITS {
            let matrix = self.least_squares(pairs.iter().filter(agrees(best.0))).filter(|_| best.1 > 0)?;
            best = (matrix, pairs.iter().filter(agrees(matrix)).count());
        }
        (best.1 >= 2 * self.sample()).then_some(best)
    }
}
