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
mod matching;
mod orb;
mod scores;
mod search;
mod stabilize;
mod track;

pub(super) use corners::brightness;
pub use corners::{CornerMethod, Corners};
pub(super) use fit::solve;
pub use homography::Homography;
pub(super) use lens::Lens;
pub use matching::Match;
pub use orb::Orb;
pub use stabilize::Stabilize;
pub use track::Track;

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[
    plain::<Corners>("corners"),
    plain::<Track>("track"),
    plain::<Orb>("orb"),
    plain::<Match>("match"),
    plain::<Homography>("homography"),
    plain::<Stabilize>("stabilize"),
];
