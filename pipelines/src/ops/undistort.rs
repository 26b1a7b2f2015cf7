use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use planeflow::{Camera, FrameSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use std::path::PathBuf;

use super::{Files, not_mosaic, wrong_format};
use crate::{Error, load_calibration};

/// How a picture relates to the size at which its camera was calibrated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CalibrationFit {
    /// They must be equal.
    #[default]
    Exact,
    /// The picture is the calibrated one, rescaled.
    Scale,
}

impl CalibrationFit {
    /// `camera`, for pictures of `spec`. `origin` says where the camera came from.
    pub(crate) fn apply(self, camera: &Camera, spec: &FrameSpec, origin: &str) -> Result<Camera, StageError> {
        if camera.size() == spec.size {
            Ok(camera.clone())
        } else if self == Self::Scale {
            Ok(camera.scaled_to(spec.size))
        } else {
            let message = format!("{origin} was calibrated at {}, but the picture is {}", camera.size(), spec.size);
            let help = "set `calibration_fit = \"scale\"` if the sensor mode only rescales the picture";
            Err(StageError::new(message, help).at("calibration"))
        }
    }
}

/// Corrects a lens, and rectifies. Pixels that come from outside the picture are 0.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Undistort {
    /// By default the camera that the input carries.
    pub camera: Option<Camera>,
    /// How `camera` relates to the input.
    pub fit: CalibrationFit,
    /// For messages.
    file: Option<PathBuf>,
}

impl Undistort {
    /// Corrects pictures of `camera`.
    pub fn new(camera: Camera) -> Self {
        Self { camera: Some(camera), ..Self::default() }
    }
}

/// Corrects the lens of a grey or RGB picture, and rectifies it. Pixels that come from outside the picture are 0.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Keys {
    /// A ROS camera_info YAML file. By default the source's `calibration`, which follows every resize.
    calibration: Option<PathBuf>,
    /// By default the input must have the calibration's size. "scale" takes it for a rescaled picture.
    #[serde(default)]
    calibration_fit: CalibrationFit,
}

impl Keys {
    pub(super) fn build(self, files: &mut Files) -> Result<Box<dyn Operation>, Error> {
        let camera = self.calibration.as_ref().map(|path| load_calibration(&files.input(path))).transpose();
        let camera = camera.map_err(|error| error.at_key("calibration"))?;
        Ok(Box::new(Undistort { camera, fit: self.calibration_fit, file: self.calibration }))
    }
}

/// The share of the corrected picture that comes from inside the one taken, from a coarse grid.
fn coverage(camera: &Camera) -> f64 {
    const STEPS: u32 = 16;
    let sides = [camera.size().width, camera.size().height].map(f64::from);
    let is_inside = |index: &u32| {
        let cell = [index % STEPS, index / STEPS];
        let point =
            camera.distort([0, 1].map(|axis| (f64::from(cell[axis]) + 0.5) / f64::from(STEPS) * sides[axis] - 0.5));
        (0..2).all(|axis| (-1.0..sides[axis]).contains(&point[axis]))
    };
    (0..STEPS * STEPS).filter(is_inside).count() as f64 / f64::from(STEPS * STEPS)
}

impl Operation for Undistort {
    fn name(&self) -> &'static str {
        "undistort"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        not_mosaic(&inputs[0])?;
        if spec.format.is_yuv() {
            return Err(wrong_format(&inputs[0], "grey or RGB", Format::Rgb8));
        }
        let missing =
            || StageError::new("it has no camera", "set `calibration` on this stage or on the source").at("op");
        let origin = self.file.as_ref().map_or("the camera".into(), |file| format!("{file:?}"));
        let camera =
            self.fit.apply(self.camera.as_ref().or(spec.camera.as_ref()).ok_or_else(missing)?, spec, &origin)?;
        let covered = coverage(&camera);
        if covered < 0.5 {
            let percent = 100.0 * (1.0 - covered);
            lowering
                .warn(format!("{percent:.0}% of its map lies outside the picture and will be black; check {origin}"));
        }
        let (for_pixels, corrected) = (camera.clone(), camera.corrected());
        let channels = lowering.gather(channels, spec.size, move |pixel| for_pixels.distort(pixel))?;
        let back = move |point: [f64; 2]| camera.distort(point.map(|at| at - 0.5)).map(|at| at + 0.5);
        Ok(Picture::new(spec.warped(spec.size, Some(corrected), back), channels))
    }
}
