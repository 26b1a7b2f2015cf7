use planeflow::primitive::{Lowering, Operation, Picture, Sampler, StageError};
use planeflow::surface::BayerOrder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::moves::{checked, chroma_cell, reordered, sides};
use super::sampling::{Sampling, WarpBorder, WarpMethod};
use super::transform::Transform;
use super::{Flip, FlipDirection};
use crate::keys;
use crate::ops::by_plane_size;

/// Turns a picture about its centre. Multiples of 90 degrees are exact, keep the camera model, and take mosaics too;
/// 90 and 270 exchange width and height, and refuse 4:2:2. Any other angle is a `warp-affine`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Rotate {
    /// Positive is anticlockwise on the screen, as in OpenCV's `getRotationMatrix2D` and in Pillow.
    pub degrees: f64,
    /// At other angles than multiples of 90: grow the picture to hold its corners. By default it keeps its size.
    #[serde(default)]
    pub expand: bool,
    /// At other angles than multiples of 90. Linear by default.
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

impl Rotate {
    /// Turns anticlockwise by `degrees`.
    pub fn new(degrees: f64) -> Self {
        Self { degrees, expand: false, method: WarpMethod::Linear, border: WarpBorder::Constant, fill: Vec::new() }
    }

    fn sampling(&self) -> Sampling<'_> {
        Sampling { method: self.method, border: self.border, fill: &self.fill }
    }

    fn warp(&self, input: &Picture, degrees: f64, lowering: &mut Lowering) -> Result<Picture, StageError> {
        let ((sin, cos), from) = (libm::sincos(degrees.to_radians()), sides(input.spec.size));
        let spanned = |axis: usize| f64::from(from[axis]) * cos.abs() + f64::from(from[1 - axis]) * sin.abs();
        let to = if self.expand { [0, 1].map(|axis| spanned(axis).ceil() as u32) } else { from };
        let size = checked(to.into()).map_err(|error| error.at("expand"))?;
        let [[from_x, from_y], [x, y]] = [from, to].map(|sides| sides.map(|side| f64::from(side - 1) / 2.0));
        let rows = [[cos, -sin, from_x - cos * x + sin * y], [sin, cos, from_y - sin * x - cos * y]];
        Transform::affine(rows).apply(input, size, self.sampling(), lowering)
    }
}

fn quarter_turn(input: &Picture, is_clockwise: bool, lowering: &mut Lowering) -> Result<Picture, StageError> {
    let (format, [across, down]) = (input.spec.format, chroma_cell(input.spec.format));
    if across != down {
        let message = format!("a quarter turn of {format} would share chroma between rows, as no format does");
        let help = "put a `convert` stage with `format = \"nv12\"` or `\"rgb8\"` before it";
        return Err(StageError::new(message, help).at("degrees"));
    }
    // A turn is a flip, after which rows become columns.
    let flipped =
        if is_clockwise { FlipDirection::Vertical } else { FlipDirection::Horizontal }.applied_to(&input.spec)?;
    let transposed = |order| match order {
        BayerOrder::Grbg => BayerOrder::Gbrg,
        BayerOrder::Gbrg => BayerOrder::Grbg,
        _ => order,
    };
    let spec = flipped.transposed().with_format(reordered(flipped.format, transposed));
    let channels = by_plane_size(input, |channels, _, component| {
        let [right, bottom] = sides(component.size(input.spec.size)).map(|side| f64::from(side - 1));
        let rows = match is_clockwise {
            true => [[0.0, 1.0, 0.0], [-1.0, 0.0, bottom]],
            false => [[0.0, -1.0, right], [1.0, 0.0, 0.0]],
        };
        lowering.warp(channels, component.size(spec.size), Sampler::affine(rows).nearest())
    })?;
    Ok(Picture::new(spec, channels))
}

impl Operation for Rotate {
    fn name(&self) -> &'static str {
        "rotate"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let input = &inputs[0];
        if !self.degrees.is_finite() {
            return Err(StageError::new("`degrees` is not finite", "give an angle, such as 90 or -2.5").at("degrees"));
        }
        self.sampling().fill(&input.spec)?;
        match self.degrees.rem_euclid(360.0) {
            0.0 | 360.0 => {
                let format = reordered(input.spec.format, |order| order);
                Ok(Picture::new(input.spec.with_format(format), input.channels.clone()))
            }
            90.0 => quarter_turn(input, false, lowering),
            180.0 => Flip::new(FlipDirection::Both).lower(inputs, lowering),
            270.0 => quarter_turn(input, true, lowering),
            degrees => self.warp(input, degrees, lowering),
        }
    }
}
