//! Lens models, as OpenCV defines them.

use super::camera::Matrix3;

/// How a lens bends rays.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize, serde::Serialize)]
#[non_exhaustive]
pub enum Distortion {
    /// k1, k2, p1, p2, k3, k4, k5, k6: ROS's `plumb_bob` and `rational_polynomial`.
    RadialTangential([f64; 8]),
    /// Those eight, then a thin prism's s1 to s4 and the sensor's tilt about x and y: OpenCV's 14 coefficients.
    PrismAndTilt([f64; 14]),
    /// k1 to k4 of OpenCV's `fisheye`, which is ROS's and Kalibr's `equidistant`. With zeros it still bends rays.
    Fisheye([f64; 4]),
}

impl Distortion {
    /// A perfect lens.
    pub const NONE: Self = Self::RadialTangential([0.0; 8]);

    pub(super) fn coefficients(&self) -> &[f64] {
        match self {
            Self::RadialTangential(all) => all,
            Self::PrismAndTilt(all) => all,
            Self::Fisheye(all) => all,
        }
    }

    /// This lens, with `change` made to its tangential, prism and tilt terms. Each comes as x's, then y's.
    pub(super) fn with_sided_terms(self, change: impl Fn([f64; 2]) -> [f64; 2]) -> Self {
        let mut lens = self;
        let terms: &mut [f64] = match &mut lens {
            Self::RadialTangential(all) => all,
            Self::PrismAndTilt(all) => all,
            Self::Fisheye(_) => &mut [],
        };
        if let [_, _, p1, p2, rest @ ..] = terms {
            [*p2, *p1] = change([*p2, *p1]);
            if let [_, _, _, _, s1, s2, s3, s4, about_x, about_y] = rest {
                ([*s1, *s3], [*s2, *s4]) = (change([*s1, *s3]), change([*s2, *s4]));
                let [along_x, along_y] = change([*about_y, -*about_x]);
                (*about_y, *about_x) = (along_x, -along_y);
            }
        }
        lens
    }

    /// Where a ray meets an upright sensor.
    pub(super) fn bend(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let r2 = x * x + y * y;
        let radial_tangential = |[k1, k2, p1, p2, k3, k4, k5, k6]: [f64; 8]| {
            let radial = (1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6)));
            [
                x * radial + 2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x),
                y * radial + p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y,
            ]
        };
        match *self {
            Self::RadialTangential(coefficients) => radial_tangential(coefficients),
            Self::PrismAndTilt([first @ .., s1, s2, s3, s4, _, _]) => {
                let [x, y] = radial_tangential(first);
                [x + r2 * (s1 + r2 * s2), y + r2 * (s3 + r2 * s4)]
            }
            Self::Fisheye(_) if r2 == 0.0 => [x, y],
            Self::Fisheye([k1, k2, k3, k4]) => {
                let radius = r2.sqrt();
                let angle = libm::atan(radius);
                let a2 = angle * angle;
                let scale = angle * (1.0 + a2 * (k1 + a2 * (k2 + a2 * (k3 + a2 * k4)))) / radius;
                [x * scale, y * scale]
            }
        }
    }

    /// The homography from an upright sensor to a tilted one.
    pub(super) fn tilt(&self) -> Option<Matrix3> {
        let Self::PrismAndTilt([.., about_x, about_y]) = *self else { return None };
        let ((sin_x, cos_x), (sin_y, cos_y)) = (libm::sincos(about_x), libm::sincos(about_y));
        Some([[cos_x, 0.0, 0.0], [-sin_x * sin_y, cos_y, 0.0], [sin_y, -sin_x * cos_y, cos_x * cos_y]])
    }
}
