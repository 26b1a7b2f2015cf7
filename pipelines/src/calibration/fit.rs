//! A calibration, for pictures of another size.

use planeflow::primitive::StageError;
use planeflow::{Camera, FrameSpec, Rect, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Error;

/// How a picture relates to the size at which its camera was calibrated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case", expecting = "this is neither \"exact\", \"scale\" nor [x, y, width, height]")]
#[non_exhaustive]
pub enum CalibrationFit {
    /// They must be equal.
    #[default]
    Exact,
    /// The picture is the calibrated one, rescaled.
    Scale,
    /// The picture is this x, y, width and height of the calibrated one, perhaps rescaled.
    #[serde(untagged)]
    Region([u32; 4]),
}

/// How far from a picture's centre a principal point is believed to be, as a share of the side.
const MOST_OFF_CENTER: f64 = 0.1;

/// A calibration of no stated size, for pictures of `size`. Only its principal point can tell a wrong one.
fn assume_size(camera: &Camera, size: Size, origin: &str) -> Result<Camera, StageError> {
    let [x, y] = camera.intrinsics().center;
    if [(x, size.width), (y, size.height)]
        .iter()
        .all(|&(at, side)| (at / f64::from(side) - 0.5).abs() <= MOST_OFF_CENTER)
    {
        return Ok(camera.with_size(size));
    }
    let message =
        format!("{origin} states no size, and its principal point ({x:.0}, {y:.0}) is far from the centre of {size}");
    Err(StageError::new(message, "add the `image_width` and `image_height` that it was calibrated at")
        .at("calibration"))
}

impl CalibrationFit {
    /// `camera`, for pictures of `spec`. `origin` says where the camera came from.
    pub(crate) fn apply(self, camera: &Camera, spec: &FrameSpec, origin: &str) -> Result<Camera, StageError> {
        let region = match (self, camera.size()) {
            (Self::Exact, None) => return assume_size(camera, spec.size, origin),
            (Self::Exact | Self::Scale, Some(size)) if size == spec.size => return Ok(camera.clone()),
            (Self::Exact, Some(size)) => {
                let message = format!("{origin} was calibrated at {size}, but the picture is {}", spec.size);
                let help = "set `calibration_fit = \"scale\"` if the sensor mode only rescales the picture, or if it \
                            crops, set it to the [x, y, width, height] that it shows of the calibrated one";
                return Err(StageError::new(message, help).at("calibration"));
            }
            (Self::Scale, size) => Rect::new(0, 0, size.unwrap_or(spec.size)),
            (Self::Region([x, y, width, height]), _) => Rect::new(x, y, Size::new(width, height)),
        };
        camera.viewing(region, spec.size).map_err(|error| {
            let error = Error::from(error).about(origin);
            StageError::new(error.message(), error.help().unwrap_or_default()).at("calibration_fit")
        })
    }
}
