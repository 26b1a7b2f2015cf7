//! Load, clocks, temperatures and power, from sysfs or from a tegrastats log.
//!
//! | For | Use |
//! |---|---|
//! | One [`Sample`] | [`Sysfs::sample`], [`Sample::from_tegrastats`] |
//! | A profile's [`Telemetry`](planeflow::profile::Telemetry) | [`Monitor`] during the run, [`read_tegrastats`] after it |

mod log;
mod monitor;
mod recording;
mod sample;
mod sysfs;
mod tegrastats;
mod throttling;

pub use log::{LogError, read_tegrastats};
pub use monitor::Monitor;
pub use sample::Sample;
pub use sysfs::{Sysfs, advice};

/// Of a run's start. It has no zone, as tegrastats' stamps have none.
const LOCAL_TIME: &str = "%Y-%m-%dT%H:%M:%S%.3f";
