//! Stages that weigh or rank a pixel's neighbours.

mod gaussian;
mod gradient;

pub use gaussian::Gaussian;
pub use gradient::{Gradient, Norm};

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[plain::<Gaussian>("gaussian"), plain::<Gradient>("gradient")];
