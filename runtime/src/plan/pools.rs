//! How many surfaces each buffer needs, and which buffers can be the same.

use super::Lane;
use super::route::Routes;

pub(super) fn size(routes: &mut Routes, frames_in_flight: usize) {
    let Routes { buffers, steps, sources, sinks } = routes;
    // A buffer that never leaves one lane is done with before that lane's next frame starts.
    let mut lanes: Vec<Vec<Lane>> = vec![Vec::new(); buffers.len()];
    let mut last_read = vec![0; buffers.len()];
    for (index, step) in steps.iter().enumerate() {
        step.inputs.iter().chain([&step.output]).for_each(|&buffer| lanes[buffer].push(step.lane));
        step.inputs.iter().for_each(|&buffer| last_read[buffer] = index);
    }
    let is_private: Vec<bool> = buffers
        .iter()
        .zip(&lanes)
        .map(|(buffer, lanes)| !buffer.is_lent && lanes.iter().all(|&lane| lane == lanes[0]))
        .collect();
    for (buffer, &is_private) in buffers.iter_mut().zip(&is_private) {
        buffer.count = if is_private { 1 } else { frames_in_flight };
    }

    // Such a buffer can also take over one whose last reader has run, so that a long chain needs only two.
    let mut holder: Vec<usize> = (0..buffers.len()).collect();
    let mut reusable: Vec<usize> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let (own, wanted) = (step.output, &buffers[step.output]);
        if !is_private[own] || wanted.padding.is_some() {
            continue;
        }
        let is_free = |&&other: &&usize| {
            let (same_lane, offered) = (lanes[other][0] == step.lane, &buffers[other]);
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
    let used_by_steps = steps.iter_mut().flat_map(|step| step.inputs.iter_mut().chain([&mut step.output]));
    for buffer in used_by_steps.chain(sources.iter_mut().chain(sinks).map(|port| &mut port.buffer)) {
        *buffer = kept.partition_point(|&other| other < holder[*buffer]);
    }
    *buffers = kept.into_iter().map(|buffer| buffers[buffer].clone()).collect();
}
