//! Limits that a run is held to.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Profile;

/// What a run may not exceed.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Budget {
    /// The sink that the latency and the drops are of. By default each of them.
    pub sink: Option<String>,
    /// From capture to the sink, for 99 frames in 100.
    pub p99_latency: Option<Duration>,
    /// The share of captured frames, from 0 to 1, that are dropped or fail on their way to the sink.
    pub drop_rate: Option<f64>,
    /// The plan's pools and tables.
    pub memory_bytes: Option<usize>,
}

/// What a limit is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Measure {
    P99LatencyMs,
    DropRate,
    MemoryBytes,
}

/// One limit, and how a run did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Verdict {
    pub measure: Measure,
    pub sink: Option<String>,
    pub limit: f64,
    /// `None` if no frame gave one, which does not meet the limit.
    pub value: Option<f64>,
}

impl Verdict {
    /// Whether the run kept to the limit.
    pub fn is_met(&self) -> bool {
        self.value.is_some_and(|value| value <= self.limit)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, show): (_, fn(f64) -> String) = match self.measure {
            Measure::P99LatencyMs => ("p99 latency", |value| format!("{value:.3} ms")),
            Measure::DropRate => ("drop rate", |value| format!("{:.3}%", value * 100.0)),
            Measure::MemoryBytes => ("memory", |value| format!("{value} bytes")),
        };
        let sink = self.sink.as_ref().map(|sink| format!(" of {sink:?}")).unwrap_or_default();
        let (value, side) = (self.value.map_or("unknown".into(), show), if self.is_met() { "within" } else { "over" });
        write!(f, "{name}{sink} is {value}, {side} its budget of {}", show(self.limit))
    }
}

impl Budget {
    /// A verdict for each limit and sink.
    pub fn check(&self, profile: &Profile) -> Vec<Verdict> {
        let names = self
            .sink
            .clone()
            .map_or_else(|| profile.sinks.iter().map(|sink| sink.name.clone()).collect(), |name| vec![name]);
        let mut verdicts = Vec::new();
        for name in names {
            let sink = profile.sinks.iter().find(|sink| sink.name == name);
            // Behind a gate that stayed shut, no frame was late or lost.
            let idle = sink.filter(|sink| sink.skipped > 0 && sink.drop_rate().is_none()).map(|_| 0.0);
            let latency = sink.filter(|sink| sink.delivered > 0).map(|sink| sink.latency.p99_ns as f64 / 1e6).or(idle);
            let limits = [
                (Measure::P99LatencyMs, self.p99_latency.map(|limit| limit.as_secs_f64() * 1e3), latency),
                (Measure::DropRate, self.drop_rate, sink.and_then(|sink| sink.drop_rate()).or(idle)),
            ];
            let verdict = |(measure, limit, value): (_, Option<f64>, _)| {
                Some(Verdict { measure, sink: Some(name.clone()), limit: limit?, value })
            };
            verdicts.extend(limits.into_iter().filter_map(verdict));
        }
        let value = Some(profile.memory.planned_bytes as f64);
        verdicts.extend(self.memory_bytes.map(|limit| Verdict {
            measure: Measure::MemoryBytes,
            sink: None,
            limit: limit as f64,
            value,
        }));
        verdicts
    }
}
