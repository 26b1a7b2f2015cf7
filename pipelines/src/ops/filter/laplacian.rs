use planeflow::primitive::{Border, Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kernel::Kernel;
use super::sobel::{MAX_SIDE, derivative};
use super::window;
use crate::keys;

fn one() -> u32 {
    1
}

/// The sum of the second `sobel` derivatives across and down, of any picture but a mosaic.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Laplacian {
    /// The window's side: odd, and at most 31. By default 1, which reads the four nearest pixels.
    #[serde(default = "one")]
    pub size: u32,
    /// What lies outside the picture. By default its mirror image, without repeating the edge pixel.
    #[serde(deserialize_with = "keys::BorderKey::deserialize", default = "keys::mirror")]
    #[schemars(with = "keys::BorderKey")]
    pub border: Border,
    /// The result's format, to which it is saturated. By default `s16` for `gray8` and `f32` for other grey; a colour
    /// picture must be given one with as many channels.
    #[serde(deserialize_with = "keys::some_parsed", default)]
    #[schemars(with = "Option<String>")]
    pub format: Option<Format>,
}

impl Laplacian {
    /// The Laplacian over `size` by `size` pixels.
    pub fn new(size: u32, border: Border) -> Self {
        Self { size, border, format: None }
    }
}

impl Operation for Laplacian {
    fn name(&self) -> &'static str {
        "laplacian"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let [side, _] = window([self.size; 2], MAX_SIDE)?;
        let smooth = if side == 1 { vec![0.0, 1.0, 0.0] } else { derivative(side, 0) };
        let bend = derivative(smooth.len(), 2);
        let taps = || smooth.iter().zip(&bend);
        let rows = taps()
            .map(|(smooth_y, bend_y)| taps().map(|(smooth_x, bend_x)| bend_x * smooth_y + smooth_x * bend_y).collect());
        Kernel::Rows(rows.collect()).differentiate(lowering, &inputs[0], self.border, self.format)
    }
}
