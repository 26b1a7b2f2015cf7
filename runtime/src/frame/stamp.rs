//! What a source says of each frame.

use std::time::Duration;

/// What a sensor was set to when it took a frame, as far as its source knows. The units are the driver's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct SensorSettings {
    pub exposure: Option<i64>,
    pub gain: Option<i64>,
}

/// When a frame was taken. It reaches the sinks unchanged, from the first source that feeds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stamp {
    /// The source's count.
    pub sequence: u64,
    /// The time on the source's clock.
    pub timestamp: Duration,
    /// How it was taken.
    pub sensor: SensorSettings,
}

impl Stamp {
    /// Frame number `sequence`, taken at `timestamp`.
    pub fn new(sequence: u64, timestamp: Duration) -> Self {
        Self { sequence, timestamp, sensor: SensorSettings::default() }
    }
}
