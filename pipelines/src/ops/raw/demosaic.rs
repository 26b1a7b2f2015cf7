use planeflow::primitive::{Lowering, Operation, Picture, StageError, Stencil};
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::mosaic_of;

/// How the missing colours are found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum DemosaicMethod {
    /// The mean of the nearest photosites of each colour.
    #[default]
    Bilinear,
    /// Malvar, He and Cutler's 5x5 filters, which correct that mean by the pixel's own colour, for sharper edges.
    Malvar,
}

/// Turns a Bayer mosaic into `rgb8` if it has 8 bits, else `rgb16`. Values keep their scale: put `levels` first.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Demosaic {
    /// Bilinear by default. "malvar" is Malvar, He and Cutler's, which is sharper and has fewer false colours.
    pub method: DemosaicMethod,
}

impl Operation for Demosaic {
    fn name(&self) -> &'static str {
        "demosaic"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Picture { spec, channels, .. } = &inputs[0];
        let mosaic = mosaic_of(spec)?;
        if !mosaic.bits().is_multiple_of(8) {
            lowering
                .warn(format!("{}-bit values will look dark in rgb16; put a `levels` stage before it", mosaic.bits()));
        }
        let stencil = match self.method {
            DemosaicMethod::Bilinear => Stencil::bilinear_demosaic(mosaic.order()),
            DemosaicMethod::Malvar => Stencil::malvar_demosaic(mosaic.order()),
        };
        let format = if mosaic.bits() == 8 { Format::Rgb8 } else { Format::Rgb16 };
        let colors = lowering.stencil(channels, stencil, format.element())?;
        Ok(Picture::new(spec.with_format(format), colors))
    }
}
