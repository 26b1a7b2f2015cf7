//! Undistorts points, in steps that `lens.cuh` repeats bit for bit. So they are in single precision, which a small GPU
//! is quick at, and use no library's sine.

use planeflow::{Camera, Distortion};

const MOST_STEPS: usize = 12;
/// Over which slopes are measured.
const NUDGE: f32 = 1.0 / 1024.0;
/// The step from a ray that comes this near, relative to its length, is the last.
const NEAR: f32 = 1e-5;

type Matrix = [[f32; 3]; 3];

#[derive(Clone, Copy)]
pub(in crate::ops) struct Lens {
    /// From a pixel to its bent ray, and from a straight ray to the corrected picture.
    homographies: [Matrix; 2],
    /// OpenCV's first twelve coefficients, and then a factor of the radius's eighth power.
    terms: [f32; 13],
    /// Whether what is bent is a ray's angle to the axis, and not its slope.
    is_fisheye: bool,
}

fn project(matrix: &Matrix, [x, y, z]: [f32; 3]) -> Option<[f32; 2]> {
    let [x, y, z] = matrix.map(|row| row[0] * x + row[1] * y + row[2] * z);
    (z > 0.0).then(|| [x / z, y / z])
}

/// Taylor's series at an angle whose square is `square`: the cosine from `first` = 1, and sine over angle from 2.
fn series(square: f32, first: i32) -> f32 {
    (0..10).rev().map(|term| 2 * term + first).fold(1.0, |rest, at| 1.0 - square / (at * (at + 1)) as f32 * rest)
}

impl Lens {
    /// `None` for a model that it cannot undo.
    pub(in crate::ops) fn of(camera: &Camera) -> Option<Self> {
        let mut terms = [0.0; 13];
        match camera.distortion() {
            Distortion::RadialTangential(all) => terms[..8].copy_from_slice(&all),
            Distortion::PrismAndTilt(all) => terms[..12].copy_from_slice(&all[..12]),
            Distortion::Fisheye(all) => [terms[0], terms[1], terms[4], terms[12]] = all,
            _ => return None,
        }
        let single = |value: f64| (value as f32).clamp(f32::MIN, f32::MAX);
        let homographies = camera.homographies().map(|matrix| matrix.map(|row| row.map(single)));
        let is_fisheye = matches!(camera.distortion(), Distortion::Fisheye(_));
        let is_usable = homographies.as_flattened().as_flattened().iter().all(|value| value.is_finite());
        is_usable.then(|| Self { homographies, terms: terms.map(single), is_fisheye })
    }

    fn bend(&self, x: f32, y: f32) -> [f32; 2] {
        let ([k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, k8], r2) = (self.terms, x * x + y * y);
        let radial = (1.0 + r2 * (k1 + r2 * (k2 + r2 * (k3 + r2 * k8)))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6)));
        [
            x * radial + 2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x) + r2 * (s1 + r2 * s2),
            y * radial + p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y + r2 * (s3 + r2 * s4),
        ]
    }

    /// By Newton's method. Past the radius where a model folds back, there is no answer.
    fn straighten(&self, bent: [f32; 2]) -> Option<[f32; 2]> {
        let [mut x, mut y] = bent;
        for _ in 0..MOST_STEPS {
            let (at, right, below) = (self.bend(x, y), self.bend(x + NUDGE, y), self.bend(x, y + NUDGE));
            let [a, b, c, d] = [right[0] - at[0], below[0] - at[0], right[1] - at[1], below[1] - at[1]];
            let (u, v, determinant) = (bent[0] - at[0], bent[1] - at[1], a * d - b * c);
            if !(determinant > 0.0 && a + d > 0.0) {
                return None;
            }
            let scale = NUDGE / determinant;
            (x, y) = (x + (d * u - b * v) * scale, y + (a * v - c * u) * scale);
            if u.abs() + v.abs() <= NEAR * (1.0 + x.abs() + y.abs()) {
                return Some([x, y]);
            }
        }
        None
    }

    /// Where `point` lies in the picture that `undistort` gives. Not a number if it lies nowhere.
    pub(in crate::ops) fn undistort(&self, point: [f32; 2]) -> [f32; 2] {
        let corrected = || {
            let [x, y] = self.straighten(project(&self.homographies[0], [point[0], point[1], 1.0])?)?;
            let square = x * x + y * y;
            let [length, depth] = if self.is_fisheye { [series(square, 2), series(square, 1)] } else { [1.0; 2] };
            project(&self.homographies[1], [x * length, y * length, depth]).filter(|_| !self.is_fisheye || square < 9.0)
        };
        corrected().filter(|[x, y]| (x + y).is_finite()).unwrap_or([f32::from_bits(0x7fc0_0000); 2])
    }

    /// Source that defines `undistort`.
    pub(super) fn cuda(&self) -> String {
        let list = |values: &[f32]| values.iter().map(|value| format!("{value:e}f, ")).collect::<String>();
        format!(
            "#define HAS_LENS\n__constant__ const float HOMOGRAPHIES[18] = {{{}}}, TERMS[13] = {{{}}};\n\
             const bool IS_FISHEYE = {};\nconst int MOST_STEPS = {MOST_STEPS};\n\
             const float NUDGE = {NUDGE:e}f, NEAR = {NEAR:e}f;\n{}",
            list(self.homographies.as_flattened().as_flattened()),
            list(&self.terms),
            self.is_fisheye,
            include_str!("lens.cuh"),
        )
    }
}
