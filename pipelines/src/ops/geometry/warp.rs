use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::moves::checked;
use super::sampling::{Sampling, WarpBorder, WarpMethod};
use super::transform::Transform;
use crate::keys;

/// Moves, scales, turns and shears any picture but a mosaic, as OpenCV's `warpAffine`. The camera model follows only if
/// the axes stay upright or change places.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WarpAffine {
    /// Two rows of three, from input to output. Pixel centres are whole numbers.
    pub matrix: [[f64; 3]; 2],
    /// Whether `matrix` goes from output to input, as with OpenCV's `WARP_INVERSE_MAP`.
    #[serde(default)]
    pub inverse: bool,
    /// The output's width and height. By default the input's.
    #[serde(default, deserialize_with = "keys::some_size")]
    #[schemars(with = "Option<[u32; 2]>")]
    pub size: Option<Size>,
    /// Linear by default.
    #[serde(default)]
    pub method: WarpMethod,
    /// What lies outside the input. Constant by default.
    #[serde(default)]
    pub border: WarpBorder,
    /// A constant border's grey, or its red, green and blue, in the picture's own depth. Black by default, and opaque.
    #[serde(default, deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    pub fill: Vec<f64>,
}

impl WarpAffine {
    /// Takes the input's pixels to where `matrix` says, in a picture of the same size.
    pub fn new(matrix: [[f64; 3]; 2]) -> Self {
        Self {
            matrix,
            inverse: false,
            size: None,
            method: WarpMethod::Linear,
            border: WarpBorder::Constant,
            fill: Vec::new(),
        }
    }
}

impl Operation for WarpAffine {
    fn name(&self) -> &'static str {
        "warp-affine"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let size = checked(self.size.unwrap_or(inputs[0].spec.size))?;
        let sampling = Sampling { method: self.method, border: self.border, fill: &self.fill };
        Transform::from_key([self.matrix[0], self.matrix[1], [0.0, 0.0, 1.0]], self.inverse)?
            .apply(&inputs[0], size, sampling, lowering)
    }
}

/// Applies a homography to any picture but a mosaic, as OpenCV's `warpPerspective`. The camera model does not follow.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WarpPerspective {
    /// Three rows of three, from input to output. Pixel centres are whole numbers. With `inputs = [picture, matrix]`, it
    /// comes with each frame: from a list such as `homography` gives, or as 3 by 3 of `f32`.
    #[serde(default = "unstated", skip_serializing)]
    pub matrix: [[f64; 3]; 3],
    /// Whether `matrix` goes from output to input, as with OpenCV's `WARP_INVERSE_MAP`.
    #[serde(default)]
    pub inverse: bool,
    /// The output's width and height. By default the input's.
    #[serde(default, deserialize_with = "keys::some_size")]
    #[schemars(with = "Option<[u32; 2]>")]
    pub size: Option<Size>,
    /// Linear by default.
    #[serde(default)]
    pub method: WarpMethod,
    /// What lies outside the input. Constant by default.
    #[serde(default)]
    pub border: WarpBorder,
    /// A constant border's grey, or its red, green and blue, in the picture's own depth. Black by default, and opaque.
    #[serde(default, deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    pub fill: Vec<f64>,
}

fn unstated() -> [[f64; 3]; 3] {
    [[f64::NAN; 3]; 3]
}

impl WarpPerspective {
    /// Takes the input's pixels to where `matrix` says, in a picture of the same size.
    pub fn new(matrix: [[f64; 3]; 3]) -> Self {
        Self {
            matrix,
            inverse: false,
            size: None,
            method: WarpMethod::Linear,
            border: WarpBorder::Constant,
            fill: Vec::new(),
        }
    }
}

impl Operation for WarpPerspective {
    fn name(&self) -> &'static str {
        "warp-perspective"
    }

    fn most_inputs(&self) -> usize {
        2
    }

    fn takes_content(&self, input: usize) -> bool {
        input == 1
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let size = checked(self.size.unwrap_or(inputs[0].spec.size))?;
        let sampling = Sampling { method: self.method, border: self.border, fill: &self.fill };
        match (inputs.get(1), self.matrix.as_flattened().iter().all(|entry| entry.is_nan())) {
            (None, false) => {
                Transform::from_key(self.matrix, self.inverse)?.apply(&inputs[0], size, sampling, lowering)
            }
            (Some(matrix), true) => super::moving::warp([&inputs[0], matrix], size, self.inverse, sampling, lowering),
            _ => Err(StageError::new("it needs one matrix", "give either `matrix`, or a second input").at("matrix")),
        }
    }
}
