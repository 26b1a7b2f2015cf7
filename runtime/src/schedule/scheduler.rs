//! Decides when a frame starts, and which are dropped. It has no threads, clock or engines: arrivals, ends of work and
//! departures in, starts out.

use std::time::Duration;

use super::queue::Queue;
use super::{Counts, DropCause, Observer, SessionEvent};
use crate::Stamp;
use crate::plan::{Place, Plan, Port, Step};

/// Bounded queues of `In` after a plan's sources, and of `Out` before its sinks.
pub(crate) struct Scheduler<In, Out> {
    sources: Vec<Inlet<In>>,
    sinks: Vec<Outlet<Out>>,
    /// For each branch, its frames that are running.
    running: Vec<usize>,
    most_in_branch: usize,
    pub(crate) flows: Vec<Flow>,
    pub(crate) counts: Counts,
    observer: Option<Observer>,
}

struct Waiting<In> {
    arrival: u64,
    stamp: Stamp,
    item: In,
}

struct Inlet<In> {
    queue: Queue<Waiting<In>>,
    arrivals: u64,
    last: Option<Stamp>,
    may_skip: bool,
    is_closed: bool,
}

struct Outlet<Out> {
    queue: Queue<Out>,
    period: u64,
    /// Those that a frame passes on its way here.
    branches: Vec<usize>,
    /// Whether one of those keeps state, which is to see the frames that this has no room for.
    has_state: bool,
}

/// Where a starting frame goes, beyond the trunk.
#[derive(Default)]
pub(crate) struct Admitted {
    pub(crate) sinks: Vec<usize>,
    pub(crate) branches: Vec<usize>,
}

/// Connected nodes, by their places in the plan's lists.
pub(crate) struct Flow {
    pub(crate) sources: Vec<usize>,
    pub(crate) sinks: Vec<usize>,
    /// Of its trunk's steps.
    periods: Vec<u64>,
    /// The number of its next frame.
    pub(crate) turn: u64,
    tolerance: Option<Duration>,
    /// Where frames may be dropped, they must wait in a queue that can drop them, and not on an engine.
    pub(crate) most_running: Option<usize>,
    running: usize,
}

impl Flow {
    fn new(plan: &Plan, id: usize, turn: u64) -> Self {
        let of = |ports: &[Port]| (0..ports.len()).filter(|&port| ports[port].flow == id).collect();
        let ports = || plan.sources().iter().chain(plan.sinks()).filter(|port| port.flow == id);
        let trunk: Vec<&Step> = plan.steps().iter().filter(|step| (step.flow, step.branch) == (id, None)).collect();
        let mut periods: Vec<u64> = trunk.iter().map(|step| step.every()).collect();
        periods.sort_unstable();
        periods.dedup();
        let batches = trunk.chunk_by(|a, b| a.track() == b.track()).count();
        let (most, slack) = plan.most_running();
        let most = if slack > 0 || periods.len() > 1 { most } else { most.min(batches) };
        Self {
            sources: of(plan.sources()),
            sinks: of(plan.sinks()),
            periods,
            turn,
            tolerance: ports().filter_map(|port| port.stamping.tolerance).min(),
            most_running: (batches > 0 && ports().any(|port| port.queue.is_lossy())).then_some(most),
            running: 0,
        }
    }

    /// Whether its next frame would take one of the trunk's places.
    pub(crate) fn is_limited(&self) -> bool {
        self.most_running.is_some() && self.periods.iter().any(|&period| self.turn.is_multiple_of(period))
    }

    fn is_full(&self) -> bool {
        self.is_limited() && self.most_running.is_some_and(|most| self.running >= most)
    }
}

impl<In, Out> Scheduler<In, Out> {
    /// Counts every skipped sequence number as a loss, for sources that are simulated.
    pub(crate) fn without_skips(mut self) -> Self {
        self.sources.iter_mut().for_each(|inlet| inlet.may_skip = false);
        self
    }

    /// Each flow's first frame has the number `first_frame`.
    pub(crate) fn new(plan: &Plan, first_frame: u64, observer: Option<Observer>) -> Self {
        let mut ids: Vec<usize> = plan.steps().iter().map(|step| step.flow).collect();
        ids.dedup();
        let flow = |port: &Port| ids.partition_point(|&id| id < port.flow);
        let inlet = |port: &Port| Inlet {
            queue: Queue::new(port, flow(port)),
            arrivals: 0,
            last: None,
            may_skip: port.stamping.may_skip,
            is_closed: false,
        };
        let mut used: Vec<usize> = plan.steps().iter().filter_map(|step| step.branch).collect();
        used.dedup();
        let outlet = |(sink, port): (usize, &Port)| {
            let serves = |branch: usize| plan.branches()[branch].contains(&sink);
            let branches = used.iter().copied().filter(|&branch| serves(branch)).collect();
            let has_state = plan.steps().iter().any(|step| step.has_state() && step.branch.is_some_and(serves));
            Outlet { queue: Queue::new(port, flow(port)), period: port.period, branches, has_state }
        };
        let counts = Counts {
            sources: vec![Default::default(); plan.sources().len()],
            pulled: vec![0; plan.sinks().len()],
            skipped: vec![0; plan.sinks().len()],
            drops: Vec::with_capacity(2 * (plan.sources().len() + plan.sinks().len())),
        };
        Self {
            sources: plan.sources().iter().map(inlet).collect(),
            sinks: plan.sinks().iter().enumerate().map(outlet).collect(),
            running: vec![0; plan.branches().len()],
            most_in_branch: plan.most_running().0,
            flows: ids.iter().map(|&id| Flow::new(plan, id, first_frame)).collect(),
            counts,
            observer,
        }
    }

    /// Counts an event, and tells the observer of it.
    pub(crate) fn report(&mut self, event: SessionEvent) {
        match event {
            SessionEvent::Dropped { source, cause, .. } => self.counts.drop_frames(Place::Source(source), cause, 1),
            SessionEvent::Taken { source, .. } => self.counts.sources[source].started += 1,
            SessionEvent::Missed { sink, cause } => self.counts.drop_frames(Place::Sink(sink), cause, 1),
            SessionEvent::Skipped { sink } => self.counts.skipped[sink] += 1,
            SessionEvent::Arrived { .. } | SessionEvent::Started { .. } | SessionEvent::Updated { .. } => {}
        }
        if let Some(observer) = &self.observer {
            observer(event);
        }
    }

    pub(crate) fn has_room(&self, source: usize) -> bool {
        !self.sources[source].queue.blocks()
    }

    /// Its flow's place and next turn, if no frame of `source` is waiting.
    pub(crate) fn next_turn(&self, source: usize) -> Option<(usize, u64)> {
        let queue = &self.sources[source].queue;
        queue.waiting.is_empty().then(|| (queue.flow, self.flows[queue.flow].turn))
    }

    pub(crate) fn last_stamp(&self, source: usize) -> Option<Stamp> {
        self.sources[source].last
    }

    pub(crate) fn arrive(&mut self, source: usize, stamp: Stamp, item: In) {
        let inlet = &mut self.sources[source];
        let arrival = inlet.arrivals;
        inlet.arrivals += 1;
        // Losses show in sequence numbers. A gap in time may be no more than a long exposure.
        let last = inlet.last.replace(stamp).filter(|_| !inlet.may_skip);
        let lost = last.map_or(0, |last| stamp.sequence.saturating_sub(last.sequence).saturating_sub(1));
        let captured = &mut self.counts.sources[source].captured;
        *captured = captured.saturating_add(lost + 1);
        self.counts.drop_frames(Place::Source(source), DropCause::Lost, lost);
        self.report(SessionEvent::Arrived { source, arrival, stamp });
        if let Some((Waiting { arrival, .. }, cause)) = self.sources[source].queue.put(Waiting { arrival, stamp, item })
        {
            self.report(SessionEvent::Dropped { source, arrival, cause });
        }
    }

    pub(crate) fn close(&mut self, source: usize) {
        self.sources[source].is_closed = true;
    }

    /// Closes every source, and drops the frames that have not started.
    pub(crate) fn stop(&mut self) {
        for source in 0..self.sources.len() {
            self.close(source);
            while self.drop_oldest(source, DropCause::Stopped) {}
        }
    }

    /// False if the source's queue is empty.
    fn drop_oldest(&mut self, source: usize, cause: DropCause) -> bool {
        let Some(Waiting { arrival, .. }) = self.sources[source].queue.waiting.pop_front() else { return false };
        self.report(SessionEvent::Dropped { source, arrival, cause });
        true
    }

    /// Whether one of the flow's sources has ended, so that no more of its frames can start.
    fn has_ended(&self, flow: usize) -> bool {
        let has_ended =
            |&source: &usize| self.sources[source].is_closed && self.sources[source].queue.waiting.is_empty();
        self.flows[flow].sources.iter().any(has_ended)
    }

    /// Whether a new frame of this source could never start.
    pub(crate) fn is_futile(&self, source: usize) -> bool {
        self.sources[source].is_closed || self.has_ended(self.sources[source].queue.flow)
    }

    /// Drops the frames that are too old for any partner. True if every source then has one.
    fn match_up(&mut self, index: usize) -> bool {
        loop {
            let flow = &self.flows[index];
            let head = |&source: &usize| Some((self.sources[source].queue.waiting.front()?.stamp.timestamp, source));
            let heads = || flow.sources.iter().map(head);
            let (Some((oldest, source)), Some((newest, _))) = (heads().min().flatten(), heads().max().flatten()) else {
                return false;
            };
            if flow.tolerance.is_none_or(|tolerance| newest - oldest <= tolerance) {
                return true;
            }
            self.drop_oldest(source, DropCause::Unmatched);
            let counts = &mut self.counts.sources[source];
            counts.nearest_miss = Some(counts.nearest_miss.unwrap_or(Duration::MAX).min(newest - oldest));
        }
    }

    /// A flow that has a frame from every source, and no reason to wait. `has_surfaces` tells whether a flow's trunk has
    /// room for the results of a frame with that number.
    pub(crate) fn ready(&mut self, has_surfaces: impl Fn(usize, u64) -> bool) -> Option<usize> {
        (0..self.flows.len()).find(|&index| {
            if self.has_ended(index) {
                for at in 0..self.flows[index].sources.len() {
                    while self.drop_oldest(self.flows[index].sources[at], DropCause::PartnerEnded) {}
                }
            }
            if !self.match_up(index) {
                return false;
            }
            let flow = &self.flows[index];
            let blocks = |&sink: &usize| {
                let Outlet { queue, period, .. } = &self.sinks[sink];
                flow.turn.is_multiple_of(*period) && queue.blocks()
            };
            !flow.is_full() && !flow.sinks.iter().any(blocks) && has_surfaces(index, flow.turn)
        })
    }

    /// Whether a frame may be waiting only for earlier work to end.
    pub(crate) fn awaits_engine(&self) -> bool {
        self.sources.iter().any(|inlet| !inlet.queue.waiting.is_empty() && self.flows[inlet.queue.flow].is_full())
    }

    /// Starts a frame of a flow that is ready, and gives `take` each source's. Call `admit` first.
    pub(crate) fn start(&mut self, index: usize, generation: u64, mut take: impl FnMut(usize, Stamp, In)) {
        let flow = &mut self.flows[index];
        flow.running += usize::from(flow.is_limited());
        flow.turn += 1;
        for at in 0..flow.sources.len() {
            let source = self.flows[index].sources[at];
            if let Some(Waiting { arrival, stamp, item }) = self.sources[source].queue.waiting.pop_front() {
                take(source, stamp, item);
                self.report(SessionEvent::Taken { source, arrival });
            }
        }
        self.report(SessionEvent::Started { generation });
    }

    /// Finds the branches and the sinks that a flow's next frame is to reach. `has_surfaces` tells whether a branch has
    /// room for its results. Each such branch must then end, and each such sink be given the frame or skip it.
    pub(crate) fn admit(&mut self, flow: usize, has_surfaces: impl Fn(usize) -> bool, admitted: &mut Admitted) {
        admitted.sinks.clear();
        admitted.branches.clear();
        for at in 0..self.flows[flow].sinks.len() {
            let sink = self.flows[flow].sinks[at];
            let Outlet { queue, period, branches, has_state } = &mut self.sinks[sink];
            let is_due = self.flows[flow].turn.is_multiple_of(*period);
            let is_free = |&branch: &usize| self.running[branch] < self.most_in_branch && has_surfaces(branch);
            let is_free = branches.iter().all(is_free);
            let refusal = if is_due && queue.refuses() {
                Some(DropCause::QueueFull)
            } else {
                (!is_free).then_some(DropCause::BranchBusy)
            };
            // A branch may have steps that run more often than its sink.
            if is_free && (refusal.is_none() || *has_state) {
                admitted.branches.extend(&*branches);
            }
            match refusal {
                _ if !is_due => self.report(SessionEvent::Skipped { sink }),
                Some(cause) => self.report(SessionEvent::Missed { sink, cause }),
                None => {
                    queue.expected += 1;
                    admitted.sinks.push(sink);
                }
            }
        }
        admitted.branches.sort_unstable();
        admitted.branches.dedup();
        for &branch in &admitted.branches {
            self.running[branch] += 1;
        }
    }

    /// A frame that took one of a trunk's places has ended there.
    pub(crate) fn trunk_ended(&mut self, flow: usize) {
        self.flows[flow].running -= 1;
    }

    /// Likewise, in a branch.
    pub(crate) fn branch_ended(&mut self, branch: usize) {
        self.running[branch] -= 1;
    }

    /// Gives a sink a frame that was admitted to it, or `None` if a gate was shut.
    pub(crate) fn deliver(&mut self, sink: usize, item: Option<Out>) {
        let queue = &mut self.sinks[sink].queue;
        queue.expected -= 1;
        let Some(item) = item else { return self.report(SessionEvent::Skipped { sink }) };
        if let Some((_, cause)) = queue.put(item) {
            self.report(SessionEvent::Missed { sink, cause });
        }
    }

    /// The sink's flow, and its next item.
    pub(crate) fn peek(&self, sink: usize) -> (usize, Option<&Out>) {
        let queue = &self.sinks[sink].queue;
        (queue.flow, queue.waiting.front())
    }

    /// Whether every frame that was pushed for the sink has come to its queue, or never will.
    pub(crate) fn is_settled(&self, sink: usize) -> bool {
        let queue = &self.sinks[sink].queue;
        let sources = &self.flows[queue.flow].sources;
        queue.expected == 0 && sources.iter().any(|&source| self.sources[source].queue.waiting.is_empty())
    }

    /// The sink's next item, or `Some(None)` if there will be no more.
    pub(crate) fn depart(&mut self, sink: usize) -> Option<Option<Out>> {
        let queue = &mut self.sinks[sink].queue;
        let item = queue.waiting.pop_front();
        let flow = queue.flow;
        let is_last = queue.expected == 0;
        self.counts.pulled[sink] += u64::from(item.is_some());
        (item.is_some() || is_last && self.has_ended(flow)).then_some(item)
    }
}

#[cfg(test)]
mod tests;
