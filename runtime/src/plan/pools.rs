//! How many surfaces each buffer needs, and which buffers can be the same.

use super::route::Routes;
use super::{LOSSY_RUNNING, Place, Port, Track};
use crate::Policy;

/// Gives each queue its depth, and returns the surfaces that each buffer needs beyond those of the frames in flight.
fn size_queues(Routes { buffers, steps, sources, sinks, .. }: &mut Routes, frames_in_flight: usize) -> Vec<usize> {
    let mut extra = vec![0; buffers.len()];
    let flows: Vec<usize> = sources.iter().map(|source| source.flow).collect();
    // A frame that has partners must be able to wait for them.
    let source_depth = |port: &Port| if flows.iter().filter(|&&flow| flow == port.flow).count() > 1 { 2 } else { 1 };
    let ports = sources
        .iter_mut()
        .map(|port| (source_depth(port), port))
        .chain(sinks.iter_mut().map(|port| (LOSSY_RUNNING, port)));
    for (fresh, port) in ports {
        port.depth =
            port.queue.depth.unwrap_or(if port.queue.policy == Policy::KeepLatest { fresh } else { frames_in_flight });
        // A queue that drops must never run out of surfaces first: beside its own, one is being filled or held.
        let least = if port.queue.is_lossy() { port.depth + LOSSY_RUNNING + 1 } else { port.queue.depth.unwrap_or(0) };
        extra[port.buffer] +=
            least.saturating_sub(if matches!(port.origin, Place::Source(_)) || !port.queue.is_lossy() {
                frames_in_flight
            } else {
                LOSSY_RUNNING
            });
    }
    for step in steps.iter().filter(|step| step.branch.is_some()) {
        let is_own = |origin: &Place| matches!(*origin, Place::Step(index) if steps[index].branch == step.branch);
        for (&input, _) in step.inputs.iter().zip(&step.origins).filter(|(_, origin)| !is_own(origin)) {
            buffers[input].is_lent = true;
            extra[input] += LOSSY_RUNNING;
        }
    }
    extra
}

pub(super) fn size(routes: &mut Routes, frames_in_flight: usize) {
    let mut extra = size_queues(routes, frames_in_flight);
    let Routes { buffers, steps, sources, sinks, .. } = routes;
    // A buffer that never leaves one lane is done with before that lane's next frame starts.
    let mut lanes: Vec<Vec<Track>> = vec![Vec::new(); buffers.len()];
    let mut last_read = vec![0; buffers.len()];
    for (index, step) in steps.iter().enumerate() {
        step.inputs.iter().chain([&step.output]).for_each(|&buffer| lanes[buffer].push(step.track()));
        step.inputs.iter().for_each(|&buffer| last_read[buffer] = index);
    }
    let mut is_private: Vec<bool> = buffers
        .iter()
        .zip(&lanes)
        .map(|(buffer, lanes)| !buffer.is_lent && lanes.iter().all(|&lane| lane == lanes[0]))
        .collect();
    // The frame before's picture outlives the writing of this frame's.
    for kept in steps.iter().filter_map(|step| step.recalls) {
        is_private[kept] = false;
        extra[kept] += 1;
    }
    for ((buffer, &is_private), extra) in buffers.iter_mut().zip(&is_private).zip(extra) {
        buffer.count = if is_private { 1 } else { frames_in_flight + extra };
    }

    // Such a buffer can also take over one whose last reader has run, so that a long chain needs only two.
    let mut holder: Vec<usize> = (0..buffers.len()).collect();
    let mut reusable: Vec<usize> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let own = step.output;
        let wanted = &buffers[step.output];
        if !is_private[own] || wanted.padding.is_some() {
            continue;
        }
        let is_free = |&&other: &&usize| {
            let same_lane = lanes[other][0] == step.track();
            let offered = &buffers[other];
            last_read[other] < index
                && same_lane
                && (&offered.layout, offered.memory) == (&wanted.layout, wanted.memory)
        };
        match reusable.iter().find(is_free) {
            Some(&other) => (holder[own], last_read[other]) = (other, last_read[own]),
            None => reusable.push(own),
        }
    }

    let kept: Vec<usize> = (0..buffers.len()).filter(|&buffer| holder[buffer] == buffer).collect();
    let used_by_steps =
        steps.iter_mut().flat_map(|step| step.inputs.iter_mut().chain([&mut step.output]).chain(&mut step.recalls));
    for buffer in used_by_steps.chain(sources.iter_mut().chain(sinks).map(|port| &mut port.buffer)) {
        *buffer = kept.partition_point(|&other| other < holder[*buffer]);
    }
    *buffers = kept.into_iter().map(|buffer| buffers[buffer].clone()).collect();
}
