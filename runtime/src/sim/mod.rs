//! Running a plan on a model of a board, by a virtual clock.
//!
//! The scheduler, the pools, the fences and the profiler are a [`Session`](crate::Session)'s own. Only the threads and
//! the engines are modelled. The `planeflow-pipelines` crate sets all this up from a pipeline file, and adds assertions.

mod audit;
mod camera;
mod consumer;
mod cost;
mod error;
mod fault;
mod governor;
mod host;
mod outcome;
mod placement;
mod resources;
mod setup;
mod streams;
mod surfaces;
mod world;

pub use crate::model::Platform;
pub use error::{Check, SimError};
pub use fault::{Fault, FaultKind};
pub use outcome::{Event, Outcome, Tally};
pub use placement::best_placement;
pub use setup::{Batch, Camera, Cost, Measured, Setup};

use crate::profile::{Budget, Measure, Verdict};
use crate::surface::Surface;
use crate::{Failure, Frame, Plan};

/// Gives a simulation its pictures, and takes its results. Sources and sinks go by their places in the plan.
pub trait Pixels {
    /// Writes a frame. Sequence numbers rise from 0, and skip the frames that were lost.
    fn fill(&mut self, source: usize, sequence: u64, surface: &Surface) -> Result<(), Failure>;

    /// Takes a sink's frame, or those of a batch's slots, of which the late and the failed are `None`.
    fn take(&mut self, sinks: &[usize], frames: &[Option<&Frame>]) -> Result<(), Failure>;
}

/// Runs `plan` as `setup` says. With `pixels`, the CPU engine also computes every frame, which changes no time.
///
/// Plan with [`Setup::plan_options`]. The same arguments give the same outcome, in memory that does not grow with the run.
pub fn simulate(plan: &Plan, setup: &Setup, pixels: Option<&mut dyn Pixels>) -> Result<Outcome, SimError> {
    setup.check(plan)?;
    world::run(plan, setup, pixels.map(|pixels| pixels as _))
}

/// The verdicts of `budgets` on `outcome`, which `plan` had in `setup`.
///
/// If a network's cost is an estimate, both ends of its range are simulated too, which gives each verdict on time
/// its range.
#[doc(hidden)]
pub fn judge(plan: &Plan, setup: &Setup, outcome: &Outcome, budgets: &[Budget]) -> Result<Vec<Verdict>, SimError> {
    let check =
        |outcome: &Outcome| budgets.iter().flat_map(|budget| budget.check(&outcome.profile)).collect::<Vec<_>>();
    let mut verdicts = check(outcome);
    let mut costs = outcome.profile.simulation.iter().flat_map(|simulated| &simulated.costs);
    if verdicts.is_empty() || costs.all(|cost| cost.range_ns.is_none()) {
        return Ok(verdicts);
    }
    let at = |leaning| simulate(plan, &Setup { leaning, ..setup.clone() }, None).map(|outcome| check(&outcome));
    for ((verdict, low), high) in verdicts.iter_mut().zip(at(-1)?).zip(at(1)?) {
        if verdict.measure != Measure::MemoryBytes {
            verdict.range = Some([low.value, high.value]);
        }
    }
    Ok(verdicts)
}

/// Virtual times are nanoseconds from the start.
fn nanoseconds(time: std::time::Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}
