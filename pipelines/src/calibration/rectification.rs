//! Turning a pair's cameras until their rows line up: Bouguet's method, with the conventions of OpenCV's `stereoRectify`.

use std::path::Path;

use planeflow::primitive::StageError;
use planeflow::{Camera, CameraError, Distortion, Intrinsics, Size};

use super::Calibration;
use super::pinhole::IDENTITY;
use super::pose::{Motion, dot};
use super::stereo::{LEAST_ALIGNMENT, check_sides};
use crate::Error;

type Vector = [f64; 3];
type Rotation = [Vector; 3];

/// Points along each edge of the picture, at which the zoom is judged.
const EDGE_POINTS: u32 = 9;

/// The left camera and the right.
#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub(crate) cameras: [Camera; 2],
    /// From the right one's coordinates to the left's. `None` if the files state their own rectification.
    motion: Option<Motion>,
}

fn length(vector: Vector) -> f64 {
    dot(vector, vector).sqrt()
}

fn cross(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

/// A turn by `angle` about `axis`, which may have any length.
fn turn(axis: Vector, angle: f64) -> Motion {
    let (unit, (sine, cosine)) = (axis.map(|part| part / length(axis).max(f64::MIN_POSITIVE)), libm::sincos(angle));
    let row = |i: usize| {
        let sideways = cross(IDENTITY[i], unit);
        [0, 1, 2].map(|j| cosine * IDENTITY[i][j] + (1.0 - cosine) * unit[i] * unit[j] + sine * sideways[j])
    };
    Motion { rotation: [0, 1, 2].map(row), translation: [0.0; 3] }
}

/// Each camera turns half way to the other, and then both turn until the baseline lies along the nearer of x and y.
/// Gives the turns, and where the right camera then is.
fn rotations(Motion { rotation: r, translation }: Motion) -> ([Rotation; 2], [f64; 2]) {
    let axis = [r[2][1] - r[1][2], r[0][2] - r[2][0], r[1][0] - r[0][1]];
    let angle = libm::atan2(length(axis), r[0][0] + r[1][1] + r[2][2] - 1.0);
    let halves = [turn(axis, -angle / 2.0), turn(axis, angle / 2.0)];
    let baseline = halves[0].rotation.map(|row| dot(row, translation));
    let along = usize::from(baseline[1].abs() > baseline[0].abs());
    let target = IDENTITY[along].map(|part| part * baseline[along].signum());
    let normal = cross(baseline, target);
    let level = turn(normal, libm::atan2(length(normal), dot(baseline, target)));
    (halves.map(|half| level.after(half).rotation), [0, 1].map(|axis| target[axis] * length(baseline) + 0.0))
}

/// The point that `camera` distorts to `pixel`, by Newton's method, if there is one.
fn undistorted(camera: &Camera, pixel: [f64; 2]) -> Option<[f64; 2]> {
    const NUDGE: f64 = 1e-3;
    let mut point = pixel;
    for _ in 0..50 {
        let ([x, y], seen) = (point, camera.distort(point));
        let miss = [pixel[0] - seen[0], pixel[1] - seen[1]];
        let slope = |nudged| [0, 1].map(|axis| (camera.distort(nudged)[axis] - seen[axis]) / NUDGE);
        let ([a, c], [b, d]) = (slope([x + NUDGE, y]), slope([x, y + NUDGE]));
        let determinant = a * d - b * c;
        // Past a fold in the lens's model, a root means nothing.
        if determinant <= 0.0 {
            return None;
        } else if miss[0].abs() + miss[1].abs() < 1e-8 {
            return Some(point);
        }
        point = [x + (d * miss[0] - b * miss[1]) / determinant, y + (a * miss[1] - c * miss[0]) / determinant];
    }
    None
}

/// A camera, and the turn that rectifies it.
struct View {
    camera: Camera,
    rotation: Rotation,
}

impl View {
    /// Where a pixel as taken lands after the turn, for a focal length of 1.
    fn turned(&self, pixel: [f64; 2]) -> Option<[f64; 2]> {
        let (Intrinsics { focal, center }, point) = (self.camera.intrinsics(), undistorted(&self.camera, pixel)?);
        let ray = [(point[0] - center[0]) / focal[0], (point[1] - center[1]) / focal[1], 1.0];
        let [x, y, z] = self.rotation.map(|row| dot(row, ray));
        (z > 0.0).then_some([x / z, y / z])
    }

    /// The mean of the corners, or the centre if those are too far out to steer by.
    fn middle(&self, [right, bottom]: [f64; 2]) -> Option<[f64; 2]> {
        let corners = [[0.0, 0.0], [right, 0.0], [0.0, bottom], [right, bottom]].map(|corner| self.turned(corner));
        if corners.contains(&None) || matches!(self.camera.distortion(), Distortion::Fisheye(_)) {
            return self.turned([right / 2.0, bottom / 2.0]);
        }
        Some([0, 1].map(|axis| corners.iter().flatten().map(|corner| corner[axis] / 4.0).sum()))
    }

    /// For points around the picture's edge, the focal length that puts each on that edge of the rectified picture.
    fn edge_focals(&self, last: [f64; 2], center: [f64; 2]) -> impl Iterator<Item = Option<f64>> {
        let on_edge = move |index: u32| {
            let (axis, is_far, step) = (index as usize % 2, index / 2 % 2, f64::from(index / 4));
            let mut pixel = last.map(|last| last * step / f64::from(EDGE_POINTS - 1));
            pixel[axis] = last[axis] * f64::from(is_far);
            Some((pixel[axis] - center[axis]) / self.turned(pixel)?[axis]).filter(|&focal| focal > 0.0)
        };
        (0..4 * EDGE_POINTS).map(on_edge)
    }
}

fn zoomed(views: &[View; 2], last: [f64; 2], center: [f64; 2], alpha: f64) -> Result<f64, StageError> {
    let focals: Vec<Option<f64>> = views.iter().flat_map(|view| view.edge_focals(last, center)).collect();
    let filling = focals.iter().flatten().copied().reduce(f64::max);
    let showing = focals.iter().flatten().copied().reduce(f64::min).filter(|_| alpha == 0.0 || !focals.contains(&None));
    let (filling, showing) = filling.zip(showing).ok_or_else(|| {
        StageError::new("no flat picture can show all that these lenses see", "remove `alpha`").at("alpha")
    })?;
    Ok(filling * (1.0 - alpha) + showing * alpha)
}

fn unusable(error: CameraError) -> StageError {
    StageError::new("the pair cannot be rectified", error.to_string())
}

impl Pair {
    pub(crate) fn load(left_path: &Path, right_path: &Path) -> Result<Self, Error> {
        let left = Calibration::load_and_warn(left_path).map_err(|error| error.at_key("left"))?;
        let right = Calibration::load_and_warn(right_path).map_err(|error| error.at_key("right"))?;
        check_sides((&left, left_path), (&right, right_path)).map_err(|error| error.at_key("right"))?;
        let refuse = |fault: &str, help: &str| {
            Err(Error::new(format!("{left_path:?} and {right_path:?} {fault}"), help).at_key("right"))
        };
        let Some(motion) = left.towards(&right) else {
            let help = "calibrate them as a pair, which gives each a projection matrix or a pose";
            return refuse("do not say where one camera is from the other", help);
        };
        let Motion { rotation, translation: [x, y, z] } = motion;
        let is_unit = |i: usize| (0..3).all(|j| (dot(rotation[i], rotation[j]) - IDENTITY[i][j]).abs() < 0.01);
        if !(0..3).all(is_unit) || dot(cross(rotation[0], rotation[1]), rotation[2]) < 0.0 {
            return refuse("have a pose whose matrix is no rotation", "calibrate the pair again");
        } else if rotation[2][2] <= LEAST_ALIGNMENT || z.abs() >= x.abs().max(y.abs()) {
            return refuse("are of cameras that face apart, or stand in line", "give two that stand side by side");
        }
        let is_stated = left.camera.position() != right.camera.position();
        Ok(Self { cameras: [left.camera, right.camera], motion: (!is_stated).then_some(motion) })
    }

    /// The cameras, corrected to one ideal camera in two places. Their pictures are of `size`.
    pub(crate) fn rectified(&self, size: Size, alpha: Option<f64>) -> Result<[Camera; 2], StageError> {
        let motion = match (self.motion, alpha) {
            (None, None) => return Ok(self.cameras.clone()),
            (None, Some(_)) => {
                let message = "the calibrations state their own rectification, which has its zoom";
                return Err(StageError::new(message, "remove `alpha`").at("alpha"));
            }
            (_, Some(alpha)) if !(0.0..=1.0).contains(&alpha) => {
                return Err(StageError::new(format!("`alpha` is {alpha}"), "use 0 to 1, or remove it").at("alpha"));
            }
            (Some(motion), _) => motion,
        };
        let (rotations, position) = rotations(motion);
        let [left, right] = [0, 1].map(|side| {
            let camera = self.cameras[side].clone().rectified_to(IDENTITY, self.cameras[side].intrinsics());
            camera.map(|camera| View { camera, rotation: rotations[side] }).map_err(unusable)
        });
        let views = [left?, right?];
        let (last, crosswise) = ([size.width, size.height].map(|side| f64::from(side - 1)), position[1] == 0.0);
        let focal: f64 = views.iter().map(|view| view.camera.intrinsics().focal[usize::from(crosswise)] / 2.0).sum();
        let middles = views.each_ref().map(|view| view.middle(last).unwrap_or_default());
        let center = [0, 1].map(|axis| (last[axis] - focal * (middles[0][axis] + middles[1][axis])) / 2.0);
        let ideal =
            Intrinsics { focal: [alpha.map_or(Ok(focal), |alpha| zoomed(&views, last, center, alpha))?; 2], center };
        let [left, right] = views.map(|view| view.camera.rectified_to(view.rotation, ideal).map_err(unusable));
        Ok([left?, right?.placed_at(position)])
    }
}
