use planeflow::primitive::{Border, Lowering, Operation, Picture, StageError};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::kernel::Kernel;
use super::window;
use crate::keys;

/// The longest side of a derivative's window.
pub(super) const MAX_SIDE: usize = 31;

/// Binomial weights of `side` taps, differenced `order` times.
pub(super) fn derivative(side: usize, order: u32) -> Vec<f64> {
    (0..side as u32 - 1).fold(vec![1.0], |weights, step| {
        let sign = if step < order { -1.0 } else { 1.0 };
        let (here, before) = (weights.iter().chain(&[0.0]), [0.0].iter().chain(&weights));
        here.zip(before).map(|(here, before)| before + sign * here).collect()
    })
}

fn three() -> u32 {
    3
}

/// A smoothed derivative of any picture but a mosaic, unscaled. It is positive where samples rise rightwards or down.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Sobel {
    /// The order across: less than the size, or up to 2 for a size of 1. By default 0.
    #[serde(default)]
    pub dx: u32,
    /// The order down, likewise.
    #[serde(default)]
    pub dy: u32,
    /// The window's side: odd, and at most 31. By default 3. With 1 there are three taps and no smoothing.
    #[serde(default = "three")]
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

impl Sobel {
    /// The derivative of orders `[dx, dy]`, over `size` by `size` pixels.
    pub fn new([dx, dy]: [u32; 2], size: u32, border: Border) -> Self {
        Self { dx, dy, size, border, format: None }
    }
}

impl Operation for Sobel {
    fn name(&self) -> &'static str {
        "sobel"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let [side, _] = window([self.size; 2], MAX_SIDE)?;
        if (self.dx, self.dy) == (0, 0) {
            return Err(StageError::new("`dx` and `dy` are both 0", "set one of them to 1 or more").at("dx"));
        }
        let weights = |key, order: u32| {
            let side = if order > 0 { side.max(3) } else { side };
            let help = format!("give 0 to {}, or a larger `size`", side - 1);
            let error =
                || StageError::new(format!("a size of {} has no derivative of order {order}", self.size), help).at(key);
            if (order as usize) < side { Ok(derivative(side, order)) } else { Err(error()) }
        };
        let kernel = Kernel::Separable { across: weights("dx", self.dx)?, down: weights("dy", self.dy)? };
        kernel.differentiate(lowering, &inputs[0], self.border, self.format)
    }
}

/// A first derivative over 3x3 pixels, unscaled, which depends less on an edge's direction than `sobel`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Scharr {
    /// The order across: 1 for one of `dx` and `dy`, and 0 for the other. By default 0.
    #[serde(default)]
    pub dx: u32,
    /// The order down, likewise.
    #[serde(default)]
    pub dy: u32,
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

impl Scharr {
    /// The derivative of orders `[1, 0]` or `[0, 1]`.
    pub fn new([dx, dy]: [u32; 2], border: Border) -> Self {
        Self { dx, dy, border, format: None }
    }
}

impl Operation for Scharr {
    fn name(&self) -> &'static str {
        "scharr"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (slope, smooth) = (derivative(3, 1), vec![3.0, 10.0, 3.0]);
        let kernel = match (self.dx, self.dy) {
            (1, 0) => Kernel::Separable { across: slope, down: smooth },
            (0, 1) => Kernel::Separable { across: smooth, down: slope },
            (dx, dy) => {
                let message = format!("it has no derivative of orders {dx} and {dy}");
                return Err(StageError::new(message, "set one of `dx` and `dy` to 1, and the other to 0").at("dx"));
            }
        };
        kernel.differentiate(lowering, &inputs[0], self.border, self.format)
    }
}
