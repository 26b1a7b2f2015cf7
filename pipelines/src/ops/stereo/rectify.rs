use std::path::{Path, PathBuf};

use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Error;
use crate::calibration::{CalibrationFit, Pair};
use crate::ops::{Convert, Files, Undistort};

/// One camera of a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    /// The first, whose view the disparities have.
    Left,
    /// The second.
    Right,
}

/// Corrects the lens of one picture of a pair, and turns it so that its rows line up with the other's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StereoRectify {
    /// Which camera took the input.
    pub side: Side,
    /// 0 zooms in until no black border is left, and 1 out until every pixel shows. By default there is no zoom.
    pub alpha: Option<f64>,
    /// How the calibrations relate to the input.
    pub fit: CalibrationFit,
    pair: Pair,
}

impl StereoRectify {
    /// Reads the pair's calibrations, each as [`load_calibration`](crate::load_calibration) does.
    pub fn load(left: &Path, right: &Path, side: Side) -> Result<Self, Error> {
        Ok(Self { side, alpha: None, fit: CalibrationFit::default(), pair: Pair::load(left, right)? })
    }
}

/// Corrects the lens of one picture of a stereo pair, and turns it so that its rows line up with the other's. YUV becomes
/// `gray8`. Give the other picture a stage with the same keys, but for `side`.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Keys {
    /// The left camera's ROS, OpenCV, Kalibr or EuRoC file, or `FILE#CAMERA`.
    left: PathBuf,
    /// The right camera's.
    right: PathBuf,
    /// Which of them took the input.
    side: Side,
    /// As in OpenCV, 0 zooms in until no black border is left, and 1 out until every pixel shows. By default there is
    /// no zoom. Not for files that state their own rectification.
    alpha: Option<f64>,
    /// As for `undistort`.
    #[serde(default)]
    calibration_fit: CalibrationFit,
}

impl Keys {
    pub(super) fn build(self, files: &mut Files) -> Result<Box<dyn Operation>, Error> {
        let loaded = StereoRectify::load(&files.input(&self.left), &files.input(&self.right), self.side)?;
        Ok(Box::new(StereoRectify { alpha: self.alpha, fit: self.calibration_fit, ..loaded }))
    }
}

impl Operation for StereoRectify {
    fn name(&self) -> &'static str {
        "stereo-rectify"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (spec, mut pair) = (&inputs[0].spec, self.pair.clone());
        for (camera, side) in pair.cameras.iter_mut().zip(["left", "right"]) {
            let fitted = self.fit.apply(camera, spec, &format!("the {side} camera"));
            *camera = fitted.map_err(|error| if error.key == Some("calibration") { error.at(side) } else { error })?;
        }
        let undistort = Undistort::new(pair.rectified(spec.size, self.alpha)?[self.side as usize].clone());
        if spec.format.is_yuv() {
            return undistort.lower(&[Convert::new(Format::Gray8).lower(inputs, lowering)?], lowering);
        }
        undistort.lower(inputs, lowering)
    }
}
