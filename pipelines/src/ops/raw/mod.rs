//! Stages for a sensor's mosaic.

mod demosaic;
mod levels;

pub use demosaic::{Demosaic, DemosaicMethod};
pub use levels::Levels;

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[plain::<Demosaic>("demosaic"), plain::<Levels>("levels")];
