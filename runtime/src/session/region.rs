//! The parts of a flow that run or are left out as a whole, and what each must wait for.

use std::ops::Range;

use crate::plan::{Plan, Step};
use crate::primitive::Absent;

/// Neighbouring steps of one branch and one rate. Other regions go by their places in the flow, and buffers by the plan's.
pub(super) struct Region {
    pub(super) steps: Range<usize>,
    pub(super) batches: usize,
    pub(super) branch: Option<usize>,
    pub(super) period: u64,
    pub(super) gates: Vec<usize>,
    /// Those that must have run or been left out in its own frame.
    pub(super) needs: Vec<usize>,
    /// Likewise, in all earlier frames. It is one of them.
    pub(super) follows: Vec<usize>,
    /// The lent buffers that it reads, and those that it writes.
    pub(super) reads: Vec<usize>,
    pub(super) writes: Vec<usize>,
    /// What it writes that a later frame may read.
    pub(super) keeps: Vec<usize>,
    /// The state that it recalls or keeps.
    pub(super) state: Vec<usize>,
    /// Whether a frame that leaves it out takes an earlier one's results in its place.
    pub(super) is_held: bool,
}

pub(super) fn batches(steps: &[Step]) -> impl Iterator<Item = &[Step]> {
    steps.chunk_by(|a, b| a.is_batched_with(b))
}

fn set(items: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut items: Vec<usize> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}

/// The regions of the flow that has the steps `range`.
pub(super) fn regions(plan: &Plan, range: Range<usize>) -> Vec<Region> {
    let all = &plan.steps()[range.clone()];
    let place = |step: &Step| step.region - all[0].region;
    let writer = |buffer: usize| all.iter().find(|step| step.outputs().any(|output| output == buffer)).map(place);
    let is_lent = |buffer: &usize| plan.buffers()[*buffer].is_lent;
    let inputs = all.iter().flat_map(|step| step.inputs.iter().zip(&step.stand_ins));
    let held = set(inputs.filter(|(_, rule)| **rule == Some(Absent::Hold)).map(|(&input, _)| input));
    let kept = set(all.iter().filter_map(|step| step.recalls));
    let mut next = range.start;
    let region = |steps: &[Step]| {
        let outputs = || steps.iter().flat_map(Step::outputs);
        let reads = set(steps.iter().flat_map(Step::prerequisites).filter(is_lent));
        let state =
            set(outputs().filter(|output| kept.contains(output)).chain(steps.iter().filter_map(|step| step.recalls)));
        let recallers = all.iter().filter(|step| step.recalls.is_some_and(|kept| state.contains(&kept))).map(place);
        let own = place(&steps[0]);
        next += steps.len();
        Region {
            steps: next - steps.len()..next,
            batches: batches(steps).count(),
            branch: steps[0].branch,
            period: steps[0].every(),
            gates: steps[0].gates.clone(),
            needs: set(reads.iter().copied().filter_map(writer).filter(|&other| other != own)),
            follows: set(state.iter().copied().filter_map(writer).chain(recallers).chain([own])),
            reads,
            writes: set(outputs().filter(is_lent)),
            keeps: set(outputs().filter(|output| kept.contains(output) || held.contains(output))),
            is_held: outputs().any(|output| held.contains(&output)),
            state,
        }
    };
    all.chunk_by(|a, b| a.region == b.region).map(region).collect()
}
