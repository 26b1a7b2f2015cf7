//! Finding what moves, following it, and counting it.

mod blobs;
pub(super) mod clock;
mod count;
mod crops;
mod filter;
mod motion;
mod outline;
mod tracker;

pub use blobs::Blobs;
pub use count::{Count, Total};
pub(crate) use count::{TOTALS, Tally};
pub(super) use crops::CHOSEN;
pub use crops::{Crops, Fit};
pub use filter::{ClassName, Filter};
pub use motion::Motion;
pub use outline::{Anchor, Outline};
pub use tracker::TrackObjects;
pub(super) use tracker::{ALL, Memory, memory_of};

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[
    plain::<Motion>("motion"),
    plain::<Blobs>("blobs"),
    plain::<Filter>("filter"),
    plain::<TrackObjects>("track-objects"),
    plain::<Count>("count"),
    plain::<Crops>("crops"),
];
