//! Where a square lies before a camera, from the rays to its corners.

use super::quad::Quad;
use crate::ops::tracking::solve;

type Vector = [f64; 3];

/// A tag's corners in its own axes, for a side of 1: x is to the right, y down and z into it.
const CORNERS: [Vector; 4] = [[-0.5, 0.5, 0.0], [0.5, 0.5, 0.0], [0.5, -0.5, 0.0], [-0.5, -0.5, 0.0]];
const STEPS: usize = 30;
/// Keeps a step short where the corners hardly tell the tilt.
const DAMPING: f64 = 1e-3;

#[derive(Clone, Copy)]
pub(super) struct Pose {
    /// Of the tag's middle, in its sides.
    pub(super) position: Vector,
    /// The tag's axes.
    axes: [Vector; 3],
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// `a`, and `b` times `factor`.
fn plus(a: Vector, b: Vector, factor: f64) -> Vector {
    [0, 1, 2].map(|axis| a[axis] + b[axis] * factor)
}

fn unit(a: Vector) -> Vector {
    a.map(|part| part / dot(a, a).sqrt())
}

/// The square axes that are nearest to two rough ones.
fn squared(x: Vector, y: Vector) -> [Vector; 3] {
    let [sum, difference] = [1.0, -1.0].map(|sign| unit(plus(unit(x), unit(y), sign)));
    let [x, y] = [1.0, -1.0].map(|sign| unit(plus(sum, difference, sign)));
    [x, y, cross(x, y)]
}

impl Pose {
    /// The pose that fits best, and the root mean square by which its corners miss `rays`. Those are x and y at z = 1.
    ///
    /// A square that is tilted either way looks much the same, so both are tried.
    pub(super) fn of(rays: [[f32; 2]; 4]) -> (Self, f64) {
        let homography = Quad([rays[3], rays[2], rays[1], rays[0]]).homography();
        let [x, y, corner] = [0, 1, 2].map(|column| homography.map(|row| f64::from(row[column])));
        let scale = dot(x, x).max(dot(y, y)).sqrt();
        let position = plus(plus(corner, x, 0.5), y, 0.5).map(|part| part / scale);
        let first = Self { position, axes: squared(x, y) }.refined(rays);
        let sight = unit(first.0.position);
        let [x, y, _] = first.0.axes.map(|axis| plus(axis, sight, -2.0 * dot(axis, sight)));
        let second = Self { axes: squared(x, y), ..first.0 }.refined(rays);
        if second.1 < first.1 { second } else { first }
    }

    /// The normal equations of a small turn and shift, and the sum of the squared misses.
    fn equations(&self, rays: [[f32; 2]; 4]) -> ([[f64; 9]; 8], f64) {
        let mut normal = [[0.0; 9]; 8];
        let mut squares = 0.0;
        for (corner, ray) in CORNERS.into_iter().zip(rays) {
            let arm = plus(self.axes[0].map(|part| part * corner[0]), self.axes[1], corner[1]);
            let point = plus(self.position, arm, 1.0);
            for axis in 0..2 {
                let seen = point[axis] / point[2];
                let mut shift = [0.0, 0.0, -seen];
                shift[axis] = 1.0;
                let turn = cross(arm, shift);
                // In the tag's sides at its distance, so that the sums are about 1.
                let miss = (f64::from(ray[axis]) - seen) * point[2];
                let equation = [turn[0], turn[1], turn[2], shift[0], shift[1], shift[2], 0.0, 0.0, miss];
                for (row, weight) in normal.iter_mut().zip(equation) {
                    row.iter_mut().zip(equation).for_each(|(sum, term)| *sum += weight * term);
                }
                squares += (miss / point[2]).powi(2);
            }
        }
        (normal, squares)
    }

    /// By Levenberg and Marquardt's steps.
    fn refined(mut self, rays: [[f32; 2]; 4]) -> (Self, f64) {
        let (mut normal, mut squares) = self.equations(rays);
        let mut damping = DAMPING;
        for _ in 0..STEPS {
            let mut damped = normal;
            (0..6).for_each(|index| damped[index][index] += damping * normal[index][index] + 1e-8);
            let Some([a, b, c, x, y, z, ..]) = solve(damped, 6) else { break };
            let [across, down, _] = self.axes.map(|axis| plus(axis, cross([a, b, c], axis), 1.0));
            let next = Self { position: plus(self.position, [x, y, z], 1.0), axes: squared(across, down) };
            let (next_normal, next_squares) = next.equations(rays);
            if next_squares < squares && next.position[2] > 0.0 {
                (self, normal, squares) = (next, next_normal, next_squares);
                damping /= 10.0;
            } else {
                damping = damping.max(DAMPING) * 10.0;
            }
            if a * a + b * b + c * c + x * x + y * y + z * z < 1e-10 {
                break;
            }
        }
        (self, (squares / 4.0).sqrt())
    }

    /// The same pose in axes from which `rotation` leads to its own.
    pub(super) fn before(self, rotation: [Vector; 3]) -> Self {
        let back = |vector: Vector| (0..3).fold([0.0; 3], |sum, row| plus(sum, rotation[row], vector[row]));
        Self { position: back(self.position), axes: self.axes.map(back) }
    }

    /// The turn from the tag's axes to the camera's: x, y, z and w, which is not negative.
    pub(super) fn quaternion(&self) -> [f64; 4] {
        let [x, y, z] = self.axes;
        // Each row is the quaternion times four of its own parts. The longest is the most exact.
        let rows = [
            [1.0 + x[0] - y[1] - z[2], x[1] + y[0], x[2] + z[0], y[2] - z[1]],
            [x[1] + y[0], 1.0 - x[0] + y[1] - z[2], y[2] + z[1], z[0] - x[2]],
            [x[2] + z[0], y[2] + z[1], 1.0 - x[0] - y[1] + z[2], x[1] - y[0]],
            [y[2] - z[1], z[0] - x[2], x[1] - y[0], 1.0 + x[0] + y[1] + z[2]],
        ];
        let longest = (0..4).max_by(|&a, &b| rows[a][a].total_cmp(&rows[b][b])).unwrap_or(3);
        let length = (2.0 * rows[longest][longest].sqrt()).copysign(rows[longest][3]);
        rows[longest].map(|part| part / length)
    }
}
