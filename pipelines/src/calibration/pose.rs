//! Where a camera sits on its rig.

use std::path::{Path, PathBuf};

use super::fields::{Fields, Names};
use super::pinhole::{IDENTITY, left_square, position};
use super::rig::Named;
use crate::Error;

/// In metres. Wider rigs are rare, and a board measured in centimetres or millimetres is not.
const WIDEST_LIKELY_BASELINE: f64 = 2.0;

pub(super) fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// A rigid motion of points: a rotation, then a translation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Motion {
    pub(super) rotation: [[f64; 3]; 3],
    pub(super) translation: [f64; 3],
}

impl Motion {
    const NONE: Self = Self { rotation: IDENTITY, translation: [0.0; 3] };

    fn read(fields: &Fields, names: Names) -> Result<Option<Self>, Error> {
        let Some(field) = fields.get(names)? else { return Ok(None) };
        let numbers = field.numbers()?;
        match numbers.len() {
            12 | 16 => {
                Ok(Some(Self { rotation: left_square(&numbers, 4), translation: [3, 7, 11].map(|at| numbers[at]) }))
            }
            length => Err(field.wrong_length(length, 16)),
        }
    }

    /// From the previous camera's coordinates to this one's: Kalibr's `T_cn_cnm1`, OpenCV's `R` and `T`, or the
    /// inverse of ORB-SLAM's `T_c1_c2`.
    fn from_previous(fields: &Fields) -> Result<Option<Self>, Error> {
        let (rotation, translation) =
            (fields.get(&["rotation_from_previous"])?, fields.get(&["translation_from_previous"])?);
        match rotation.and_then(|field| field.array::<9>().ok()).zip(translation) {
            Some((rotation, translation)) => {
                Ok(Some(Self { rotation: left_square(&rotation, 3), translation: translation.array()? }))
            }
            None => Ok(Self::read(fields, &["T_cn_cnm1"])?.or(Self::read(fields, &["T_c1_c2"])?.map(Self::inverse))),
        }
    }

    fn column(self, index: usize) -> [f64; 3] {
        self.rotation.map(|row| row[index])
    }

    fn inverse(self) -> Self {
        let rotation = [0, 1, 2].map(|index| self.column(index));
        Self { rotation, translation: rotation.map(|row| -dot(row, self.translation)) }
    }

    pub(super) fn after(self, first: Self) -> Self {
        Self {
            rotation: self.rotation.map(|row| [0, 1, 2].map(|index| dot(row, first.column(index)))),
            translation: [0, 1, 2].map(|row| dot(self.rotation[row], first.translation) + self.translation[row]),
        }
    }
}

/// What a pose is measured from.
#[derive(PartialEq)]
enum Origin {
    /// The first camera of a rectified pair. A camera that was calibrated alone says that it is there too.
    Rectified,
    /// The vehicle, or its IMU.
    Body,
    /// The first camera of this file.
    FirstOf(PathBuf),
}

#[derive(PartialEq)]
pub(super) struct Pose {
    origin: Origin,
    /// From the camera's coordinates to the origin's.
    motion: Motion,
}

impl Pose {
    /// The pose of `cameras[index]`, if the file tells it.
    pub(super) fn read(cameras: &[Named], index: usize, file: &Path) -> Result<Option<Self>, Error> {
        let fields = &cameras[index].1;
        if let Some([x, y]) = position(fields)? {
            let motion = Motion { translation: [x, y, 0.0], ..Motion::NONE };
            return Ok(Some(Self { origin: Origin::Rectified, motion }));
        }
        let to_body = Motion::read(fields, &["T_BS", "T_imu_cam", "T_SC", "T_B_C"])?;
        if let Some(motion) = to_body.or(Motion::read(fields, &["T_cam_imu"])?.map(Motion::inverse)) {
            return Ok(Some(Self { origin: Origin::Body, motion }));
        }
        // Each link is from the camera numbered before it, wherever the file lists that one.
        let mut chain: Vec<&Named> = cameras.iter().collect();
        chain.sort_by(|(a, _), (b, _)| natord::compare(a, b));
        let place = chain.iter().position(|(name, _)| *name == cameras[index].0).unwrap_or(0);
        let mut motion = (cameras.len() > 1).then_some(Motion::NONE);
        for (_, fields) in &chain[1..=place] {
            motion = motion.zip(Motion::from_previous(fields)?).map(|(motion, link)| motion.after(link.inverse()));
        }
        Ok(motion.map(|motion| Self { origin: Origin::FirstOf(file.into()), motion }))
    }

    pub(super) fn doubt_about_units(&self) -> Option<String> {
        let baseline = dot(self.motion.translation, self.motion.translation).sqrt();
        (self.origin != Origin::Body && baseline > WIDEST_LIKELY_BASELINE).then(|| {
            format!(
                "its stereo baseline is {baseline:.1}, which is unlikely in metres; check the units of the \
                 calibration board's squares, since depths will come out in them"
            )
        })
    }

    /// Where `other` sits in this camera's coordinates, if the two poses can be compared.
    pub(super) fn towards(&self, other: &Self) -> Option<Motion> {
        let are_alone =
            [self, other].iter().all(|pose| pose.origin == Origin::Rectified && pose.motion == Motion::NONE);
        (self.origin == other.origin && !are_alone).then(|| self.motion.inverse().after(other.motion))
    }
}
