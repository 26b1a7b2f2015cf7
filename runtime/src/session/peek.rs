//! Looking at any node's frame while a session runs.
//!
//! The plan is not changed for it. A stored result is copied behind the step that has it. One that is fused away is
//! computed again from copies of its step's inputs, which gives the same bytes.

use std::time::Duration;

use super::Session;
use crate::plan::{Plan, Step};
use crate::schedule::SessionError;
use crate::surface::Surface;
use crate::sync::{Deadline, PATIENCE, lock};
use crate::{CpuOptions, EngineKind, Fence, Graph, NodeId, PlanOptions, Stamp};

/// How long the other nodes get, once the first has its frame.
const STRAGGLERS: Duration = Duration::from_millis(60);
const POLL: Duration = Duration::from_millis(2);

/// A wish for copies of some of a step's buffers.
pub(super) struct Tap {
    /// Whose wish it is.
    pub(super) id: usize,
    pub(super) step: usize,
    /// Frames that had started before are passed over, so that one wish's taps get one frame.
    pub(super) first_turn: u64,
    pub(super) copies: Vec<(usize, Surface)>,
    pub(super) taken: Option<(Stamp, Vec<Fence>)>,
}

/// The step, and those of its buffers, that `node` is had from.
fn locate(plan: &Plan, graph: &Graph, node: NodeId) -> Option<(usize, Vec<usize>)> {
    let node_of = |buffer: usize| plan.buffers()[buffer].node;
    let steps = || plan.steps().iter().enumerate().filter(|(_, step)| !step.primes);
    let stored = |(index, step): (usize, &Step)| {
        let mut buffers = step.outputs().chain(step.inputs.iter().copied());
        buffers.find(|&buffer| node_of(buffer) == node).map(|buffer| (index, vec![buffer]))
    };
    let fused = |(index, step): (usize, &Step)| {
        let inputs: Vec<NodeId> = step.inputs.iter().map(|&buffer| node_of(buffer)).collect();
        let mut lasts = step.last.into_iter().chain(step.beside.iter().map(|&buffer| node_of(buffer)));
        let is_in_step = step.group.is_some() && lasts.any(|last| graph.back_to(last, &inputs).contains(&node));
        let needed = is_in_step.then(|| graph.back_to(node, &inputs))?;
        Some((index, step.inputs.iter().copied().filter(|&buffer| needed.contains(&node_of(buffer))).collect()))
    };
    steps().find_map(stored).or_else(|| steps().find_map(fused))
}

fn computed(graph: &Graph, node: NodeId, stored: Vec<(NodeId, Surface)>) -> Result<Option<Surface>, SessionError> {
    if let Some((_, surface)) = stored.iter().find(|(own, _)| *own == node) {
        return Ok(Some(surface.clone()));
    }
    let layouts: Vec<_> = stored.iter().map(|(id, surface)| (*id, surface.layout().clone())).collect();
    let options = PlanOptions { engine: Some(EngineKind::HOST), frames_in_flight: 1, ..PlanOptions::default() };
    let Some(plan) = graph.excerpt(node, &layouts).and_then(|graph| Plan::new(&graph, &options).ok()) else {
        return Ok(None);
    };
    let session = Session::start(&plan, &CpuOptions { threads: Some(1), ..CpuOptions::default() })?;
    for (port, (_, surface)) in plan.sources().iter().zip(&stored) {
        session.push(port.node, surface, Stamp::default(), PATIENCE)?;
    }
    let Some(frame) = session.pull(plan.sinks()[0].node, PATIENCE)? else { return Ok(None) };
    frame.fence().wait(PATIENCE)?;
    Ok(Some(frame.surface().clone()))
}

impl Session {
    /// A coming frame of each of `nodes` of the plan's `graph`, in the host's memory. It waits up to `timeout` for the
    /// first node's, and only briefly for the others'. The session's own surfaces are held only while they are copied.
    #[doc(hidden)]
    pub fn peek(
        &self,
        graph: &Graph,
        nodes: &[NodeId],
        timeout: Duration,
    ) -> Result<Vec<Option<(Surface, Stamp)>>, SessionError> {
        let plan = &self.instance.plan;
        let places: Vec<_> = nodes.iter().map(|&node| locate(plan, graph, node)).collect();
        let id = places.as_ptr().addr();
        let mut taps = Vec::new();
        for (step, buffers) in places.iter().flatten() {
            let mut copies = Vec::new();
            for &buffer in buffers {
                let copy = Surface::new(plan.buffers()[buffer].layout.clone())?;
                // Its pages are then this thread's to fault in, and not a stream's.
                copy.write(PATIENCE)?.fill(1);
                copies.push((buffer, copy));
            }
            taps.push(Tap { id, step: *step, first_turn: 0, copies, taken: None });
        }
        let mut state = lock(&self.state);
        taps.iter_mut().for_each(|tap| tap.first_turn = state.scheduler.flows[plan.steps()[tap.step].flow].turn);
        state.launcher.taps.append(&mut taps);
        drop(state);
        let wait_for = |count: usize, deadline: Deadline| {
            let is_waiting = || {
                lock(&self.state)
                    .launcher
                    .taps
                    .iter()
                    .filter(|tap| tap.id == id)
                    .take(count)
                    .any(|tap| tap.taken.is_none())
            };
            while is_waiting() && !deadline.left().is_zero() {
                std::thread::sleep(POLL);
            }
        };
        wait_for(1, Deadline::after(timeout));
        wait_for(nodes.len(), Deadline::after(STRAGGLERS));
        let taps: Vec<Tap> = lock(&self.state).launcher.taps.extract_if(.., |tap| tap.id == id).collect();
        let mut taps = taps.into_iter();
        let frame = |(&node, place): (&NodeId, &Option<_>)| {
            let Some(Tap { copies, taken: Some((stamp, fences)), .. }) = place.as_ref().and_then(|_| taps.next())
            else {
                return Ok(None);
            };
            fences.iter().try_for_each(|fence| fence.wait(PATIENCE))?;
            let stored = copies.into_iter().map(|(buffer, copy)| (plan.buffers()[buffer].node, copy)).collect();
            Ok(computed(graph, node, stored)?.map(|surface| (surface, stamp)))
        };
        nodes.iter().zip(&places).map(frame).collect()
    }
}
