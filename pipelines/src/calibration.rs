//! ROS `camera_info` calibration files.

use std::path::Path;

use planeflow::{Camera, Distortion, Intrinsics, Size};
use serde::Deserialize;

use crate::Error;
use crate::file::read_text;

#[derive(Deserialize)]
struct CameraInfo {
    image_width: u32,
    image_height: u32,
    camera_matrix: Matrix,
    distortion_model: Option<String>,
    distortion_coefficients: Matrix,
    rectification_matrix: Option<Matrix>,
    projection_matrix: Option<Matrix>,
}

/// Files in use get `rows` and `cols` wrong, so only the numbers count.
#[derive(Deserialize)]
struct Matrix {
    data: Vec<f64>,
}

impl Matrix {
    fn rows<const COLUMNS: usize>(&self, name: &str) -> Result<[[f64; COLUMNS]; 3], Error> {
        match self.data.as_chunks() {
            (&[first, second, third], []) => Ok([first, second, third]),
            _ => Err(Error::new(
                format!("`{name}` has {} numbers", self.data.len()),
                format!("it needs {}", 3 * COLUMNS),
            )),
        }
    }

    fn intrinsics<const COLUMNS: usize>(&self, name: &str) -> Result<Intrinsics, Error> {
        let [x, y, w] = self.rows::<COLUMNS>(name)?;
        if [x[1], y[0], w[0], w[1]] != [0.0; 4] {
            return Err(Error::new(
                format!("`{name}` has a skew, or is transposed"),
                "write it as [fx, 0, cx, ...], row by row",
            ));
        }
        Ok(Intrinsics { focal: [x[0], y[1]], center: [x[2], y[2]] })
    }
}

impl CameraInfo {
    fn distortion(&self) -> Result<Distortion, Error> {
        let (model, given) =
            (self.distortion_model.as_deref().unwrap_or("plumb_bob"), &self.distortion_coefficients.data);
        if !["plumb_bob", "rational_polynomial"].contains(&model) {
            let help = "calibrate with `plumb_bob` or `rational_polynomial`";
            return Err(Error::new(format!("the distortion model {model:?} is not supported"), help));
        } else if given.iter().skip(8).any(|&coefficient| coefficient != 0.0) {
            let help = "calibrate with at most 8 coefficients: k1, k2, p1, p2, k3, k4, k5, k6";
            return Err(Error::new("thin-prism and tilt coefficients are not supported", help));
        }
        Ok(Distortion::RadialTangential(std::array::from_fn(|index| given.get(index).copied().unwrap_or(0.0))))
    }

    fn camera(&self) -> Result<Camera, Error> {
        let size = Size::new(self.image_width, self.image_height)
            .checked()
            .map_err(|error| Error::from_runtime(error).or_help("correct `image_width` and `image_height`"))?;
        let intrinsics = self.camera_matrix.intrinsics::<3>("camera_matrix")?;
        let rotation =
            self.rectification_matrix.as_ref().map(|matrix| matrix.rows("rectification_matrix")).transpose()?;
        let ideal =
            self.projection_matrix.as_ref().map(|matrix| matrix.intrinsics::<4>("projection_matrix")).transpose()?;
        let identity = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        Camera::new(size, intrinsics, self.distortion()?)
            .and_then(|camera| camera.rectified_to(rotation.unwrap_or(identity), ideal.unwrap_or(intrinsics)))
            .map_err(Error::from_runtime)
    }
}

/// Reads a ROS `camera_info` YAML file with the `plumb_bob` or `rational_polynomial` model.
pub fn load_calibration(path: &Path) -> Result<Camera, Error> {
    let info = serde_saphyr::from_str::<CameraInfo>(&read_text(path)?).map_err(|error| {
        let help = "write the numbers in that form, with `image_width`, `image_height`, `camera_matrix` and `distortion_coefficients`";
        Error::new(format!("this is not ROS camera_info YAML ({})", error.without_snippet()), help)
    });
    info.and_then(|info| info.camera()).map_err(|error| error.about(format_args!("{path:?}")))
}
