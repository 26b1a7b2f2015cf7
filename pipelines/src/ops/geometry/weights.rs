//! The weights of each way to resize.

use std::f64::consts::PI;

use planeflow::primitive::{Axis, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

/// The first input that one output reads, and the weights from there on.
pub(super) type Run = (u32, Vec<f64>);

/// Inputs and their weights as a run. A border rule may have made some of the inputs the same.
pub(super) fn merged(taps: impl Iterator<Item = (u32, f64)> + Clone) -> Run {
    let inputs = taps.clone().map(|(input, _)| input);
    let (first, last) = (inputs.clone().min().unwrap_or(0), inputs.max().unwrap_or(0));
    let mut weights = vec![0.0; (last - first + 1) as usize];
    taps.for_each(|(input, weight)| weights[(input - first) as usize] += weight);
    (first, weights)
}

/// How a resize weighs its inputs. All but `Nearest` put pixel centres at halves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ResizeMethod {
    /// The two nearest pixels on each axis, as OpenCV's `INTER_LINEAR`.
    #[default]
    Linear,
    /// The pixel under each output's top-left corner, as OpenCV's `INTER_NEAREST`.
    Nearest,
    /// The pixel under each output's centre, as PyTorch's `nearest-exact`.
    NearestExact,
    /// The mean of what each output covers, as OpenCV's `INTER_AREA`.
    Area,
    /// The four nearest pixels on each axis, as OpenCV's `INTER_CUBIC`.
    Cubic,
    /// A triangle that widens as the picture shrinks, as Pillow's `BILINEAR`.
    Antialiased,
    /// A cubic that widens likewise, as Pillow's `BICUBIC`.
    AntialiasedCubic,
    /// Three lobes of a windowed sinc that widen likewise, as Pillow's `LANCZOS`.
    AntialiasedLanczos,
}

fn triangle(distance: f64) -> f64 {
    (1.0 - distance).max(0.0)
}

/// Keys's cubic convolution, whose slope at a distance of 1 is `slope`.
fn cubic(distance: f64, slope: f64) -> f64 {
    match distance {
        ..1.0 => ((slope + 2.0) * distance - (slope + 3.0)) * distance * distance + 1.0,
        ..2.0 => slope * (distance - 1.0) * (distance - 2.0) * (distance - 2.0),
        _ => 0.0,
    }
}

fn lanczos(distance: f64) -> f64 {
    let sinc = |x: f64| if x == 0.0 { 1.0 } else { libm::sin(PI * x) / (PI * x) };
    sinc(distance) * sinc(distance / 3.0)
}

impl ResizeMethod {
    /// From `from` pixels to `to`.
    pub(super) fn axis(self, from: u32, to: u32) -> Result<Axis, StageError> {
        Axis::weighted(from, (0..to).map(|output| self.run(from, to, output))).map_err(|error| error.at("size"))
    }

    fn run(self, from: u32, to: u32, output: u32) -> Run {
        let (scale, last) = (f64::from(from) / f64::from(to), from - 1);
        let center = (f64::from(output) + 0.5) * scale - 0.5;
        // Taps outside the picture are left out, and the axis scales the others up.
        let widened = |support: f64, width: f64, kernel: fn(f64) -> f64| {
            let inputs = (center - support * width).ceil() as u32..=((center + support * width) as u32).min(last);
            (*inputs.start(), inputs.map(|input| kernel((f64::from(input) - center).abs() / width)).collect())
        };
        match self {
            Self::Linear => widened(1.0, 1.0, triangle),
            Self::Antialiased => widened(1.0, scale.max(1.0), triangle),
            Self::AntialiasedCubic => widened(2.0, scale.max(1.0), |distance| cubic(distance, -0.5)),
            Self::AntialiasedLanczos => widened(3.0, scale.max(1.0), lanczos),
            Self::Nearest => {
                // OpenCV inverts the opposite ratio, whose rounding decides which side of an edge a corner falls on.
                let scale = (f64::from(to) / f64::from(from)).recip();
                (((f64::from(output) * scale) as u32).min(last), vec![1.0])
            }
            Self::NearestExact => ((2 * output + 1) * from / (2 * to), vec![1.0]),
            Self::Area => {
                // In units of which an input has `to` and an output `from`.
                let (start, end) = (output * from, (output + 1) * from);
                let overlap = |input: u32| f64::from(end.min((input + 1) * to) - start.max(input * to));
                (start / to, (start / to..end.div_ceil(to)).map(overlap).collect())
            }
            Self::Cubic => {
                let inputs = (-1..=2).map(|tap| center.floor() + f64::from(tap));
                merged(inputs.map(|input| ((input as u32).min(last), cubic((input - center).abs(), -0.75))))
            }
        }
    }
}
