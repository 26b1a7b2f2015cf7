//! Calibration files, as ROS, OpenCV, NumPy and the SLAM and VIO packages write them.
//!
//! The dialects borrow each other's keys and people edit them, so one reader knows every spelling.

mod archive;
mod dialects;
mod document;
mod fields;
mod fit;
mod ini;
mod lens;
mod pinhole;
mod pose;
mod rectification;
mod rig;
mod stereo;

use std::path::{Path, PathBuf};

pub use fit::CalibrationFit;
use planeflow::Camera;
pub(crate) use rectification::Pair;
use serde_json::Value;
pub(crate) use stereo::check_pair;

use self::fields::Fields;
use self::pose::{Motion, Pose};
use crate::Error;

/// A camera with its rectification, which a [`Camera`] keeps only inverted, and so not to the last bit.
#[derive(Clone, PartialEq)]
pub(crate) struct Calibrated {
    pub(crate) camera: Camera,
    pub(crate) rotation: [[f64; 3]; 3],
}

impl Calibrated {
    pub(crate) fn load(path: &Path) -> Result<Self, Error> {
        let Calibration { camera, rotation, .. } = Calibration::load_and_warn(path)?;
        Ok(Self { camera, rotation })
    }

    /// From the keys of one camera.
    pub(crate) fn of_document(document: &Value) -> Result<Self, Error> {
        pinhole::camera(&Fields::of(document), &mut Vec::new())
    }
}

/// What a file says of one camera.
#[derive(PartialEq)]
struct Calibration {
    camera: Camera,
    rotation: [[f64; 3]; 3],
    pose: Option<Pose>,
    /// What the file calls the camera.
    labels: Vec<String>,
    warnings: Vec<String>,
}

impl Calibration {
    fn load(path: &Path) -> Result<Self, Error> {
        let (file, wanted) = split_camera_name(path);
        let about = |error: Error| error.about(format_args!("{path:?}"));
        let documents = document::load(&file, about)?;
        let read = || {
            let mut each = documents.iter().map(|document| Self::read(document, &file, wanted));
            let first = each.next().unwrap_or_else(|| Err(Error::new("it is empty", "save the calibration again")))?;
            // A recording of a ROS topic repeats its message.
            for other in each {
                if other? != first {
                    return Err(Error::new("its documents, parted by `---`, differ", "keep one of them"));
                }
            }
            Ok(first)
        };
        read().map_err(about)
    }

    fn load_and_warn(path: &Path) -> Result<Self, Error> {
        Self::load(path).inspect(|loaded| loaded.warnings.iter().for_each(|warning| log::warn!("{path:?}: {warning}")))
    }

    /// Where `other` sits in this camera's coordinates, if the files tell.
    fn towards(&self, other: &Self) -> Option<Motion> {
        self.pose.as_ref()?.towards(other.pose.as_ref()?)
    }

    fn read(document: &Value, file: &Path, wanted: Option<&str>) -> Result<Self, Error> {
        let cameras = rig::cameras(&Fields::of(document));
        let index = rig::choose(&cameras, file, wanted)?;
        let (name, fields) = &cameras[index];
        fields.check_spelling()?;
        let mut warnings = Vec::new();
        let Calibrated { camera, rotation } = pinhole::camera(fields, &mut warnings)?;
        let pose = Pose::read(&cameras, index, file)?;
        warnings.extend(pose.as_ref().and_then(Pose::doubt_about_units));
        let labels = fields.labels().chain([name.as_str()]).map(String::from).collect();
        Ok(Self { camera, rotation, pose, labels, warnings })
    }
}

/// The file and the camera of `FILE#CAMERA`. A file whose own name has a `#` is taken whole.
pub(crate) fn split_camera_name(path: &Path) -> (PathBuf, Option<&str>) {
    match path.file_name().and_then(|name| name.to_str()?.rsplit_once('#')) {
        Some((file, camera)) if !path.exists() => (path.with_file_name(file), Some(camera)),
        _ => (path.into(), None),
    }
}

/// Reads a calibration that ROS, OpenCV, NumPy, or a SLAM or VIO package such as Kalibr saved.
///
/// `camchain.yaml#cam1` picks one camera of several. What is allowed but doubtful is logged as a warning.
pub fn load_calibration(path: &Path) -> Result<Camera, Error> {
    Calibrated::load(path).map(|calibrated| calibrated.camera)
}
