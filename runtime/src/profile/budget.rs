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
    /// The plan's pools, tables and networks.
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
    /// If the value rests on an estimate of a network: what it is at either end of that estimate's range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<[Option<f64>; 2]>,
}

impl Verdict {
    /// For the value, and for each end of its range, whether that is within the limit.
    fn outcomes(&self) -> impl Iterator<Item = bool> {
        let values = [self.value].into_iter().chain(self.range.into_iter().flatten());
        values.map(|value| value.is_some_and(|value| value <= self.limit))
    }

    /// Whether the run kept to the limit, and would have over the whole range.
    pub fn is_met(&self) -> bool {
        self.outcomes().all(|is_within| is_within)
    }

    /// Whether the limit lies inside the range, so that only a measurement can tell.
    pub fn is_open(&self) -> bool {
        !self.is_met() && self.outcomes().any(|is_within| is_within)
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
        let known = |value: Option<f64>| value.map_or("unknown".into(), show);
        write!(f, "{name}{sink} is {}", known(self.value))?;
        if let Some([least, most]) = self.range.map(|range| range.map(known)) {
            write!(f, " by an estimate of the network ({least} to {most})")?;
        }
        let side = match () {
            () if self.is_met() => "within",
            () if self.is_open() => "and may be over",
            () => "over",
        };
        write!(f, ", {side} its budget of {}", show(self.limit))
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
                Some(Verdict { measure, sink: Some(name.clone()), limit: limit?, value, range: None })
            };
            verdicts.extend(limits.into_iter().filter_map(verdict));
        }
        let value = Some(profile.memory.planned_bytes as f64);
        verdicts.extend(self.memory_bytes.map(|limit| Verdict {
            measure: Measure::MemoryBytes,
            sink: None,
            limit: limit as f64,
            value,
            range: None,
        }));
        verdicts
    }
}
