//! What a test asks of a simulated run. An assertion that fails panics, as `assert!` does, and names the seed.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use planeflow::profile::SinkProfile;
use planeflow::sim::Outcome;
use planeflow::surface::Surface;
use planeflow::{FrameSpec, Plan, Stamp};

use super::SEED_VARIABLE;
use super::pixels::Kept;
use crate::Goldens;
use crate::error::suggest;
use crate::io::{Composer, Outgoing};
use crate::ops::Total;

/// A share of a sink's frames. Percentiles are up to 1% high.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Percentile {
    P50,
    P99,
    P999,
    Max,
}

/// A simulation that has ended, and has passed the runtime's own checks.
pub struct Run {
    pub(super) plan: Plan,
    pub(super) outcome: Outcome,
    pub(super) frames: Kept,
    pub(super) totals: Vec<Total>,
}

impl Run {
    /// What was simulated.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The counts, the events and the profile.
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// Of the `count` stages, if pixels were computed.
    pub fn totals(&self) -> &[Total] {
        &self.totals
    }

    /// The frames that were [kept](super::Simulation::keeping_frames) of the sink at that place in the profile.
    #[doc(hidden)]
    pub fn kept(&self, sink: usize) -> impl Iterator<Item = &(Surface, FrameSpec, Stamp)> {
        self.frames.get(&sink).into_iter().flat_map(|kept| kept.values())
    }

    /// That so many objects went in `direction` at the line or the zone called `name`.
    #[track_caller]
    pub fn assert_total(&self, name: &str, direction: &str, count: u64) -> &Self {
        match self.totals.iter().find(|total| total.name == name && total.direction == direction) {
            Some(total) if total.count == count => self,
            Some(total) => self.fail(format_args!("{name:?} counted {} {direction}, and not {count}", total.count)),
            None => self
                .fail(format_args!("nothing named {name:?} counted {direction:?}, or `keeping_frames` was not called")),
        }
    }

    #[track_caller]
    fn fail(&self, problem: impl fmt::Display) -> ! {
        let setting = self.outcome.profile.simulation.as_ref().map(|simulated| {
            let mode = simulated.mode.as_ref().map(|mode| format!(" in mode {mode}")).unwrap_or_default();
            format!("on {}{mode}; replay it with seed {1}, or {SEED_VARIABLE}={1}", simulated.board, simulated.seed)
        });
        let drops =
            self.outcome.profile.drops.iter().map(|drops| format!("\n  dropped {}, as {}", drops.count, drops.cause));
        let notes = self.outcome.profile.notes.iter().map(|note| format!("\n  {note}"));
        panic!("{problem}\n  simulated {}{}", setting.unwrap_or_default(), drops.chain(notes).collect::<String>())
    }

    /// The sink of that name. A batch's slots are `NAME[0]`, `NAME[1]` and so on.
    #[track_caller]
    pub fn sink(&self, name: &str) -> SinkRun<'_> {
        let names = || self.outcome.profile.sinks.iter().map(|sink| sink.name.as_str());
        match names().position(|other| other == name) {
            Some(index) => SinkRun { run: self, index },
            None => self.fail(format_args!("there is no sink {name:?}; {}", suggest(name, names()))),
        }
    }

    /// That the pipeline file has budgets, that all were met, and that no lost camera ended the run.
    #[track_caller]
    pub fn assert_budgets_met(&self) -> &Self {
        let budgets = &self.outcome.profile.budgets;
        match (&self.outcome.stopped_by, budgets.iter().find(|verdict| !verdict.is_met())) {
            _ if budgets.is_empty() => self.fail("the pipeline has no `[[budget]]` to meet"),
            (Some(event), _) => self.fail(format_args!("the run ended early: {event}")),
            (None, Some(verdict)) => self.fail(verdict),
            (None, None) => self,
        }
    }

    /// That the pools and the tables, which are all that a run allocates, take no more.
    #[track_caller]
    pub fn assert_memory_at_most(&self, bytes: u64) -> &Self {
        match self.outcome.profile.memory.planned_bytes {
            planned if planned > bytes => {
                self.fail(format_args!("the plan takes {planned} bytes, which is more than {bytes}"))
            }
            _ => self,
        }
    }
}

/// One sink of a [`Run`]. Every assertion on it also fails if it got no frame.
#[derive(Clone, Copy)]
pub struct SinkRun<'a> {
    run: &'a Run,
    index: usize,
}

impl<'a> SinkRun<'a> {
    /// Its counts and times.
    pub fn profile(self) -> &'a SinkProfile {
        &self.run.outcome.profile.sinks[self.index]
    }

    #[track_caller]
    fn require(self, holds: bool, problem: fmt::Arguments) -> Self {
        match self.profile() {
            SinkProfile { name, delivered: 0, .. } => self.run.fail(format_args!("sink {name:?} got no frame")),
            SinkProfile { name, .. } if !holds => self.run.fail(format_args!("sink {name:?} {problem}")),
            _ => self,
        }
    }

    /// That this share of its frames took no longer from capture.
    #[track_caller]
    pub fn assert_latency_at_most(self, percentile: Percentile, limit: Duration) -> Self {
        let times = &self.profile().latency;
        let found = Duration::from_nanos(match percentile {
            Percentile::P50 => times.p50_ns,
            Percentile::P99 => times.p99_ns,
            Percentile::P999 => times.p999_ns,
            Percentile::Max => times.max_ns,
        });
        self.require(
            found <= limit,
            format_args!("has a {percentile:?} latency of {found:.2?}, which is more than {limit:?}"),
        )
    }

    /// That no more than this share of frames, from 0 to 1, were dropped or failed on their way to it.
    #[track_caller]
    pub fn assert_drop_rate_at_most(self, limit: f64) -> Self {
        let SinkProfile { delivered, dropped, failed, .. } = self.profile();
        let holds = self.profile().drop_rate().is_some_and(|rate| rate <= limit);
        self.require(
            holds,
            format_args!("got {delivered} frames, with {dropped} dropped and {failed} failed: a share above {limit}"),
        )
    }

    /// That no frame was dropped or failed on its way to it.
    #[track_caller]
    pub fn assert_no_drops(self) -> Self {
        self.assert_drop_rate_at_most(0.0)
    }

    /// That from its first frame to the end of the run, it never went longer without one.
    #[track_caller]
    pub fn assert_gap_at_most(self, limit: Duration) -> Self {
        let found = self.run.outcome.worst_gaps[self.index];
        self.require(found <= limit, format_args!("went {found:.2?} without a frame, which is more than {limit:?}"))
    }

    /// Its frame with that sequence number, with packed rows, which must have been
    /// [kept](super::Simulation::keeping_frames).
    #[track_caller]
    pub fn frame(self, sequence: u64) -> &'a Surface {
        let Some((frame, ..)) = self.run.frames.get(&self.index).and_then(|kept| kept.get(&sequence)) else {
            let name = &self.profile().name;
            self.run.fail(format_args!("frame {sequence} of sink {name:?} was dropped, or is past `keeping_frames`"))
        };
        frame
    }

    /// Its [kept](super::Simulation::keeping_frames) lists, as a `.jsonl` sink writes them.
    #[track_caller]
    pub fn lines(self) -> String {
        let name = &self.profile().name;
        let mut composer = Composer::new(&format_args!("sink {name:?}"), Default::default());
        let mut lines = String::new();
        for &(ref surface, ref spec, stamp) in self.run.kept(self.index) {
            let Ok((line, _)) = composer.line(Outgoing { surface, spec, stamp }, None) else {
                self.run.fail(format_args!("sink {name:?} takes {spec}, which is no list"))
            };
            lines += &(String::from_utf8_lossy(line) + "\n");
        }
        lines
    }

    /// That its [lines](Self::lines) are the golden ones at `path`. `PLANEFLOW_UPDATE_GOLDEN=1` makes it so.
    #[track_caller]
    pub fn assert_golden_lines(self, path: impl AsRef<Path>) -> Self {
        let lines = self.lines();
        self.require(!lines.is_empty(), format_args!("kept no list; call `keeping_frames`"));
        match Goldens::from_env().compare_lines(&lines, path.as_ref()) {
            Ok(()) => self,
            Err(error) => self.run.fail(error),
        }
    }

    /// That the [frame](Self::frame) is the [golden](Goldens) one at `path`. `PLANEFLOW_UPDATE_GOLDEN=1` makes it so.
    #[track_caller]
    pub fn assert_golden(self, sequence: u64, path: impl AsRef<Path>) -> Self {
        match Goldens::from_env().compare(self.frame(sequence), path.as_ref()) {
            Ok(()) => self,
            Err(error) => self.run.fail(error),
        }
    }
}
