//! The pinhole model with lens distortion, in OpenCV's and ROS's conventions: pixel centres are whole numbers.

use serde::{Deserialize, Serialize};

use super::Distortion;
use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::{Rect, Size};

pub(super) type Matrix3 = [[f64; 3]; 3];

/// A camera matrix's four numbers, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Intrinsics {
    /// fx and fy.
    pub focal: [f64; 2],
    /// cx and cy.
    pub center: [f64; 2],
}

impl Intrinsics {
    fn moved(self, scale: [f64; 2], shift: [f64; 2]) -> Self {
        Self {
            focal: [0, 1].map(|axis| self.focal[axis] * scale[axis].abs()),
            center: [0, 1].map(|axis| (self.center[axis] + 0.5) * scale[axis] - 0.5 + shift[axis]),
        }
    }

    fn transposed(self) -> Self {
        Self { focal: [self.focal[1], self.focal[0]], center: [self.center[1], self.center[0]] }
    }

    fn checked(self, matrix: &'static str) -> Result<Self, CameraError> {
        let usable = self.focal.iter().all(|focal| focal.is_normal()) && self.center.iter().all(|at| at.is_finite());
        if usable { Ok(self) } else { Err(CameraError::Uncalibrated(matrix)) }
    }
}

/// How disparities become depths: `focal * baseline / (disparity + offset)`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[doc(hidden)]
pub struct Parallax {
    /// In the pixels that the disparities count.
    pub focal: f64,
    /// In metres, if the calibrations tell it.
    pub baseline: Option<f64>,
    /// How many pixels further right the right camera's principal point is.
    pub offset: f64,
}

/// Numbers that describe no camera.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum CameraError {
    Uncalibrated(&'static str),
    Distortion,
    Rectification,
    Region { region: Rect, size: Size },
    NoSize,
}

impl Explain for CameraError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Uncalibrated(which) => explanation!(
                Invalid,
                "the {which} matrix has a focal length of zero, or a value that is not finite",
                "calibrate the camera first"
            ),
            Self::Distortion => {
                explanation!(Invalid, "a distortion coefficient is not finite", "calibrate the camera again")
            }
            Self::Rectification => {
                explanation!(Invalid, "the rectification matrix has no inverse", "use the identity for a single camera")
            }
            Self::Region { region, size } => explanation!(
                Invalid,
                "the region {region} is empty, or not inside the calibrated {size}",
                "give it in the calibration's pixels"
            ),
            Self::NoSize => explanation!(
                Invalid,
                "the calibration states no size to scale or crop from",
                "add its `image_width` and `image_height`"
            ),
        }
    }
}

display_explanation!(CameraError);

/// A calibrated camera, and the ideal camera that its pictures are corrected to.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Camera {
    size: Option<Size>,
    intrinsics: Intrinsics,
    distortion: Distortion,
    /// Kept, since it would cost two sines and cosines for each pixel.
    tilt: Option<Matrix3>,
    /// The inverse of the rectification: from the ideal camera's rays to this one's.
    unrectify: Matrix3,
    ideal: Intrinsics,
    position: [f64; 2],
    parallax: Option<Parallax>,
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

/// Not a number for a point that lands behind the camera, which would otherwise show mirrored.
fn project(matrix: &Matrix3, [x, y]: [f64; 2]) -> [f64; 2] {
    let [x, y, z] = matrix.map(|row| row[0] * x + row[1] * y + row[2]);
    if z > 0.0 { [x / z, y / z] } else { [f64::NAN; 2] }
}

impl Camera {
    /// A camera calibrated at `size`, if that is known, whose corrected pictures keep its intrinsics.
    pub fn new(
        size: impl Into<Option<Size>>,
        intrinsics: Intrinsics,
        distortion: Distortion,
    ) -> Result<Self, CameraError> {
        if !distortion.coefficients().iter().all(|coefficient| coefficient.is_finite()) {
            return Err(CameraError::Distortion);
        }
        let (size, intrinsics, tilt) = (size.into(), intrinsics.checked("camera")?, distortion.tilt());
        let (position, parallax) = Default::default();
        Ok(Self { size, intrinsics, distortion, tilt, unrectify: IDENTITY, ideal: intrinsics, position, parallax })
    }

    /// Corrects to a camera turned by `rotation` (ROS's R) with intrinsics `ideal` (from ROS's P).
    pub fn rectified_to(self, rotation: [[f64; 3]; 3], ideal: Intrinsics) -> Result<Self, CameraError> {
        let unrectify = invert(rotation).ok_or(CameraError::Rectification)?;
        Ok(Self { unrectify, ideal: ideal.checked("projection")?, ..self })
    }

    /// The turn from this camera to the ideal one: ROS's R.
    pub fn rotation(&self) -> [[f64; 3]; 3] {
        invert(self.unrectify).unwrap_or(IDENTITY)
    }

    /// Puts it at a [`position`](Self::position).
    #[doc(hidden)]
    pub fn placed_at(self, position: [f64; 2]) -> Self {
        Self { position, ..self }
    }

    /// How many metres right of and below the first camera of its rectified pair it is. Zero for one that is alone.
    #[doc(hidden)]
    pub fn position(&self) -> [f64; 2] {
        self.position
    }

    /// Says that its pictures hold disparities, or that they do not.
    #[doc(hidden)]
    pub fn with_parallax(self, parallax: Option<Parallax>) -> Self {
        Self { parallax, ..self }
    }

    /// What its pictures' disparities mean. Moving pixels leaves their values, and so this, unchanged.
    #[doc(hidden)]
    pub fn parallax(&self) -> Option<Parallax> {
        self.parallax
    }

    /// The size of the pictures that the numbers hold for. Some calibration files do not state it.
    pub fn size(&self) -> Option<Size> {
        self.size
    }

    /// Focal lengths and principal point.
    pub fn intrinsics(&self) -> Intrinsics {
        self.intrinsics
    }

    /// The lens. After a quarter turn, two tilt angles state a tilted sensor only to first order, though
    /// [`distort`](Self::distort) stays exact.
    pub fn distortion(&self) -> Distortion {
        self.distortion
    }

    /// The camera of a corrected picture.
    pub fn corrected(&self) -> Self {
        Self { intrinsics: self.ideal, distortion: Distortion::NONE, tilt: None, unrectify: IDENTITY, ..*self }
    }

    /// The same numbers, said to hold for pictures of `size`.
    pub fn with_size(&self, size: Size) -> Self {
        Self { size: Some(size), ..*self }
    }

    /// The same camera, when `region` of its picture is cut out and rescaled to `size`.
    pub fn viewing(&self, region: Rect, size: Size) -> Result<Self, CameraError> {
        let whole = self.size.ok_or(CameraError::NoSize)?;
        if !region.fits(whole) {
            return Err(CameraError::Region { region, size: whole });
        }
        let ratio = |new: u32, old: u32| f64::from(new) / f64::from(old);
        let scale = [ratio(size.width, region.size.width), ratio(size.height, region.size.height)];
        Ok(self.moved(size, scale, [-f64::from(region.x) * scale[0], -f64::from(region.y) * scale[1]]))
    }

    /// A negative scale mirrors the lens too, so that focal lengths keep their sign.
    pub(crate) fn moved(&self, size: Size, scale: [f64; 2], shift: [f64; 2]) -> Self {
        let signs = [scale[0].signum(), scale[1].signum(), 1.0];
        let mirror = |m: Matrix3| [0, 1, 2].map(|row| [0, 1, 2].map(|at| m[row][at] * signs[row] * signs[at]));
        Self {
            size: Some(size),
            intrinsics: self.intrinsics.moved(scale, shift),
            distortion: self.distortion.with_sided_terms(|[x, y]| [x * signs[0], y * signs[1]]),
            tilt: self.tilt.map(mirror),
            unrectify: mirror(self.unrectify),
            ideal: self.ideal.moved(scale, shift),
            position: [0, 1].map(|axis| self.position[axis] * signs[axis]),
            parallax: self.parallax,
        }
    }

    /// With x and y exchanged.
    pub(crate) fn transposed(&self) -> Self {
        let exchange = |m: Matrix3| [1, 0, 2].map(|row| [1, 0, 2].map(|column| m[row][column]));
        Self {
            size: self.size.map(|size| Size::new(size.height, size.width)),
            intrinsics: self.intrinsics.transposed(),
            distortion: self.distortion.with_sided_terms(|[x, y]| [y, x]),
            tilt: self.tilt.map(exchange),
            unrectify: exchange(self.unrectify),
            ideal: self.ideal.transposed(),
            position: [self.position[1], self.position[0]],
            parallax: self.parallax,
        }
    }

    /// What undoes [`distort`](Self::distort) on either side of the lens: the homography from a pixel as taken to its
    /// bent ray, and the one from a straight ray to the corrected picture.
    #[doc(hidden)]
    pub fn homographies(&self) -> [[[f64; 3]; 3]; 2] {
        let then = |Intrinsics { focal, center }, m: Matrix3| {
            let row = |axis: usize| [0, 1, 2].map(|at| focal[axis] * m[axis][at] + center[axis] * m[2][at]);
            [row(0), row(1), m[2]]
        };
        let inverse = |m| invert(m).unwrap_or([[f64::NAN; 3]; 3]);
        [inverse(then(self.intrinsics, self.tilt.unwrap_or(IDENTITY))), then(self.ideal, inverse(self.unrectify))]
    }

    /// Where a pixel of the corrected picture lies in the picture as taken. Not a number if it is behind the camera.
    pub fn distort(&self, pixel: [f64; 2]) -> [f64; 2] {
        let ray = [0, 1].map(|axis| (pixel[axis] - self.ideal.center[axis]) / self.ideal.focal[axis]);
        let bent = self.distortion.bend(project(&self.unrectify, ray));
        let sensed = self.tilt.as_ref().map_or(bent, |tilt| project(tilt, bent));
        [0, 1].map(|axis| self.intrinsics.focal[axis] * sensed[axis] + self.intrinsics.center[axis])
    }
}
