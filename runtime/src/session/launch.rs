//! Carries out the scheduler's decisions: gives a starting frame its surfaces, and submits its steps.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use crate::plan::{Place, Plan, Port, Step};
use crate::profile::{Capture, Profiler, Receipt};
use crate::schedule::{Admitted, Scheduler, SessionError};
use crate::surface::{Pool, Surface};
use crate::sync::Deadline;
use crate::{Fence, Frame, FrameSpec, Stamp};

/// Where batches go: to engines, or to a simulated board.
pub(crate) trait Streams {
    /// Queues `steps`, which are of one stream, for frame `number`. `surface` gives what a step, by its number, is
    /// to use of a buffer.
    fn submit<'a>(
        &mut self,
        steps: Range<usize>,
        number: u64,
        surface: impl Fn(usize, usize) -> &'a Surface,
    ) -> Result<Fence, SessionError>;
}

pub(crate) type Frames = Scheduler<(Surface, Capture), Frame>;

/// A branch's frame that is running. It keeps its inputs out of their pools, so that their writer never waits to reuse one.
#[derive(Default)]
struct BranchRun {
    fence: Option<Fence>,
    inputs: Vec<Surface>,
}

pub(crate) struct Launcher {
    /// For each sink.
    pub(super) specs: Vec<Arc<FrameSpec>>,
    profiler: Option<Arc<Profiler>>,
    /// For each flow whose running frames are limited.
    trunks: Vec<VecDeque<Fence>>,
    /// For each branch.
    branches: Vec<[BranchRun; crate::plan::LOSSY_RUNNING]>,
    /// For each step that recalls: the picture that the last frame kept, and its writer's fence.
    kept: Vec<Option<(Surface, Fence)>>,
    /// While a frame starts: the surfaces that are not taken in turn, each buffer's last writer, each source's times,
    /// and where it goes.
    surfaces: Vec<Option<Surface>>,
    fences: Vec<Option<Fence>>,
    stamps: Vec<(Stamp, Capture)>,
    admitted: Admitted,
}

fn batches<'a>(plan: &'a Plan, steps: &Range<usize>) -> impl Iterator<Item = &'a [Step]> + use<'a> {
    plan.steps()[steps.clone()].chunk_by(|a, b| a.lane == b.lane)
}

/// The surface whose turn it is in a flow's frame number `turn`.
pub(super) fn in_turn(pool: &Pool, turn: usize) -> &Surface {
    &pool.surfaces()[turn % pool.surfaces().len()]
}

fn has_ended(fence: &Fence) -> bool {
    fence.settle(Deadline::after(Duration::ZERO))
}

impl Launcher {
    pub(crate) fn new(plan: &Plan, scheduler: &Frames, profiler: Option<Arc<Profiler>>) -> Self {
        Self {
            specs: plan.sinks().iter().map(|sink| sink.spec.clone()).collect(),
            profiler,
            trunks: vec![VecDeque::new(); scheduler.flows.len()],
            branches: plan.branches().iter().map(|_| Default::default()).collect(),
            kept: vec![None; plan.steps().len()],
            surfaces: vec![None; plan.buffers().len()],
            fences: vec![None; plan.buffers().len()],
            stamps: vec![Default::default(); plan.sources().len()],
            admitted: Admitted {
                sinks: Vec::with_capacity(plan.sinks().len()),
                branches: Vec::with_capacity(plan.branches().iter().map(Vec::len).sum()),
            },
        }
    }

    /// Queues a frame that the scheduler has room for. `clock` is the time on the clock that its stamp should be on.
    pub(crate) fn arrive(
        &self,
        scheduler: &mut Frames,
        source: usize,
        (surface, stamp): (Surface, Stamp),
        mut capture: Capture,
        clock: Option<Duration>,
    ) {
        let previous = scheduler.last_stamp(source).map(|last| last.timestamp);
        let age =
            clock.and_then(|clock| scheduler.counts.sources[source].bad_stamps.age(stamp.timestamp, previous, clock));
        capture.age = age.unwrap_or_default().as_nanos() as u64;
        capture.sequence = stamp.sequence;
        self.profiler.iter().for_each(|profiler| profiler.captured(source, capture));
        scheduler.arrive(source, stamp, (surface, capture));
    }

    /// Starts every frame that can start. True if there was one.
    pub(crate) fn advance(
        &mut self,
        plan: &Plan,
        pools: &[Pool],
        scheduler: &mut Frames,
        streams: &mut impl Streams,
    ) -> Result<bool, SessionError> {
        self.poll(scheduler);
        let mut has_started = false;
        while let Some(flow) = scheduler.ready(|sink| pools[plan.sinks()[sink].buffer].has_free()) {
            self.take_surfaces(plan, pools, scheduler, flow);
            let outcome = self.submit_and_deliver(plan, pools, scheduler, streams, flow);
            self.surfaces.fill(None);
            has_started = outcome.map(|()| true)?;
        }
        Ok(has_started)
    }

    /// Gives back the surfaces that were kept for a next frame.
    pub(crate) fn forget_state(&mut self) {
        self.kept.fill(None);
    }

    /// Tells the scheduler of the work that has ended.
    fn poll(&mut self, scheduler: &mut Frames) {
        for (flow, running) in self.trunks.iter_mut().enumerate() {
            while running.front().is_some_and(has_ended) {
                running.pop_front();
                scheduler.trunk_ended(flow);
            }
        }
        for (branch, runs) in self.branches.iter_mut().enumerate() {
            for run in runs.iter_mut().filter(|run| run.fence.as_ref().is_some_and(has_ended)) {
                run.fence = None;
                run.inputs.clear();
                scheduler.branch_ended(branch);
            }
        }
    }

    fn take_surfaces(&mut self, plan: &Plan, pools: &[Pool], scheduler: &mut Frames, flow: usize) {
        scheduler.start(flow, |source, stamp, (surface, capture)| {
            self.surfaces[plan.sources()[source].buffer] = Some(surface);
            self.stamps[source] = (stamp, capture);
        });
        let lent = |step: usize| Some(plan.steps()[step].output).filter(|&buffer| plan.buffers()[buffer].is_lent);
        scheduler.admit(
            flow,
            |steps| steps.filter_map(lent).all(|buffer| pools[buffer].has_free()),
            &mut self.admitted,
        );
        let branches = self.admitted.branches.iter().flat_map(|(_, steps)| steps.clone());
        for buffer in scheduler.flows[flow].trunk.clone().chain(branches).filter_map(lent) {
            self.surfaces[buffer] = pools[buffer].take();
        }
    }

    /// Returns the last batch's fence.
    fn submit(
        &mut self,
        plan: &Plan,
        pools: &[Pool],
        streams: &mut impl Streams,
        steps: &Range<usize>,
        (turn, number): (usize, u64),
    ) -> Result<Option<Fence>, SessionError> {
        // The other buffers' surfaces are taken in turn: streams hold a write back until the last readers are done.
        let surface = |step: usize, buffer: usize| match &self.kept[step] {
            Some((kept, _)) if buffer != plan.steps()[step].output => kept,
            _ => self.surfaces[buffer].as_ref().unwrap_or_else(|| in_turn(&pools[buffer], turn)),
        };
        let mut next = steps.start;
        let mut last = None;
        for steps in batches(plan, steps) {
            let fence = streams.submit(next..next + steps.len(), number, surface)?;
            steps.iter().for_each(|step| self.fences[step.output] = Some(fence.clone()));
            next += steps.len();
            last = Some(fence);
        }
        Ok(last)
    }

    fn submit_and_deliver(
        &mut self,
        plan: &Plan,
        pools: &[Pool],
        scheduler: &mut Frames,
        streams: &mut impl Streams,
        index: usize,
    ) -> Result<(), SessionError> {
        let flow = &scheduler.flows[index];
        let number = self.profiler.as_ref().map_or(0, |profiler| {
            let parts = || [&flow.trunk].into_iter().chain(self.admitted.branches.iter().map(|(_, steps)| steps));
            let places =
                parts().cloned().flatten().map(Place::Step).chain(self.admitted.sinks.iter().copied().map(Place::Sink));
            let sources = flow.sources.iter().map(|&source| (source, self.stamps[source].1));
            profiler.start(profiler.now(), sources, places, parts().map(|steps| batches(plan, steps).count()).sum())
        });
        let turn = flow.started;
        let is_limited = flow.most_running.is_some();
        let id = plan.sources()[flow.sources[0]].flow;
        // State that a failed frame left would fail every later one, so it starts afresh.
        self.kept.iter_mut().for_each(|kept| _ = kept.take_if(|(_, fence)| fence.failure().is_some()));
        let fence = self.submit(plan, pools, streams, &flow.trunk, (turn, number))?;
        self.trunks[index].extend(fence.filter(|_| is_limited));
        for at in 0..self.admitted.branches.len() {
            let (branch, steps) = self.admitted.branches[at].clone();
            if let Some(fence) = self.submit(plan, pools, streams, &steps, (turn, number))?
                && let Some(run) = self.branches[branch].iter_mut().find(|run| run.fence.is_none())
            {
                run.fence = Some(fence);
                let inputs = plan.steps()[steps].iter().flat_map(|step| &step.inputs);
                run.inputs.extend(inputs.filter_map(|&input| self.surfaces[input].clone()));
            }
        }
        for &sink in &self.admitted.sinks {
            let Port { buffer, clock, .. } = plan.sinks()[sink];
            if let Some((surface, fence)) = self.surfaces[buffer].clone().zip(self.fences[buffer].clone()) {
                let spec = self.specs[sink].clone();
                let stamp = self.stamps[clock].0;
                let receipt = Receipt::new(self.profiler.as_ref(), number, sink);
                scheduler.deliver(sink, Frame { surface: surface.read_only(), spec, stamp, fence, receipt });
            }
        }
        let ours = plan.steps().iter().zip(&mut self.kept).filter(|(step, _)| step.flow == id);
        for (buffer, kept) in ours.filter_map(|(step, kept)| Some((step.recalls?, kept))) {
            let surface = self.surfaces[buffer].as_ref().unwrap_or_else(|| in_turn(&pools[buffer], turn));
            *kept = self.fences[buffer].clone().map(|fence| (surface.clone(), fence));
        }
        Ok(())
    }
}
