//! Stages that measure a whole picture or remember earlier ones, and those that act on what was found.

mod adaptive_threshold;
mod canny;
mod clahe;
mod counting;
mod equalize;
mod exposure;
mod feedback;
mod histogram;
mod hysteresis;
mod luma;
mod meter;
mod moments;
mod otsu;
mod previous;
mod samples;
mod statistics;
mod temporal_denoise;
mod threshold;
mod white_balance;

pub use adaptive_threshold::{AdaptiveThreshold, LocalMean};
pub use canny::Canny;
pub use clahe::Clahe;
pub use equalize::Equalize;
pub use exposure::Exposure;
pub use histogram::Histogram;
pub(crate) use meter::Meter;
pub use otsu::Otsu;
pub use previous::Previous;
pub use statistics::Statistics;
pub use temporal_denoise::TemporalDenoise;
pub use threshold::Threshold;
pub use white_balance::WhiteBalance;

use super::catalog::{Entry, plain};

pub(super) const CATALOG: &[Entry] = &[
    plain::<Threshold>("threshold"),
    plain::<Otsu>("otsu"),
    plain::<AdaptiveThreshold>("adaptive-threshold"),
    plain::<Canny>("canny"),
    plain::<Histogram>("histogram"),
    plain::<Statistics>("statistics"),
    plain::<Equalize>("equalize"),
    plain::<Clahe>("clahe"),
    plain::<WhiteBalance>("white-balance"),
    plain::<Exposure>("exposure"),
    plain::<Previous>("previous"),
    plain::<TemporalDenoise>("temporal-denoise"),
];
