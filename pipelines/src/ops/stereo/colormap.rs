use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use super::wrong_input;
use crate::ops::{draw_flow, picture_of_flow, within};

const COLORS: usize = 256;
/// The pixels of flow that get a full colour by default.
const FULL_SPEED: f64 = 8.0;

/// The colours of a [`Colormap`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Palette {
    /// Blue through green to red, which shows the most detail.
    #[default]
    Turbo,
    /// Purple through green to yellow, evenly brighter.
    Viridis,
    /// Blue through pink to yellow, evenly brighter.
    Plasma,
    /// For the numbers of classes: black for 0, and then ten distinct colours in turn. It takes no `range`.
    Classes,
}

/// Shows one channel, such as disparities or depths, as `rgb8` in false colours. NaN is black. It shows `flow` as white where
/// nothing moves, red to the right, green down and left, and blue up and left.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Colormap {
    /// The values that get the palette's first colour and its last, as do those beyond them. The first may be the greater.
    /// All palettes but "classes" need it. For `flow`, the last is the move in pixels that gets a full colour, 8 by default.
    #[serde(default = "no_range")]
    #[schemars(transform = without_default)]
    pub range: [f64; 2],
    /// Turbo by default.
    #[serde(default)]
    pub palette: Palette,
}

fn no_range() -> [f64; 2] {
    [f64::NAN; 2]
}

fn without_default(schema: &mut schemars::Schema) {
    schema.remove("default");
}

impl Colormap {
    /// Spreads the default palette over `range`.
    pub fn new(range: [f64; 2]) -> Self {
        Self { range, palette: Palette::default() }
    }
}

fn packed(color: &colorous::Color) -> i32 {
    i32::from_le_bytes([color.r, color.g, color.b, 0])
}

fn by_class(input: &Picture, lowering: &mut Lowering) -> Result<Picture, StageError> {
    if !matches!(input.spec.format, Format::Gray8 | Format::Gray16) {
        return Err(wrong_input(input, "the numbers of classes", "put a `segments` stage before it"));
    }
    let colors: Vec<i32> = colorous::CATEGORY10.iter().map(packed).collect();
    let count = colors.len() as i32;
    let channels = lowering.formula(Element::U8, |f| {
        let class = f.read(input.channels[0]);
        let turn = class + (count - 1);
        let color = f.lookup(&colors, (turn - turn / count * count).clamp(0, count - 1));
        let color = class.gt(0).select(color, 0);
        [0, 8, 16].map(|shift| (color >> shift) & 255).into()
    })?;
    Ok(Picture::new(input.spec.with_format(Format::Rgb8), channels))
}

impl Operation for Colormap {
    fn name(&self) -> &'static str {
        "colormap"
    }

    fn takes_content(&self, _input: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let input @ Picture { spec, channels, .. } = &inputs[0];
        let ([first, last], top) = (self.range, COLORS as i32 - 1);
        let scale = (f64::from(top) / (last - first)) as f32;
        if let Some(picture) = picture_of_flow(spec) {
            let full = within("range", if last.is_nan() { FULL_SPEED } else { last }, 0.001..=1e6)?;
            return draw_flow(input, picture, full as f32, lowering);
        } else if spec.content().is_some() {
            let message = format!("it takes a picture or flow, but its input is {spec}");
            return Err(
                StageError::new(message, "put `segments` or `dense` before it, or draw a list with `overlay`").at("op")
            );
        } else if !spec.format.is_gray() {
            return Err(wrong_input(input, "one channel", "take one with `split`, or `convert` it to grey"));
        } else if self.palette != Palette::Classes && self.range.iter().all(|end| end.is_nan()) {
            let help = "give the values for its first and last colour, or use `palette = \"classes\"`";
            return Err(StageError::new("it has no `range`", help).at("range"));
        } else if self.palette != Palette::Classes && (!scale.is_normal() || !(first as f32).is_finite()) {
            let message = format!("`range` is {:?}", self.range);
            return Err(StageError::new(message, "give two finite numbers that differ").at("range"));
        }
        let gradient = match self.palette {
            Palette::Turbo => colorous::TURBO,
            Palette::Viridis => colorous::VIRIDIS,
            Palette::Plasma => colorous::PLASMA,
            Palette::Classes => return by_class(input, lowering),
        };
        let color = |index| gradient.eval_continuous(index as f64 / f64::from(top));
        let colors: Vec<i32> = (0..COLORS).map(color).map(|color| packed(&color)).collect();
        let channels = lowering.formula(Element::U8, |f| {
            let value = f.read(channels[0]).float();
            let color = f.lookup(&colors, ((value - first as f32) * scale).round(0, top));
            let color = value.eq(value).select(color, 0);
            [0, 8, 16].map(|shift| (color >> shift) & 255).into()
        })?;
        Ok(Picture::new(spec.with_format(Format::Rgb8), channels))
    }
}
