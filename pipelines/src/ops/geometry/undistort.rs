use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use planeflow::{Camera, FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;
use std::path::PathBuf;

use crate::calibration::{CalibrationFit, split_camera_name};
use crate::ops::{Files, not_mosaic, wrong_format};
use crate::{Error, load_calibration};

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
    /// A ROS, OpenCV, Kalibr or EuRoC file, or `FILE#CAMERA`. By default the source's `calibration`, which follows
    /// every resize, crop, pad, flip and quarter turn.
    calibration: Option<PathBuf>,
    /// By default the input must have the calibration's size. "scale" takes it for a rescaled picture, and
    /// `[x, y, width, height]` for that part of the calibrated one.
    #[serde(default)]
    calibration_fit: CalibrationFit,
}

impl Keys {
    pub(super) fn build(self, files: &mut Files) -> Result<Box<dyn Operation>, Error> {
        let path = self.calibration.as_ref().map(|path| files.folder.join(path));
        files.read.extend(path.as_deref().map(|path| split_camera_name(path).0));
        let camera = path.as_deref().map(load_calibration).transpose().map_err(|error| error.at_key("calibration"))?;
        Ok(Box::new(Undistort { camera, fit: self.calibration_fit, file: self.calibration }))
    }
}

/// The share of the corrected picture that comes from inside the one taken, from a coarse grid.
fn coverage(camera: &Camera, size: Size) -> f64 {
    const STEPS: u32 = 16;
    let sides = [size.width, size.height].map(f64::from);
    let is_inside = |index: &u32| {
        let cell = [index % STEPS, index / STEPS];
        let point =
            camera.distort([0, 1].map(|axis| (f64::from(cell[axis]) + 0.5) / f64::from(STEPS) * sides[axis] - 0.5));
        (0..2).all(|axis| (-1.0..sides[axis]).contains(&point[axis]))
    };
    (0..STEPS * STEPS).filter(is_inside).count() as f64 / f64::from(STEPS * STEPS)
}

fn no_camera(spec: &FrameSpec) -> StageError {
    if spec.has_lost_camera() {
        let help = "move it before that `remap`, `warp-affine`, `warp-perspective` or slanted `rotate`";
        return StageError::new("no camera model describes its input, which an earlier stage warped", help).at("op");
    }
    StageError::new("it has no camera", "set `calibration` on this stage or on the source").at("op")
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
        let missing = || no_camera(spec);
        let origin = self.file.as_ref().map_or("the camera".into(), |file| format!("{file:?}"));
        let camera = match (&self.camera, self.fit) {
            (Some(camera), fit) => fit.apply(camera, spec, &origin)?,
            // The input's camera fits it already, so a region would be cut twice.
            (None, CalibrationFit::Region(_)) => {
                let help = "move it to the table that has the `calibration`";
                return Err(StageError::new("`calibration_fit` has no calibration to fit", help).at("calibration_fit"));
            }
            (None, fit) => fit.apply(spec.camera.as_ref().ok_or_else(missing)?, spec, &origin)?,
        };
        let covered = coverage(&camera, spec.size);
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
