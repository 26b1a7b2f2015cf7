use planeflow::primitive::{Border, Filter, Lowering, Operation, Picture, StageError, Stencil};
use planeflow::surface::{BayerOrder, Format};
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

/// The weights of one of a pixel's colours, by how far a photosite is across and down. Signs make no difference.
type Quadrant = [[i16; 3]; 3];

/// A method's weights for each way in which the photosites of a colour can lie around a pixel.
struct Kernels {
    radius: usize,
    shift: u32,
    /// Green, at red or blue.
    cross: Quadrant,
    /// Red or blue, at a green that has it to the left and right.
    row: Quadrant,
    /// Red at blue, and blue at red.
    corners: Quadrant,
}

const BILINEAR: Kernels = Kernels {
    radius: 1,
    shift: 2,
    cross: [[0, 1, 0], [1, 0, 0], [0; 3]],
    row: [[0, 2, 0], [0; 3], [0; 3]],
    corners: [[0; 3], [0, 1, 0], [0; 3]],
};

const MALVAR: Kernels = Kernels {
    radius: 2,
    shift: 4,
    cross: [[8, 4, -2], [4, 0, 0], [-2, 0, 0]],
    row: [[10, 8, -2], [0, -2, 0], [1, 0, 0]],
    corners: [[12, 0, -3], [0, 4, 0], [-3, 0, 0]],
};

impl Kernels {
    fn weights(&self, order: BayerOrder, color: usize, [x, y]: [u32; 2]) -> Vec<i16> {
        let has_color = |dx, dy| order.color_at(x + dx, y + dy) == color;
        let weight = |dx: usize, dy: usize| match [has_color(0, 0), has_color(1, 0), has_color(0, 1)] {
            [true, ..] => i16::from(dx + dy == 0) << self.shift,
            [_, true, true] => self.cross[dy][dx],
            [_, true, false] => self.row[dy][dx],
            [_, false, true] => self.row[dx][dy],
            [_, false, false] => self.corners[dy][dx],
        };
        let distances = || (0..=2 * self.radius).map(|tap| tap.abs_diff(self.radius));
        distances().flat_map(|dy| distances().map(move |dx| weight(dx, dy))).collect()
    }

    fn stencil(&self, order: BayerOrder) -> Result<Stencil, StageError> {
        let filter =
            |color| Filter::by_phase([[0, 0], [1, 0], [0, 1], [1, 1]].map(|at| self.weights(order, color, at)));
        Stencil::new([2 * self.radius + 1; 2], (0..3).map(filter).collect(), self.shift, Border::Mirror)
    }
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
        let kernels = match self.method {
            DemosaicMethod::Bilinear => BILINEAR,
            DemosaicMethod::Malvar => MALVAR,
        };
        let format = if mosaic.bits() == 8 { Format::Rgb8 } else { Format::Rgb16 };
        let colors = lowering.stencil(channels, kernels.stencil(mosaic.order())?, format.element())?;
        Ok(Picture::new(spec.with_format(format), colors))
    }
}
