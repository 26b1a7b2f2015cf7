//! The pinhole model with lens distortion, in OpenCV's and ROS's conventions: pixel centres are whole numbers.

use crate::Size;

type Matrix3 = [[f64; 3]; 3];

/// A camera matrix's four numbers, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Intrinsics {
    /// fx and fy.
    pub focal: [f64; 2],
    /// cx and cy.
    pub center: [f64; 2],
}

impl Intrinsics {
    fn moved(self, scale: [f64; 2], shift: [f64; 2]) -> Self {
        Self {
            focal: [0, 1].map(|axis| self.focal[axis] * scale[axis]),
            center: [0, 1].map(|axis| (self.center[axis] + 0.5) * scale[axis] - 0.5 + shift[axis]),
        }
    }

    fn checked(self, matrix: &'static str) -> Result<Self, CameraError> {
        let usable = self.focal.iter().all(|focal| focal.is_normal()) && self.center.iter().all(|at| at.is_finite());
        if usable { Ok(self) } else { Err(CameraError::Uncalibrated(matrix)) }
    }
}

/// How a lens bends rays.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Distortion {
    /// k1, k2, p1, p2, k3, k4, k5, k6: ROS's `plumb_bob` and `rational_polynomial`.
    RadialTangential([f64; 8]),
}

impl Distortion {
    /// A perfect lens.
    pub const NONE: Self = Self::RadialTangential([0.0; 8]);

    fn apply(self, [x, y]: [f64; 2]) -> [f64; 2] {
        let Self::RadialTangential([k1, k2, p1, p2, k3, k4, k5, k6]) = self;
        let r2 = x * x + y * y;
        let radial = (1.0 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1.0 + r2 * (k4 + r2 * (k5 + r2 * k6)));
        [
            x * radial + 2.0 * p1 * x * y + p2 * (r2 + 2.0 * x * x),
            y * radial + p1 * (r2 + 2.0 * y * y) + 2.0 * p2 * x * y,
        ]
    }
}

/// Numbers that describe no camera.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum CameraError {
    #[error("the {0} matrix has a focal length of zero, or a value that is not finite; calibrate the camera first")]
    Uncalibrated(&'static str),
    #[error("a distortion coefficient is not finite; calibrate the camera again")]
    Distortion,
    #[error("the rectification matrix has no inverse; use the identity for a single camera")]
    Rectification,
}

/// A calibrated camera, and the ideal camera that its pictures are corrected to.
#[derive(Clone, Debug, PartialEq)]
pub struct Camera {
    size: Size,
    intrinsics: Intrinsics,
    distortion: Distortion,
    /// The inverse of the rectification: from the ideal camera's rays to this one's.
    unrectify: Matrix3,
    ideal: Intrinsics,
}

const IDENTITY: Matrix3 = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

fn invert(m: Matrix3) -> Option<Matrix3> {
    let cofactor = |row: usize, column: usize| {
        let (r1, r2, c1, c2) = ((row + 1) % 3, (row + 2) % 3, (column + 1) % 3, (column + 2) % 3);
        m[r1][c1] * m[r2][c2] - m[r1][c2] * m[r2][c1]
    };
    let determinant: f64 = (0..3).map(|column| m[0][column] * cofactor(0, column)).sum();
    determinant.is_normal().then(|| [0, 1, 2].map(|row| [0, 1, 2].map(|column| cofactor(column, row) / determinant)))
}

impl Camera {
    /// A camera calibrated at `size`, whose corrected pictures keep its intrinsics.
    pub fn new(size: Size, intrinsics: Intrinsics, distortion: Distortion) -> Result<Self, CameraError> {
        let Distortion::RadialTangential(coefficients) = distortion;
        if !coefficients.iter().all(|coefficient| coefficient.is_finite()) {
            return Err(CameraError::Distortion);
        }
        Ok(Self { size, intrinsics: intrinsics.checked("camera")?, distortion, unrectify: IDENTITY, ideal: intrinsics })
    }

    /// Corrects to a camera turned by `rotation` (ROS's R) with intrinsics `ideal` (from ROS's P).
    pub fn rectified_to(self, rotation: [[f64; 3]; 3], ideal: Intrinsics) -> Result<Self, CameraError> {
        let unrectify = invert(rotation).ok_or(CameraError::Rectification)?;
        Ok(Self { unrectify, ideal: ideal.checked("projection")?, ..self })
    }

    /// The size of the pictures that the numbers hold for.
    pub fn size(&self) -> Size {
        self.size
    }

    /// Focal lengths and principal point.
    pub fn intrinsics(&self) -> Intrinsics {
        self.intrinsics
    }

    /// The lens.
    pub fn distortion(&self) -> Distortion {
        self.distortion
    }

    /// The camera of a corrected picture.
    pub fn corrected(&self) -> Self {
        Self { intrinsics: self.ideal, distortion: Distortion::NONE, unrectify: IDENTITY, ..*self }
    }

    /// The same camera, when its whole picture is rescaled to `size`.
    pub fn scaled_to(&self, size: Size) -> Self {
        let ratio = |new: u32, old: u32| f64::from(new) / f64::from(old);
        self.moved(size, [ratio(size.width, self.size.width), ratio(size.height, self.size.height)], [0.0; 2])
    }

    pub(crate) fn moved(&self, size: Size, scale: [f64; 2], shift: [f64; 2]) -> Self {
        Self { size, intrinsics: self.intrinsics.moved(scale, shift), ideal: self.ideal.moved(scale, shift), ..*self }
    }

    /// Where a pixel of the corrected picture lies in the picture as taken.
    pub fn distort(&self, pixel: [f64; 2]) -> [f64; 2] {
        let [x, y] = [0, 1].map(|axis| (pixel[axis] - self.ideal.center[axis]) / self.ideal.focal[axis]);
        let [x, y, z] = self.unrectify.map(|row| row[0] * x + row[1] * y + row[2]);
        let bent = self.distortion.apply([x / z, y / z]);
        [0, 1].map(|axis| self.intrinsics.focal[axis] * bent[axis] + self.intrinsics.center[axis])
    }
}
