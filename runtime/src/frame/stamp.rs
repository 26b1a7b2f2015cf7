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
    /// ROS's name for the camera's coordinates, if the source has one.
    pub frame_id: Option<&'static str>,
}

/// What a launch is told of its frame, beside the surfaces.
#[derive(Clone, Copy, Debug, Default)]
pub struct Occasion {
    pub(crate) stamp: Stamp,
    /// A bit for each input that has no frame, and so has a stand-in.
    pub(crate) absent: u8,
}

impl Occasion {
    pub(crate) fn new(stamp: Stamp, are_absent: impl DoubleEndedIterator<Item = bool>) -> Self {
        Self { stamp, absent: are_absent.rfold(0, |bits, is_absent| bits << 1 | u8::from(is_absent)) }
    }
}

impl Stamp {
    /// Frame number `sequence`, taken at `timestamp`.
    pub fn new(sequence: u64, timestamp: Duration) -> Self {
        Self { sequence, timestamp, sensor: SensorSettings::default(), frame_id: None }
    }
}
