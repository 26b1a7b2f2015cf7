//! Where each pixel of a stitched picture lies in the cameras of a rig.

use planeflow::{Camera, Size};

/// A camera, and where it is on a vehicle whose x is forward, y left and z up.
pub(super) struct Mounted<'a> {
    camera: &'a Camera,
    size: Size,
    position: [f64; 3],
    /// Its right, its down and its forward.
    axes: [[f64; 3]; 3],
}

/// What one camera gives a pixel.
#[derive(Clone, Copy)]
pub(super) struct Sight {
    pub(super) place: [f64; 2],
    /// It falls to 0 at the picture's edges.
    pub(super) weight: f64,
}

/// With `libm`, so that every machine makes the same table.
pub(super) fn sine_and_cosine(degrees: f64) -> (f64, f64) {
    libm::sincos(degrees.to_radians())
}

impl<'a> Mounted<'a> {
    pub(super) fn new(camera: &'a Camera, size: Size, [x, y, z, yaw, pitch, roll]: [f64; 6]) -> Self {
        let turned = |mut vector: [f64; 3]| {
            for (degrees, [from, to]) in [(roll, [1, 2]), (pitch, [2, 0]), (yaw, [0, 1])] {
                let (sine, cosine) = sine_and_cosine(degrees);
                [vector[from], vector[to]] =
                    [cosine * vector[from] - sine * vector[to], sine * vector[from] + cosine * vector[to]];
            }
            vector
        };
        Self {
            camera,
            size,
            position: [x, y, z],
            axes: [[0.0, -1.0, 0.0], [0.0, 0.0, -1.0], [1.0, 0.0, 0.0]].map(turned),
        }
    }

    /// `target` is a point if it `is_near`, and else a direction.
    pub(super) fn sight(&self, target: [f64; 3], is_near: bool) -> Option<Sight> {
        let way = [0, 1, 2].map(|axis| target[axis] - if is_near { self.position[axis] } else { 0.0 });
        let [right, down, forward] = self.axes.map(|axis| axis[0] * way[0] + axis[1] * way[1] + axis[2] * way[2]);
        let ideal = self.camera.corrected().intrinsics();
        let along = |share: f64| {
            self.camera.distort(
                [0, 1].map(|axis| ideal.center[axis] + ideal.focal[axis] * share * [right, down][axis] / forward),
            )
        };
        let place = (forward > 0.0).then(|| along(1.0))?;
        let lasts = [self.size.width, self.size.height].map(|side| f64::from(side - 1));
        let [across, up] = [0, 1].map(|axis| place[axis].min(lasts[axis] - place[axis]) / lasts[axis]);
        // Far from its axis, a lens's polynomial turns back into the picture.
        let is_unfolded = || {
            let center = along(0.0);
            let reach = |point: [f64; 2]| (point[0] - center[0]).powi(2) + (point[1] - center[1]).powi(2);
            [along(0.4), along(0.7), along(0.99), place].map(reach).is_sorted()
        };
        (across > 0.0 && up > 0.0 && is_unfolded()).then_some(Sight { place, weight: across * up })
    }
}
