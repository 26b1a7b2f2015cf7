//! Corners, and following them from frame to frame.

mod corners;
mod flow;
mod follow;
mod gather;
mod grid;
mod lens;
mod levels;
mod scores;
mod search;
mod track;

pub use corners::{CornerMethod, Corners};
pub use track::Track;

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[plain::<Corners>("corners"), plain::<Track>("track")];
