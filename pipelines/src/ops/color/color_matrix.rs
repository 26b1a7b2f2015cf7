use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::wrong_format;

/// Mixes the red, green and blue of an RGB picture, whatever their order in memory. Alpha passes through.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ColorMatrix {
    /// A row for each of red, green and blue, with weights from -16 to 16. For a DNG, by default its own, to linear sRGB.
    #[serde(default = "unstated", skip_serializing)]
    #[schemars(extend("live" = true))]
    pub matrix: [[f64; 3]; 3],
}

fn unstated() -> [[f64; 3]; 3] {
    [[f64::NAN; 3]; 3]
}

impl ColorMatrix {
    /// Multiplies each pixel by `matrix`.
    pub fn new(matrix: [[f64; 3]; 3]) -> Self {
        Self { matrix }
    }
}

impl Operation for ColorMatrix {
    fn name(&self) -> &'static str {
        "color-matrix"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        if !spec.format.is_rgb() {
            return Err(wrong_format(&inputs[0], "RGB", Format::Rgb8));
        }
        let matrix = match spec.tags.raw {
            _ if !self.matrix.as_flattened().iter().all(|weight| weight.is_nan()) => self.matrix,
            Some(raw) => raw.matrix.map(|row| row.map(f64::from)),
            None => return Err(StageError::new("it has no `matrix`", "give three rows of three weights").at("matrix")),
        };
        let (colors, alpha) = channels.split_at(3);
        let mixed = lowering.matrix(colors, &matrix.map(Vec::from), &[0.0; 3], spec.format.element());
        Ok(Picture::new(spec.clone(), [&mixed.map_err(|error| error.at("matrix"))?, alpha].concat()))
    }
}
