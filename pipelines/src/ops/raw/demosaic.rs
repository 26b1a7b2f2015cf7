use planeflow::primitive::{Border, Filter, Lowering, Operation, Picture, StageError, Stencil};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

/// How the missing colours are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DemosaicMethod {
    /// The mean of the nearest photosites of each colour.
    #[default]
    Bilinear,
}

/// Turns a Bayer mosaic into `rgb8` if it has 8 bits, else `rgb16`. Values keep their scale: put `levels` first.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Demosaic {
    /// Bilinear by default.
    pub method: DemosaicMethod,
}

/// In quarters, over the photosites of one colour.
const RED_OR_BLUE: [i16; 9] = [1, 2, 1, 2, 4, 2, 1, 2, 1];
const GREEN: [i16; 9] = [0, 1, 0, 1, 4, 1, 0, 1, 0];

impl Operation for Demosaic {
    fn name(&self) -> &'static str {
        "demosaic"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        let Format::Bayer(mosaic) = spec.format else {
            let help = "remove the stage, or give the source a format such as \"bayer-rggb10\"";
            return Err(
                StageError::new(format!("it takes a Bayer mosaic, but its input is {}", spec.format), help).at("op")
            );
        };
        if !mosaic.bits().is_multiple_of(8) {
            lowering
                .warn(format!("{}-bit values will look dark in rgb16; put a `levels` stage before it", mosaic.bits()));
        }
        let filter = |(color, kernel): (usize, [i16; 9])| {
            // One step back has the parity of one step on.
            let is_color = |phase: u32, tap: u32| {
                mosaic.order().color_at(phase % 2 + tap % 3 + 1, phase / 2 + tap / 3 + 1) == color
            };
            let weights =
                |phase| (0..).zip(kernel).map(|(tap, weight)| weight * i16::from(is_color(phase, tap))).collect();
            Filter::by_phase([0, 1, 2, 3].map(weights))
        };
        let filters = [RED_OR_BLUE, GREEN, RED_OR_BLUE].into_iter().enumerate().map(filter).collect();
        let format = if mosaic.bits() == 8 { Format::Rgb8 } else { Format::Rgb16 };
        let colors = lowering.stencil(channels, Stencil::new([3, 3], filters, 2, Border::Mirror)?, format.element())?;
        Ok(Picture::new(spec.with_format(format), colors))
    }
}
