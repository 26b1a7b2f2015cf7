use planeflow::primitive::{
    Border, Channel, Filter, Formula, Lowering, Operation, Picture, StageError, Stencil, Value,
};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use super::hysteresis::{STRONG, WEAK, hysteresis};
use crate::ops::{Norm, wrong_format};

/// Finds the thin edges of `gray8`, as OpenCV's `Canny` with its 3x3 Sobel filters, and marks them 255.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Canny {
    /// A gradient above this continues an edge. From 0 to `high`.
    #[schemars(extend("live" = true))]
    pub low: f64,
    /// A gradient above this starts one. None exceeds 2040.
    #[schemars(extend("live" = true))]
    pub high: f64,
    /// How the gradient's two parts are joined. L1 by default.
    #[serde(default)]
    pub norm: Norm,
}

impl Canny {
    /// Edges that start above `high` and go on above `low`.
    pub fn new(low: f64, high: f64) -> Self {
        Self { low, high, norm: Norm::L1 }
    }
}

/// The tangent of 22.5 degrees, times 2^15.
const TANGENT: i32 = 13573;

/// Whether the pixel's magnitude is the greatest along its gradient. Of two equal neighbours, the first wins.
fn is_ridge<'f>(f: &'f Formula, [dx, dy]: [Value<'f>; 2], magnitude: Channel) -> Value<'f> {
    let (own, at) = (f.read(magnitude), |x, y| f.neighbour(magnitude, [x, y], Border::Zero));
    let (across, down) = (dx.abs(), dy.abs());
    // Rounded down. It is never whole unless it is 0, and a pixel with no gradient is no edge.
    let slight = (across * TANGENT) >> 15;
    let is_rising = (dx ^ dy).lt(0);
    let diagonal = is_rising.select(at(1, -1).max(at(-1, 1)), at(-1, -1).max(at(1, 1)));
    let steep = down.gt(slight + across + across).select(at(0, -1).max(at(0, 1) - 1), diagonal);
    own.gt(down.le(slight).select(at(-1, 0).max(at(1, 0) - 1), steep))
}

impl Operation for Canny {
    fn name(&self) -> &'static str {
        "canny"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let input @ Picture { spec, channels, .. } = &inputs[0];
        if spec.format != Format::Gray8 {
            return Err(wrong_format(input, "gray8", Format::Gray8));
        } else if !(0.0..=self.high).contains(&self.low) {
            let message = format!("`low` is {} and `high` is {}", self.low, self.high);
            let key = if self.high.is_nan() { "high" } else { "low" };
            return Err(StageError::new(message, "keep `low` from 0 to `high`").at(key));
        }
        let sobel = vec![Filter::separable(&[-1, 0, 1], &[1, 2, 1]), Filter::separable(&[1, 2, 1], &[-1, 0, 1])];
        let gradient = lowering.stencil(channels, Stencil::new([3, 3], sobel, 0, Border::Replicate)?, Element::I16)?;
        let is_squared = self.norm == Norm::L2;
        // Squares need 21 bits, which single precision holds exactly.
        let magnitude = lowering.formula(if is_squared { Element::F32 } else { Element::I16 }, |f| {
            let [dx, dy] = parts(f, &gradient);
            vec![if is_squared { (dx * dx + dy * dy).float() } else { dx.abs() + dy.abs() }]
        })?[0];
        let [low, high, most] =
            [self.low, self.high, f64::MAX].map(|level| level.min(2040.0).powi(1 + i32::from(is_squared)) as i32);
        let marks = lowering.formula(Element::U8, |f| {
            let is_above = |level| f.read(magnitude).gt(f.parameter(level, 0..=most));
            let mark = is_above(high).select(i32::from(STRONG), is_above(low) * i32::from(WEAK));
            vec![is_ridge(f, parts(f, &gradient), magnitude).select(mark, 0)]
        })?;
        lowering.routine(hysteresis(spec.size), &[&Picture::new(spec.clone(), marks)], spec.clone())
    }
}

fn parts<'f>(f: &'f Formula, gradient: &[Channel]) -> [Value<'f>; 2] {
    [0, 1].map(|axis| f.read(gradient[axis]).clamp(-1020, 1020))
}
