//! Stages that measure a whole picture or remember earlier ones, and those that act on what was found.

mod threshold;

pub use threshold::Threshold;

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[plain::<Threshold>("threshold")];
