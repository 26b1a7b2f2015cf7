//! Corners, and following them from frame to frame.

mod corners;
mod fit;
mod flow;
mod follow;
mod gather;
mod grid;
mod homography;
mod lens;
mod levels;
mod scores;
mod search;
mod stabilize;
mod track;

pub use corners::{CornerMethod, Corners};
pub use homography::Homography;
pub use stabilize::Stabilize;
pub use track::Track;

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[
    plain::<Corners>("corners"),
    plain::<Track>("track"),
    plain::<Homography>("homography"),
    plain::<Stabilize>("stabilize"),
];
