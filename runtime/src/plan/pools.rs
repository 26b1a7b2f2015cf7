//! How many surfaces each buffer needs, and which buffers can be the same.

use super::route::Routes;
use super::{Place, Port, Track};
use crate::Policy;
use crate::memory::MemoryKind;
use crate::primitive::Absent;

/// Gives each queue its depth, and adds the surfaces that its buffer needs beyond those of the frames in flight.
fn size_queues(routes: &mut Routes, frames_in_flight: usize, extra: &mut [usize]) {
    let Routes { sources, sinks, most_running, .. } = routes;
    let flows: Vec<usize> = sources.iter().map(|source| source.flow).collect();
    // A frame that has partners must be able to wait for them.
    let source_depth = |port: &Port| if flows.iter().filter(|&&flow| flow == port.flow).count() > 1 { 2 } else { 1 };
    let sources = sources.iter_mut().map(|port| (source_depth(port), port));
    for (fresh, port) in sources.chain(sinks.iter_mut().map(|port| (*most_running, port))) {
        let is_lossy = port.queue.is_lossy();
        let usual = if port.queue.policy == Policy::KeepLatest { fresh } else { frames_in_flight };
        port.depth = port.queue.depth.unwrap_or(usual);
        // A queue that drops must never run out of surfaces first: beside its own, one is being filled or held.
        let least = if is_lossy { port.depth + *most_running + 1 } else { port.queue.depth.unwrap_or(0) };
        let is_source = matches!(port.origin, Place::Source(_));
        extra[port.buffer] +=
            least.saturating_sub(if is_source || !is_lossy { frames_in_flight } else { *most_running });
    }
}

/// Lends the buffers that one region gives to another, and adds the surfaces that their readers keep.
fn size_crossings(Routes { buffers, steps, most_running, .. }: &mut Routes, extra: &mut [usize]) {
    let mut writers = vec![None; buffers.len()];
    for step in steps.iter() {
        step.outputs().for_each(|output| writers[output] = Some(step));
    }
    for step in steps.iter() {
        for buffer in step.prerequisites().chain(step.recalls) {
            let writer = writers[buffer];
            buffers[buffer].is_lent |= writer.is_none_or(|writer| writer.region != step.region);
            if step.branch.is_some() && writer.is_none_or(|writer| writer.branch != step.branch) {
                extra[buffer] += *most_running;
            }
        }
        for (&input, stand_in) in step.inputs.iter().zip(&step.stand_ins).filter(|(_, rule)| rule.is_some()) {
            let has_blank = std::mem::replace(&mut buffers[input].has_blank, true);
            extra[input] += usize::from(!has_blank) + usize::from(*stand_in == Some(Absent::Hold));
        }
    }
}

pub(super) fn size(routes: &mut Routes, frames_in_flight: usize) {
    let is_live = routes.sources.iter().chain(&routes.sinks).any(|port| port.queue.is_lossy());
    let frames_in_flight = frames_in_flight + if is_live { routes.slack() } else { 0 };
    let mut extra = vec![0; routes.buffers.len()];
    size_queues(routes, frames_in_flight, &mut extra);
    size_crossings(routes, &mut extra);
    let Routes { buffers, steps, sources, sinks, .. } = routes;
    // A buffer that never leaves one lane is done with before that lane's next frame starts.
    let mut lanes: Vec<Vec<(Track, usize)>> = vec![Vec::new(); buffers.len()];
    let mut last_read = vec![0; buffers.len()];
    for (index, step) in steps.iter().enumerate() {
        for buffer in step.inputs.iter().copied().chain(step.outputs()) {
            lanes[buffer].push((step.track(), step.region));
            last_read[buffer] = index;
        }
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
        if !is_private[own] || wanted.padding.is_some() || wanted.swapped_for.is_some() || step.slot.is_some() {
            continue;
        }
        let is_free = |&&other: &&usize| {
            let same_lane = lanes[other][0] == (step.track(), step.region);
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
    let used_by_steps = steps.iter_mut().flat_map(|step| {
        let lists = [&mut step.inputs, &mut step.beside, &mut step.gates];
        lists.into_iter().flatten().chain([&mut step.output]).chain(&mut step.recalls)
    });
    let used_by_ports = sources.iter_mut().chain(sinks).map(|port| &mut port.buffer);
    for buffer in used_by_steps.chain(used_by_ports).chain(buffers.iter_mut().flat_map(|it| &mut it.swapped_for)) {
        *buffer = kept.partition_point(|&other| other < holder[*buffer]);
    }
    *buffers = kept.into_iter().map(|buffer| buffers[buffer].clone()).collect();
}

/// Moves mapped frames to managed memory, where no two can read one at once.
pub(super) fn manage(Routes { buffers, steps, sinks, .. }: &mut Routes) {
    for (index, buffer) in buffers.iter_mut().enumerate().filter(|(_, buffer)| buffer.memory == MemoryKind::Mapped) {
        let readers = steps.iter().filter(|step| step.inputs.contains(&index)).count();
        let takers = sinks.iter().filter(|sink| sink.buffer == index).count();
        // A network's library has streams of its own, and the rest outlive their frames.
        let is_held_otherwise = |step: &super::Step| {
            let touches = step.inputs.contains(&index) || step.output == index;
            touches && (step.network().is_some() || step.stand_ins.iter().any(Option::is_some) || step.primes)
                || step.recalls == Some(index)
                || step.gates.contains(&index)
        };
        if readers + takers == 1
            && buffer.slots.is_empty()
            && buffer.swapped_for.is_none()
            && !steps.iter().any(is_held_otherwise)
        {
            buffer.memory = MemoryKind::Managed;
        }
    }
}
