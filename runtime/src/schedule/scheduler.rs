//! Decides when a frame starts, and which are dropped. It has no threads, clock or engines: arrivals, ends of work and
//! departures in, starts out.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use super::{Counts, DropCause};
use crate::plan::{LOSSY_RUNNING, Place, Plan, Port};
use crate::{Policy, Stamp};

/// Bounded queues of `In` after a plan's sources, and of `Out` before its sinks.
pub(crate) struct Scheduler<In, Out> {
    sources: Vec<Inlet<In>>,
    sinks: Vec<Outlet<Out>>,
    branches: Vec<Branch>,
    pub(crate) flows: Vec<Flow>,
    pub(crate) counts: Counts,
}

struct Edge<T> {
    waiting: VecDeque<T>,
    policy: Policy,
    depth: usize,
    flow: usize,
}

impl<T> Edge<T> {
    fn new(port: &Port, flow: usize) -> Self {
        Self { waiting: VecDeque::with_capacity(port.depth), policy: port.queue.policy, depth: port.depth, flow }
    }

    fn is_full(&self) -> bool {
        self.waiting.len() >= self.depth
    }

    fn blocks(&self) -> bool {
        self.policy == Policy::Block && self.is_full()
    }

    /// Returns why a frame was dropped, if one was.
    fn put(&mut self, item: T) -> Option<DropCause> {
        if self.is_full() && self.policy == Policy::DropNewest {
            return Some(DropCause::QueueFull);
        }
        let replaced = self.is_full().then(|| self.waiting.pop_front());
        self.waiting.push_back(item);
        replaced.map(|_| DropCause::Replaced)
    }
}

struct Inlet<In> {
    edge: Edge<(Stamp, In)>,
    last: Option<Stamp>,
    is_closed: bool,
}

struct Outlet<Out> {
    edge: Edge<Out>,
    /// Those that a frame passes on its way here.
    branches: Vec<usize>,
}

/// Steps that a frame may leave out.
struct Branch {
    steps: Range<usize>,
    running: usize,
}

/// Where a starting frame goes, beyond the trunk.
#[derive(Default)]
pub(crate) struct Admitted {
    pub(crate) sinks: Vec<usize>,
    /// Each with its steps, in the order that they run in.
    pub(crate) branches: Vec<(usize, Range<usize>)>,
}

/// Connected nodes, by their places in the plan's lists.
pub(crate) struct Flow {
    pub(crate) sources: Vec<usize>,
    pub(crate) sinks: Vec<usize>,
    /// Those that every frame runs.
    pub(crate) trunk: Range<usize>,
    /// Frames so far.
    pub(crate) started: usize,
    tolerance: Option<Duration>,
    /// Where frames may be dropped, they must wait in a queue that can drop them, and not on an engine.
    pub(crate) most_running: Option<usize>,
    running: usize,
}

fn steps_where(plan: &Plan, flow: usize, branch: Option<usize>) -> Option<Range<usize>> {
    let is_ours = |step: &crate::plan::Step| (step.flow, step.branch) == (flow, branch);
    Some(plan.steps().iter().position(is_ours)?..plan.steps().iter().rposition(is_ours)? + 1)
}

impl Flow {
    fn new(plan: &Plan, id: usize) -> Self {
        let of = |ports: &[Port]| (0..ports.len()).filter(|&port| ports[port].flow == id).collect();
        let ports = || plan.sources().iter().chain(plan.sinks()).filter(|port| port.flow == id);
        let trunk = steps_where(plan, id, None).unwrap_or_default();
        let batches = plan.steps()[trunk.clone()].chunk_by(|a, b| a.lane == b.lane).count();
        Self {
            sources: of(plan.sources()),
            sinks: of(plan.sinks()),
            started: 0,
            tolerance: ports().filter_map(|port| port.stamping.tolerance).min(),
            most_running: (batches > 0 && ports().any(|port| port.queue.is_lossy()))
                .then_some(batches.min(LOSSY_RUNNING)),
            running: 0,
            trunk,
        }
    }
}

impl<In, Out> Scheduler<In, Out> {
    pub(crate) fn new(plan: &Plan) -> Self {
        let mut ids: Vec<usize> = plan.steps().iter().map(|step| step.flow).collect();
        ids.dedup();
        let flow = |port: &Port| ids.partition_point(|&id| id < port.flow);
        let inlet = |port| Inlet { edge: Edge::new(port, flow(port)), last: None, is_closed: false };
        let branch = |(index, sinks): (usize, &Vec<usize>)| Branch {
            steps: steps_where(plan, plan.sinks()[sinks[0]].flow, Some(index)).unwrap_or_default(),
            running: 0,
        };
        let branches: Vec<Branch> = plan.branches().iter().enumerate().map(branch).collect();
        let outlet = |(sink, port)| {
            let serves =
                |&branch: &usize| !branches[branch].steps.is_empty() && plan.branches()[branch].contains(&sink);
            Outlet { edge: Edge::new(port, flow(port)), branches: (0..branches.len()).filter(serves).collect() }
        };
        let counts = Counts {
            sources: vec![Default::default(); plan.sources().len()],
            pulled: vec![0; plan.sinks().len()],
            drops: Vec::with_capacity(2 * (plan.sources().len() + plan.sinks().len())),
        };
        Self {
            sources: plan.sources().iter().map(inlet).collect(),
            sinks: plan.sinks().iter().enumerate().map(outlet).collect(),
            branches,
            flows: ids.iter().map(|&id| Flow::new(plan, id)).collect(),
            counts,
        }
    }

    pub(crate) fn has_room(&self, source: usize) -> bool {
        !self.sources[source].edge.blocks()
    }

    /// The frames in a source's queue.
    pub(crate) fn waiting(&self, source: usize) -> usize {
        self.sources[source].edge.waiting.len()
    }

    pub(crate) fn last_stamp(&self, source: usize) -> Option<Stamp> {
        self.sources[source].last
    }

    pub(crate) fn arrive(&mut self, source: usize, stamp: Stamp, item: In) {
        let inlet = &mut self.sources[source];
        let edge = Place::Source(source);
        // Losses show in sequence numbers. A gap in time may be no more than a long exposure.
        let lost =
            inlet.last.replace(stamp).map_or(0, |last| stamp.sequence.saturating_sub(last.sequence).saturating_sub(1));
        let captured = &mut self.counts.sources[source].captured;
        *captured = captured.saturating_add(lost + 1);
        self.counts.drop_frames(edge, DropCause::Lost, lost);
        inlet.edge.put((stamp, item)).into_iter().for_each(|cause| self.counts.drop_frames(edge, cause, 1));
    }

    pub(crate) fn close(&mut self, source: usize) {
        self.sources[source].is_closed = true;
    }

    /// Closes every source, and drops the frames that have not started.
    pub(crate) fn stop(&mut self) {
        for source in 0..self.sources.len() {
            self.close(source);
            self.discard(source, DropCause::Stopped);
        }
    }

    fn discard(&mut self, source: usize, cause: DropCause) {
        let count = self.sources[source].edge.waiting.drain(..).count();
        self.counts.drop_frames(Place::Source(source), cause, count as u64);
    }

    /// Whether one of the flow's sources has ended, so that no more of its frames can start.
    fn has_ended(&self, flow: usize) -> bool {
        let has_ended =
            |&source: &usize| self.sources[source].is_closed && self.sources[source].edge.waiting.is_empty();
        self.flows[flow].sources.iter().any(has_ended)
    }

    /// Whether a new frame of this source could never start.
    pub(crate) fn is_futile(&self, source: usize) -> bool {
        self.sources[source].is_closed || self.has_ended(self.sources[source].edge.flow)
    }

    /// Drops the frames that are too old for any partner. True if every source then has one.
    fn match_up(&mut self, index: usize) -> bool {
        loop {
            let flow = &self.flows[index];
            let head = |&source: &usize| Some((self.sources[source].edge.waiting.front()?.0.timestamp, source));
            let heads = || flow.sources.iter().map(head);
            let (Some((oldest, source)), Some((newest, _))) = (heads().min().flatten(), heads().max().flatten()) else {
                return false;
            };
            if flow.tolerance.is_none_or(|tolerance| newest - oldest <= tolerance) {
                return true;
            }
            self.sources[source].edge.waiting.pop_front();
            self.counts.drop_frames(Place::Source(source), DropCause::Unmatched, 1);
            let counts = &mut self.counts.sources[source];
            counts.nearest_miss = Some(counts.nearest_miss.unwrap_or(Duration::MAX).min(newest - oldest));
            counts.latest_misses = counts.latest_misses << 1 | 1;
        }
    }

    /// A flow that has a frame from every source, and no reason to wait.
    pub(crate) fn ready(&mut self, has_surface: impl Fn(usize) -> bool) -> Option<usize> {
        (0..self.flows.len()).find(|&index| {
            if self.has_ended(index) {
                for at in 0..self.flows[index].sources.len() {
                    self.discard(self.flows[index].sources[at], DropCause::PartnerEnded);
                }
            }
            let has_room = |sinks: &[Outlet<Out>], sink: usize| {
                !sinks[sink].branches.is_empty() || !sinks[sink].edge.blocks() && has_surface(sink)
            };
            self.match_up(index)
                && !self.is_full(index)
                && self.flows[index].sinks.iter().all(|&sink| has_room(&self.sinks, sink))
        })
    }

    fn is_full(&self, flow: usize) -> bool {
        self.flows[flow].most_running.is_some_and(|most| self.flows[flow].running >= most)
    }

    /// Whether a frame may be waiting only for earlier work to end.
    pub(crate) fn awaits_engine(&self) -> bool {
        self.sources.iter().any(|inlet| !inlet.edge.waiting.is_empty() && self.is_full(inlet.edge.flow))
    }

    /// Starts a frame of a flow that is ready, and gives `take` each source's.
    pub(crate) fn start(&mut self, flow: usize, mut take: impl FnMut(usize, Stamp, In)) {
        let flow = &mut self.flows[flow];
        flow.started += 1;
        flow.running += usize::from(flow.most_running.is_some());
        for &source in &flow.sources {
            self.counts.sources[source].started += 1;
            self.counts.sources[source].latest_misses <<= 1;
            self.sources[source]
                .edge
                .waiting
                .pop_front()
                .into_iter()
                .for_each(|(stamp, item)| take(source, stamp, item));
        }
    }

    /// Finds the sinks that a flow's starting frame can reach, and drops it for the others. `has_surfaces` tells whether
    /// some steps have room for their results.
    pub(crate) fn admit(&mut self, flow: usize, has_surfaces: impl Fn(Range<usize>) -> bool, admitted: &mut Admitted) {
        admitted.sinks.clear();
        admitted.branches.clear();
        let is_free = |&branch: &usize| {
            let Branch { steps, running } = &self.branches[branch];
            *running < LOSSY_RUNNING && has_surfaces(steps.clone())
        };
        for &sink in &self.flows[flow].sinks {
            let Outlet { edge, branches } = &self.sinks[sink];
            if edge.policy == Policy::DropNewest && edge.is_full() {
                self.counts.drop_frames(Place::Sink(sink), DropCause::QueueFull, 1);
            } else if !branches.iter().all(is_free) {
                self.counts.drop_frames(Place::Sink(sink), DropCause::BranchBusy, 1);
            } else {
                admitted.sinks.push(sink);
                admitted.branches.extend(branches.iter().map(|&branch| (branch, self.branches[branch].steps.clone())));
            }
        }
        admitted.branches.sort_unstable_by_key(|(_, steps)| steps.start);
        admitted.branches.dedup();
        for &(branch, _) in &admitted.branches {
            self.branches[branch].running += 1;
        }
    }

    /// The oldest running frame of a flow's trunk has ended.
    pub(crate) fn trunk_ended(&mut self, flow: usize) {
        self.flows[flow].running -= 1;
    }

    /// Likewise, of a branch.
    pub(crate) fn branch_ended(&mut self, branch: usize) {
        self.branches[branch].running -= 1;
    }

    pub(crate) fn deliver(&mut self, sink: usize, item: Out) {
        self.sinks[sink]
            .edge
            .put(item)
            .into_iter()
            .for_each(|cause| self.counts.drop_frames(Place::Sink(sink), cause, 1));
    }

    /// The sink's next item, or `Some(None)` if there will be no more.
    pub(crate) fn depart(&mut self, sink: usize) -> Option<Option<Out>> {
        let item = self.sinks[sink].edge.waiting.pop_front();
        self.counts.pulled[sink] += u64::from(item.is_some());
        (item.is_some() || self.has_ended(self.sinks[sink].edge.flow)).then_some(item)
    }
}

#[cfg(test)]
mod tests;
