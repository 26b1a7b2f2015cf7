//! Any number of times, summed up in bounded memory.

use std::collections::VecDeque;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// The latest times that are kept one by one.
const SAMPLES: usize = 256;
/// The most stretches in a history. When all are full, neighbours join.
const STRETCHES: usize = 128;
/// Percentiles stop at an hour.
const LONGEST_NS: u64 = 3_600_000_000_000;

/// Consecutive times, summed up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Stretch {
    pub count: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    pub total_ns: u64,
}

impl Stretch {
    fn join(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            min_ns: self.min_ns.min(other.min_ns),
            max_ns: self.max_ns.max(other.max_ns),
            total_ns: self.total_ns.saturating_add(other.total_ns),
        }
    }

    /// The mean of its times.
    pub fn mean_ns(&self) -> f64 {
        self.total_ns as f64 / self.count.max(1) as f64
    }
}

/// Times in nanoseconds. The percentiles are of all of them, at most 1% high; the rest is exact. All are zero when
/// there are none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Statistics {
    pub count: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    pub total_ns: u64,
    pub mean_ns: f64,
    pub p50_ns: u64,
    pub p99_ns: u64,
    pub p999_ns: u64,
    /// The latest 256, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples_ns: Vec<u64>,
    /// All of them in order, as up to 128 stretches. All but the last are equally long.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Stretch>,
}

impl Statistics {
    /// With only the sums and the percentiles.
    pub(crate) fn brief(self) -> Self {
        Self { samples_ns: Vec::new(), history: Vec::new(), ..self }
    }

    /// With a history of at most `most` stretches, and no samples.
    pub(crate) fn condensed(self, most: usize) -> Self {
        let joined = |stretches: &[Stretch]| stretches.iter().copied().reduce(Stretch::join);
        let history = self.history.chunks(self.history.len().div_ceil(most).max(1)).filter_map(joined).collect();
        Self { history, ..self.brief() }
    }
}

/// Takes all its memory when it is made.
pub(crate) struct Series {
    histogram: Histogram<u32>,
    samples: VecDeque<u64>,
    history: Vec<Stretch>,
    stretch_length: u64,
}

impl Default for Series {
    fn default() -> Self {
        Self {
            histogram: Histogram::new_with_max(LONGEST_NS, 2).expect("the bounds are valid"),
            samples: VecDeque::with_capacity(SAMPLES),
            history: Vec::with_capacity(STRETCHES),
            stretch_length: 1,
        }
    }
}

impl Series {
    pub(crate) fn add(&mut self, nanoseconds: u64) {
        self.histogram.saturating_record(nanoseconds);
        if self.samples.len() == SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(nanoseconds);

        let new = Stretch { count: 1, min_ns: nanoseconds, max_ns: nanoseconds, total_ns: nanoseconds };
        if let Some(last) = self.history.last_mut().filter(|last| last.count < self.stretch_length) {
            *last = last.join(new);
            return;
        }
        if self.history.len() == STRETCHES {
            for pair in 0..STRETCHES / 2 {
                self.history[pair] = self.history[2 * pair].join(self.history[2 * pair + 1]);
            }
            self.history.truncate(STRETCHES / 2);
            self.stretch_length *= 2;
        }
        self.history.push(new);
    }

    pub(crate) fn statistics(&self) -> Statistics {
        let Some(all) = self.history.iter().copied().reduce(Stretch::join) else { return Statistics::default() };
        let percentile = |quantile| self.histogram.value_at_quantile(quantile).clamp(all.min_ns, all.max_ns);
        Statistics {
            count: all.count,
            min_ns: all.min_ns,
            max_ns: all.max_ns,
            total_ns: all.total_ns,
            mean_ns: all.mean_ns(),
            p50_ns: percentile(0.5),
            p99_ns: percentile(0.99),
            p999_ns: percentile(0.999),
            samples_ns: self.samples.iter().copied().collect(),
            history: self.history.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_times_are_summed_up_in_fixed_memory() {
        let mut series = Series::default();
        let capacity = |series: &Series| (series.samples.capacity(), series.history.capacity());
        let before = capacity(&series);
        (1..=1_000_000).for_each(|time| series.add(time));
        assert_eq!(capacity(&series), before);

        let found = series.statistics();
        assert_eq!([found.count, found.min_ns, found.max_ns], [1_000_000, 1, 1_000_000]);
        assert_eq!((found.total_ns, found.mean_ns), (500_000_500_000, 500_000.5));
        for (found, exact) in [(found.p50_ns, 500_000), (found.p99_ns, 990_000), (found.p999_ns, 999_000)] {
            assert!((exact..exact + exact / 100).contains(&found), "{found} for {exact}");
        }
        assert_eq!(found.samples_ns, (999_745..=1_000_000).collect::<Vec<_>>());
        assert!(found.history.windows(2).all(|pair| pair[0].count == 8192 && pair[0].max_ns + 1 == pair[1].min_ns));
    }
}
