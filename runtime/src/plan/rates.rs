//! Runs each step no more often than its result is needed, and finds the regions that run or are left out together.

use std::collections::HashMap;

use super::route::Routes;
use crate::NodeId;
use crate::graph::Rate;
use crate::primitive::Absent;

/// The frames that run at once where some may be dropped: one to keep the next engine busy, and no more to grow stale.
const LEAST_RUNNING: usize = 2;
/// Each frame that may wait behind a slow step takes surfaces.
const MOST_RUNNING: u64 = 8;

/// Call it while the steps are in the order of their making. `verdicts` has each gate's buffer.
pub(super) fn slow_down(Routes { buffers, steps, sinks, .. }: &mut Routes, verdicts: &HashMap<NodeId, usize>) {
    let mut writers = vec![0; buffers.len()];
    for (index, step) in steps.iter().enumerate() {
        step.outputs().for_each(|output| writers[output] = index);
    }
    // What is seen outside its frame or its plan must be there whenever the user said.
    let mut demands: Vec<Option<Rate>> = vec![None; buffers.len()];
    let state =
        steps.iter().filter(|step| step.has_state()).flat_map(|step| step.recalls.into_iter().chain([step.output]));
    for buffer in sinks.iter().map(|sink| sink.buffer).chain(verdicts.values().copied()).chain(state) {
        demands[buffer] = Some(Rate::default());
    }
    for (index, step) in steps.iter_mut().enumerate().rev() {
        let demand = step.outputs().filter_map(|output| demands[output].clone()).reduce(|a, b| a.either(&b));
        let mut demand = demand.unwrap_or_default();
        demand.gates.retain(|gate| writers[verdicts[gate]] < index);
        step.rate = step.rate.both(&demand);
        step.gates = step.rate.gates.iter().map(|gate| verdicts[gate]).collect();
        for (&input, stand_in) in step.inputs.iter().zip(&step.stand_ins) {
            let own = if *stand_in == Some(Absent::Hold) { Rate::default() } else { step.rate.clone() };
            demands[input] = Some(demands[input].as_ref().map_or_else(|| own.clone(), |others| others.either(&own)));
        }
    }
    // A step that has slowed down to an input's rate always finds a frame there.
    let rates: Vec<Rate> = steps.iter().map(|step| step.rate.clone()).collect();
    for step in steps.iter_mut() {
        for (&input, stand_in) in step.inputs.iter().zip(&mut step.stand_ins) {
            stand_in.take_if(|_| rates[writers[input]].covers(&step.rate));
        }
    }
}

/// Numbers the regions, once the steps are in their last order.
pub(super) fn divide(Routes { buffers, steps, most_running, .. }: &mut Routes) {
    let regions = steps.chunk_by_mut(|a, b| (a.flow, a.branch, &a.rate) == (b.flow, b.branch, &b.rate));
    for (region, steps) in regions.enumerate() {
        steps.iter_mut().for_each(|step| step.region = region);
    }
    // A step that runs on every fifth frame may take five frames' time, while the others' work waits behind it.
    let mut slowest = vec![1; buffers.len()];
    for step in steps.iter() {
        let period = step.inputs.iter().fold(step.rate.period, |period, &input| period.max(slowest[input]));
        step.outputs().for_each(|output| slowest[output] = period);
    }
    let spread = |steps: &[super::Step]| {
        let slowest = steps.iter().map(|step| slowest[step.output]).max()?;
        Some(slowest / steps.iter().map(|step| step.rate.period).min()?)
    };
    let widest = steps.chunk_by(|a, b| (a.flow, a.branch) == (b.flow, b.branch)).filter_map(spread).max();
    *most_running = LEAST_RUNNING.max(widest.unwrap_or(0).min(MOST_RUNNING) as usize);
}

impl Routes {
    /// The frames beyond the usual that may wait behind a slow step.
    pub(super) fn slack(&self) -> usize {
        self.most_running - LEAST_RUNNING
    }
}
