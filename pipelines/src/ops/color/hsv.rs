use planeflow::primitive::{Formula, Lowering, Operation, Picture, StageError, Value};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::ops::wrong_format;

/// Turns 8-bit RGB into hue, saturation and value, which take the places of red, green and blue in an `rgb8` picture.
/// As in OpenCV, hue is in steps of 2 degrees, from 0 to 179, and the others go up to 255. Alpha is dropped.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Hsv {
    /// Turns such a picture back into `rgb8`.
    pub inverse: bool,
}

/// The hues from one primary or secondary colour to the next.
const SECTOR: i32 = 30;
const FRACTION_BITS: u32 = 12;

/// `numerator * scale / denominator`, by a table of reciprocals. A denominator of 0 gives 0.
fn ratio<'f>(pixel: &'f Formula, numerator: Value<'f>, scale: i32, denominator: Value<'f>) -> Value<'f> {
    let reciprocal = |of: i32| ((scale << FRACTION_BITS) + of / 2).checked_div(of).unwrap_or(0);
    let reciprocals: Vec<i32> = (0..256).map(reciprocal).collect();
    (numerator * pixel.lookup(&reciprocals, denominator) + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS
}

fn from_rgb<'f>(pixel: &'f Formula, [red, green, blue]: [Value<'f>; 3]) -> Vec<Value<'f>> {
    let value = red.max(green).max(blue);
    let spread = (value - red.min(green).min(blue)).max(0);
    let not_red = value.eq(green).select(spread * 2 + (blue - red), spread * 4 + (red - green));
    let hue = ratio(pixel, value.eq(red).select(green - blue, not_red), SECTOR, spread).clamp(-32768, 32767);
    vec![hue.lt(0).select(hue + 6 * SECTOR, hue), ratio(pixel, spread, 255, value), value]
}

fn to_rgb([hue, saturation, value]: [Value; 3]) -> Vec<Value> {
    let hue = hue.lt(6 * SECTOR).select(hue, (hue - 6 * SECTOR).max(0));
    let from = |sectors: i32| (hue - sectors * SECTOR).abs();
    let distances = [2 * SECTOR - from(3), from(2) - SECTOR, from(4) - SECTOR];
    // A colour falls by `value * saturation / 255` over a sector. 1097 is 2^23 / (255 * 30), and keeps all in 16 bits.
    let fall = |distance| ((((value * saturation) * (Value::clamp(distance, 0, SECTOR) * 1097)) >> 16) + 64) >> 7;
    distances.map(|distance| value - fall(distance)).into()
}

impl Operation for Hsv {
    fn name(&self) -> &'static str {
        "hsv"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        if self.inverse && spec.format != Format::Rgb8 {
            return Err(wrong_format(&inputs[0], "hue, saturation and value as rgb8", Format::Rgb8));
        } else if !spec.format.is_rgb() || spec.format.element() != Element::U8 {
            return Err(wrong_format(&inputs[0], "8-bit RGB", Format::Rgb8));
        }
        let results = lowering.formula(Element::U8, |pixel| {
            let samples = [0, 1, 2].map(|index| pixel.read(channels[index]));
            if self.inverse { to_rgb(samples) } else { from_rgb(pixel, samples) }
        })?;
        Ok(Picture::new(spec.with_format(Format::Rgb8), results))
    }
}
