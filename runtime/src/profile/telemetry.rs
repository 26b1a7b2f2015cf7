//! What a board's sensors read during a run, as it is stored.

use serde::{Deserialize, Serialize};

/// What a sensor measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Quantity {
    /// The whole board's power, in watts.
    Power,
    /// One rail's power, in watts. A rail may feed others, so they do not all add up.
    Rail,
    /// In percent.
    Load,
    /// In MHz.
    Clock,
    /// In degrees Celsius.
    Temperature,
    /// In use, in MiB.
    Memory,
    /// 1 while something holds the clocks down, and else 0.
    Throttle,
}

/// Consecutive readings of a sensor, summed up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Readings {
    /// Their mean time, from the start of the run or of the log.
    pub seconds: f64,
    pub count: u64,
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

impl Readings {
    /// Of one reading.
    #[doc(hidden)]
    pub fn new(seconds: f64, value: f64) -> Self {
        Self { seconds, count: 1, min: value, mean: value, max: value }
    }

    /// Of both.
    #[doc(hidden)]
    pub fn join(self, other: Self) -> Self {
        let count = self.count.saturating_add(other.count);
        let between = |ours: f64, theirs: f64| ours + (theirs - ours) * other.count as f64 / count.max(1) as f64;
        Self {
            seconds: between(self.seconds, other.seconds),
            count,
            min: self.min.min(other.min),
            mean: between(self.mean, other.mean),
            max: self.max.max(other.max),
        }
    }
}

/// One sensor over time. A time at which it could not be read is left out, and is never a zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sensor {
    /// What it measures.
    pub quantity: Quantity,
    /// Of what, such as "GPU".
    pub name: String,
    /// In order of time.
    pub history: Vec<Readings>,
}

impl Sensor {
    /// From its fields.
    #[doc(hidden)]
    pub fn new(quantity: Quantity, name: String, history: Vec<Readings>) -> Self {
        Self { quantity, name, history }
    }

    /// Its whole history as one.
    pub fn overall(&self) -> Option<Readings> {
        self.history.iter().copied().reduce(Readings::join)
    }
}

/// When a run took place, and what the board's sensors read meanwhile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Telemetry {
    /// The local time of the first frame, such as "2026-04-19T01:31:50.250", by which a log is matched to the run.
    pub run_start: Option<String>,
    /// From there to the last frame.
    pub run_ns: u64,
    /// The board that ran it, as it describes itself.
    pub board: Option<String>,
    /// Where the readings came from.
    pub origin: String,
    /// Whether they are known to span the run and no other time.
    pub is_of_run: bool,
    /// What a reader should know of them.
    pub notes: Vec<String>,
    /// Each sign that the clocks were held down, as a sentence.
    pub throttling: Vec<String>,
    /// None, if there was neither a board nor a log.
    pub sensors: Vec<Sensor>,
}

impl Telemetry {
    /// The sensors of one quantity.
    pub fn of(&self, quantity: Quantity) -> impl Iterator<Item = &Sensor> {
        self.sensors.iter().filter(move |sensor| sensor.quantity == quantity)
    }

    /// The sensor of that quantity and name.
    pub fn sensor(&self, quantity: Quantity, name: &str) -> Option<&Sensor> {
        self.of(quantity).find(|sensor| sensor.name == name)
    }

    /// Whether its numbers are small enough to be summed and drawn.
    pub(super) fn is_plausible(&self) -> bool {
        let readings = self.sensors.iter().flat_map(|sensor| &sensor.history);
        readings.flat_map(|at| [at.seconds, at.min, at.mean, at.max]).all(|number| number.abs() < 1e12)
    }
}
