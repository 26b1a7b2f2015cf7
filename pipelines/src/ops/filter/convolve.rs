use planeflow::primitive::{Border, Convolution, Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kernel::Kernel;
use super::within;
use crate::keys;

/// Weighs the neighbours of each pixel, in any picture but a mosaic. Give `kernel`, or `across` and `down`. As in
/// OpenCV, the weights are laid on the picture as they are written, not mirrored, and are not scaled to total 1.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Convolve {
    /// Rows of weights. Both sides are odd, and at most 31.
    pub kernel: Option<Vec<Vec<f64>>>,
    /// A separable filter's weights from left to right: an odd number, at most 255. By default `[1]`.
    pub across: Option<Vec<f64>>,
    /// Its weights from top to bottom, likewise.
    pub down: Option<Vec<f64>>,
    /// What lies outside the picture. By default its mirror image, without repeating the edge pixel.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::mirror")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
    /// The result's format, to which it is saturated and not scaled. By default the input's.
    #[serde(deserialize_with = "keys::some_parsed", default)]
    #[schemars(with = "Option<String>")]
    pub format: Option<Format>,
}

/// Refuses a count of weights that has no middle or is too large.
fn check_length(key: &'static str, length: usize, most: usize) -> Result<(), StageError> {
    let help = format!("give an odd number, from 1 to {most}");
    let error = || StageError::new(format!("`{key}` has a side of {length} weights"), help).at(key);
    if length % 2 == 1 && length <= most { Ok(()) } else { Err(error()) }
}

fn checked(key: &'static str, weights: &[f64], most: usize) -> Result<Vec<f64>, StageError> {
    check_length(key, weights.len(), most)?;
    weights.iter().map(|&weight| within(key, weight, -1e6..=1e6)).collect()
}

impl Convolve {
    /// A filter with these rows of weights.
    pub fn new(kernel: Vec<Vec<f64>>, border: Border) -> Self {
        Self { kernel: Some(kernel), across: None, down: None, border, format: None }
    }

    /// A filter whose weights are the products of a row and a column.
    pub fn separable(across: Vec<f64>, down: Vec<f64>, border: Border) -> Self {
        Self { kernel: None, across: Some(across), down: Some(down), border, format: None }
    }

    fn weights(&self) -> Result<Kernel, StageError> {
        let help = "give either `kernel`, or `across` and `down`";
        match (&self.kernel, self.across.is_some() || self.down.is_some()) {
            (None, false) => Err(StageError::new("it has no weights", help).at("op")),
            (Some(_), true) => Err(StageError::new("it has two sets of weights", help).at("kernel")),
            (Some(rows), _) if rows.iter().any(|row| row.len() != rows[0].len()) => {
                Err(StageError::new("the rows of `kernel` differ in length", "fill the short ones with 0").at("kernel"))
            }
            (Some(rows), _) => {
                check_length("kernel", rows.len(), Convolution::MAX_SIDE)?;
                rows.iter()
                    .map(|row| checked("kernel", row, Convolution::MAX_SIDE))
                    .collect::<Result<_, _>>()
                    .map(Kernel::Rows)
            }
            (None, _) => {
                let side = |key, weights: &Option<Vec<f64>>| {
                    checked(key, weights.as_deref().unwrap_or(&[1.0]), Convolution::MAX_LENGTH)
                };
                Ok(Kernel::Separable { across: side("across", &self.across)?, down: side("down", &self.down)? })
            }
        }
    }
}

impl Operation for Convolve {
    fn name(&self) -> &'static str {
        "convolve"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        self.weights()?.apply(lowering, &inputs[0], self.border, self.format.unwrap_or(inputs[0].spec.format))
    }
}
