//! Each step's time by itself, which is what a simulation starts from.

use std::time::Duration;

use super::TuneError;
use super::race::median;
use crate::profile::TimeEvaluator;
use crate::session::StepBenches;
use crate::timings::{Device, Entry, Key, TimingCache};
use crate::{CpuOptions, EngineKind, Plan};

const LAPS: u32 = 9;
/// A slow step with a small input would take minutes to get through inputs that exceed the cache.
const LONGEST_ROUND_NS: u64 = 60_000_000;
const WAKINGS: usize = 15;
/// Long enough for cores to sleep and for caches to go cold, as they do between a camera's frames.
pub(crate) const REST: Duration = Duration::from_millis(15);

fn median_ns(seconds: impl IntoIterator<Item = f64>) -> u64 {
    (median(seconds) * 1e9).round() as u64
}

/// Times every kernel and copy of `plan` alone on this machine, back to back and after a rest.
///
/// Steps on the PVA, which is a model, are left out.
pub fn measure_costs(plan: &Plan, cpu: &CpuOptions) -> Result<TimingCache, TuneError> {
    let uses_gpu = plan.steps().iter().any(|step| step.lane.engine() == EngineKind::Gpu);
    let mut costs = TimingCache::new(if uses_gpu { Device::this() } else { Device::this_cpu() });
    let evaluator =
        TimeEvaluator { number: 1, repeat: LAPS, min_repeat: Duration::from_millis(30), ..Default::default() };
    let mut benches = StepBenches::new(plan);
    for index in (0..plan.steps().len()).filter(|&index| plan.steps()[index].lane.engine() != EngineKind::Pva) {
        let Some(key) = Key::of_cost(plan, index, cpu).filter(|key| costs.query(key).is_none()) else { continue };
        let mut bench = benches.bench(index, cpu)?;
        let rested = median_ns(bench.time_from_idle(WAKINGS, REST)?);
        bench.shorten((LONGEST_ROUND_NS / rested.max(1)).max(1) as usize);
        let laps = bench.measure(&evaluator)?;
        let busy = median_ns(laps.iter().map(|lap| lap.seconds_per_call() / bench.frames() as f64));
        costs.update(key, Entry::of_cost(&plan.describe_step(index), busy, rested.saturating_sub(busy)))?;
    }
    Ok(costs)
}
