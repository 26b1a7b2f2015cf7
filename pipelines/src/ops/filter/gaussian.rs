use planeflow::primitive::{Border, Filter, Lowering, Operation, Picture, StageError, Stencil};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::keys;
use crate::ops::{by_plane_size, not_mosaic};

/// Blurs any picture but a mosaic, with the fixed weights that OpenCV uses when it is given no sigma.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Gaussian {
    /// The window's side: 3, 5 or 7.
    pub size: u32,
    /// What lies outside the picture. By default its mirror image, without repeating the edge pixel.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::mirror")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
}

impl Gaussian {
    /// A blur over `size` by `size` pixels.
    pub fn new(size: u32, border: Border) -> Self {
        Self { size, border }
    }
}

impl Operation for Gaussian {
    fn name(&self) -> &'static str {
        "gaussian"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let input = &inputs[0];
        not_mosaic(input)?;
        let taps: &[i16] = match self.size {
            3 => &[1, 2, 1],
            5 => &[1, 4, 6, 4, 1],
            7 => &[2, 7, 14, 18, 14, 7, 2],
            other => {
                return Err(StageError::new(format!("a size of {other} is not supported"), "use 3, 5 or 7").at("size"));
            }
        };
        let shift = 2 * taps.iter().sum::<i16>().ilog2();
        let stencil = Stencil::new([taps.len(); 2], vec![Filter::separable(taps, taps)], shift, self.border)?;
        let element = input.spec.format.element();
        Ok(Picture::new(
            input.spec.clone(),
            by_plane_size(input, |channels, _, _| lowering.stencil(channels, stencil.clone(), element))?,
        ))
    }
}
