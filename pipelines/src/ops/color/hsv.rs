use planeflow::primitive::{Lowering, Operation, Picture, StageError, Value};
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

/// In bytes as far as can be, of which a vector holds the most.
fn from_rgb([red, green, blue]: [Value; 3]) -> Vec<Value> {
    let (lesser, greater) = (red.min(green), red.max(green));
    let (least, middle, value) = (lesser.min(blue), lesser.max(greater.min(blue)), greater.max(blue));
    let spread = (value - least).max(0);
    // In each sector the middle colour either rises from the least or falls from the greatest.
    let rises = value.eq(red).select(blue, value.eq(green).select(red, green)).eq(least);
    let moved = rises.select((middle - least).max(0), (value - middle).max(0));
    let start = |[of_red, of_green, of_blue]: [i32; 3]| {
        value.eq(red).select(of_red * SECTOR, value.eq(green).select(of_green * SECTOR, of_blue * SECTOR))
    };
    let within = ((moved * SECTOR + (spread >> 1)) / spread).min(255);
    let hue = (rises.select(start([0, 2, 4]), start([5, 1, 3])) + within).min(255);
    vec![hue.eq(6 * SECTOR).select(0, hue), (spread * 255 + (value >> 1)) / value, value]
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
            if self.inverse { to_rgb(samples) } else { from_rgb(samples) }
        })?;
        Ok(Picture::new(spec.with_format(Format::Rgb8), results))
    }
}
