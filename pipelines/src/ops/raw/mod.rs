//! Stages for a sensor's mosaic.

mod defects;
mod demosaic;
mod levels;
mod shading;

pub use defects::Defects;
pub use demosaic::{Demosaic, DemosaicMethod};
pub use levels::Levels;
pub use shading::Shading;

use planeflow::FrameSpec;
use planeflow::primitive::StageError;
use planeflow::surface::{Bayer, Format};

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[
    plain::<Defects>("defects"),
    plain::<Demosaic>("demosaic"),
    plain::<Levels>("levels"),
    plain::<Shading>("shading"),
];

fn mosaic_of(spec: &FrameSpec) -> Result<Bayer, StageError> {
    let Format::Bayer(mosaic) = spec.format else {
        let help = "remove the stage, or give the source a format such as \"bayer-rggb10\"";
        return Err(
            StageError::new(format!("it takes a Bayer mosaic, but its input is {}", spec.format), help).at("op")
        );
    };
    Ok(mosaic)
}
