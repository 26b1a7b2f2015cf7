//! A profile by the user's stages, with each one's inner passes folded into it.

use std::ops::Range;

use planeflow::plan::Place;
use planeflow::profile::{Profile, Statistics, StepProfile};

pub(super) struct Folded {
    /// Each of its steps stands for those that a stage takes in a row on one stream. It has no timeline,
    /// and none of the steps that only prime state.
    pub(super) profile: Profile,
    /// For each, the steps of the whole profile that it stands for.
    pub(super) passes: Vec<Range<usize>>,
}

fn owners(step: &StepProfile) -> &[String] {
    if step.owners.len() == step.stages.len() { &step.owners } else { &step.stages }
}

fn are_of_one_stage(earlier: &StepProfile, later: &StepProfile) -> bool {
    let stream = |step: &StepProfile| (step.lane, step.branch, step.camera, step.section, step.primes);
    let is_inner = owners(earlier).last() != earlier.stages.last();
    is_inner && stream(earlier) == stream(later) && owners(earlier).last().is_some_and(|it| owners(later).contains(it))
}

/// Percentiles are added too, which makes the high ones an upper bound.
fn add(sum: &mut Statistics, more: &Statistics) {
    sum.mean_ns += more.mean_ns;
    let sums =
        [&mut sum.min_ns, &mut sum.max_ns, &mut sum.total_ns, &mut sum.p50_ns, &mut sum.p99_ns, &mut sum.p999_ns];
    for (sum, more) in
        sums.into_iter().zip([more.min_ns, more.max_ns, more.total_ns, more.p50_ns, more.p99_ns, more.p999_ns])
    {
        *sum = sum.saturating_add(more);
    }
}

fn joined(steps: &[StepProfile]) -> StepProfile {
    let mut sum = steps[0].clone();
    for step in &steps[1..] {
        add(&mut sum.phases.setup, &step.phases.setup);
        add(&mut sum.phases.execution, &step.phases.execution);
        add(&mut sum.phases.teardown, &step.phases.teardown);
        sum.bytes_moved = sum.bytes_moved.saturating_add(step.bytes_moved);
        sum.inputs.extend(&step.inputs);
        sum.is_copy &= step.is_copy;
        sum.is_bound_to_engine |= step.is_bound_to_engine;
        sum.runner = sum.runner.or(step.runner.clone());
        sum.occupancy = None;
        sum.modelled = sum.modelled.zip(step.modelled.as_ref()).map(|(mut sum, more)| {
            sum.setup_ns = sum.setup_ns.saturating_add(more.setup_ns);
            sum.execution_ns = sum.execution_ns.saturating_add(more.execution_ns);
            sum.teardown_ns = sum.teardown_ns.saturating_add(more.teardown_ns);
            sum
        });
    }
    sum.stages.clear();
    for stage in steps.iter().flat_map(owners) {
        sum.stages.extend((!sum.stages.contains(stage)).then(|| stage.clone()));
    }
    // The stage goes on in a later row.
    let last = &steps[steps.len() - 1];
    if let Some(stage) = sum.stages.last_mut().filter(|_| owners(last).last() != last.stages.last()) {
        stage.push_str(" (first part)");
    }
    sum
}

pub(super) fn fold(whole: &Profile) -> Folded {
    let mut passes: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    for steps in whole.steps.chunk_by(are_of_one_stage) {
        passes.extend((!steps[0].primes).then_some(start..start + steps.len()));
        start += steps.len();
    }
    let is_steady = |place: &&Place| !matches!(place, Place::Step(index) if whole.steps[*index].primes);
    let moved = |place: Place| match place {
        Place::Step(index) => Place::Step(passes.partition_point(|range| range.end <= index)),
        other => other,
    };
    let mut profile = whole.clone();
    profile.timeline.clear();
    profile.steps = passes.iter().map(|range| joined(&whole.steps[range.clone()])).collect();
    for (index, step) in profile.steps.iter_mut().enumerate() {
        let inputs = step.inputs.iter().filter(is_steady).map(|&input| moved(input));
        step.inputs = inputs.filter(|&it| it != Place::Step(index)).collect();
        step.inputs.dedup();
    }
    profile.sinks.iter_mut().for_each(|sink| sink.input = moved(sink.input));
    if let Some(simulated) = &mut profile.simulation {
        let cost = |range: &Range<usize>| {
            let costs = &simulated.costs[range.clone()];
            let mut dearest = *costs.iter().max_by_key(|cost| cost.alone_ns)?;
            dearest.alone_ns = costs.iter().fold(0, |sum, cost| cost.alone_ns.saturating_add(sum));
            Some(dearest)
        };
        simulated.costs = passes.iter().filter_map(cost).collect();
    }
    Folded { profile, passes }
}
