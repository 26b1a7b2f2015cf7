//! Measured times, as a plan looks them up and as they are stored.

mod cache;
mod choices;
mod device;
mod file;
mod key;

use std::fmt;
use std::sync::Arc;

pub(crate) use cache::Winner;
pub use cache::{CacheError, Entry, Mismatch, TimingCache};
pub(crate) use choices::Choices;
pub use device::Device;
pub use key::Key;
use serde::{Deserialize, Serialize};

use crate::CpuOptions;

/// What a whole plan is tuned for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Goal {
    /// The most frames a second, with all of them in flight that may be.
    #[default]
    Throughput,
    /// The least time from push to result, for a frame that is alone.
    Latency,
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Latency { "latency" } else { "throughput" })
    }
}

/// The measurements that a plan may use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuning {
    /// The measurements. Whether they are this device's is for the caller to check.
    pub cache: Arc<TimingCache>,
    /// What the session will run with. Measurements with other settings do not apply.
    pub cpu: CpuOptions,
    /// By default whichever the graph was tuned for, and throughput if both.
    pub goal: Option<Goal>,
}

impl Tuning {
    /// For either goal.
    pub fn new(cache: TimingCache, cpu: &CpuOptions) -> Self {
        Self { cache: cache.into(), cpu: cpu.clone(), goal: None }
    }
}
