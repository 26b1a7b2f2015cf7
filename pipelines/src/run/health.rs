//! Says what is going wrong with a run's sources and sinks, and not too often.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use planeflow::plan::Place;
use planeflow::{BadStamps, Counts, DropCause, Plan};

/// A few misses at the start are only cameras that began at different times.
const MISSES_BEFORE_WARNING: u64 = 10;
/// In a long run, tenfold is too long to wait for word of new trouble.
const REMINDER: Duration = Duration::from_secs(60);

pub(crate) struct Health {
    sources: Vec<String>,
    sinks: Vec<String>,
    /// For each source, whether it is a file that keeps to its `fps` only as far as it is let.
    is_paced_file: Vec<bool>,
    /// For each place and kind of trouble, the count and the time at which it was last spoken of.
    said: HashMap<(Place, &'static str), (u64, Instant)>,
    found: Vec<String>,
}

impl Health {
    pub(crate) fn new(plan: &Plan, is_paced_file: Vec<bool>) -> Self {
        let [sources, sinks] =
            [plan.sources(), plan.sinks()].map(|ports| ports.iter().map(|port| port.name.clone()).collect());
        Self { sources, sinks, is_paced_file, said: HashMap::new(), found: Vec::new() }
    }

    /// Speaks at the first, and then whenever there are ten times as many, or more after a while.
    fn warn(&mut self, place: Place, kind: &'static str, count: u64, message: impl FnOnce() -> String) {
        let is_due = |&(last, time): &(u64, Instant)| {
            count >= last.saturating_mul(10) || count > last && time.elapsed() > REMINDER
        };
        if count > 0 && self.said.get(&(place, kind)).is_none_or(is_due) {
            self.said.insert((place, kind), (count, Instant::now()));
            self.found.push(message());
        }
    }

    /// `is_over` if no more frames will come.
    pub(super) fn check(&mut self, counts: &Counts, is_over: bool) {
        self.check_queues(counts);
        self.findings(counts, is_over).iter().for_each(|finding| log::warn!("{finding}"));
    }

    fn check_queues(&mut self, counts: &Counts) {
        let overflowed = |place| {
            let causes = [DropCause::Replaced, DropCause::QueueFull, DropCause::BranchBusy];
            causes.into_iter().map(|cause| counts.dropped_for(place, cause)).sum::<u64>()
        };
        for index in 0..self.sources.len() {
            let count = overflowed(Place::Source(index));
            let name = self.sources[index].clone();
            self.warn(Place::Source(index), "full", count, || {
                format!(
                    "source {name:?} has dropped {count} frame(s), as the stages or the sink after it are too slow; \
                     `--profile` shows which, and `queue_depth` rides out short stalls"
                )
            });
        }
        for index in 0..self.sinks.len() {
            let count = overflowed(Place::Sink(index));
            let name = self.sinks[index].clone();
            self.warn(Place::Sink(index), "full", count, || {
                format!(
                    "sink {name:?} has dropped {count} frame(s), as it or its own stages are slower than the source; \
                     with `queue = \"block\"` it holds the other sinks back instead"
                )
            });
        }
    }

    fn check_stamps(&mut self, index: usize, name: &str, stamps: BadStamps) {
        let BadStamps { zero, backward, off_clock, offset, .. } = stamps;
        let off = format!("{:.1} s off the monotonic clock", offset.as_secs_f64());
        let off_clock = if self.is_paced_file.get(index) == Some(&true) { 0 } else { off_clock };
        for (kind, count, fault) in
            [("zero", zero, "zero"), ("backward", backward, "before the one before"), ("off", off_clock, &off)]
        {
            self.warn(Place::Source(index), kind, count, || {
                format!("source {name:?} gave {count} timestamp(s) that are {fault}; latency counts from their arrival")
            });
        }
    }

    /// What is new enough to be said, of the sources themselves.
    pub(crate) fn findings(&mut self, counts: &Counts, is_over: bool) -> Vec<String> {
        for (index, source) in counts.sources.iter().enumerate() {
            let place = Place::Source(index);
            let name = self.sources[index].clone();
            let lost = counts.dropped_for(place, DropCause::Lost);
            self.warn(place, "lost", lost, || {
                format!("source {name:?} has lost {lost} frame(s), by its sequence numbers")
            });
            self.check_stamps(index, &name, source.bad_stamps);
            let misses = counts.dropped_for(place, DropCause::Unmatched);
            let Some(nearest) = source.nearest_miss.filter(|_| is_over || misses >= MISSES_BEFORE_WARNING) else {
                continue;
            };
            self.warn(place, "unmatched", misses, || match source.started {
                0 => format!(
                    "no frame of source {name:?} has found a partner: the nearest was {:.1} ms away; trigger the cameras \
                     together, raise `sync_tolerance_ms`, or set `pair_by = \"order\"`",
                    nearest.as_secs_f64() * 1e3
                ),
                _ => format!("source {name:?} has dropped {misses} frame(s) that found no partner of their time"),
            });
        }
        std::mem::take(&mut self.found)
    }
}
