//! Carries out the scheduler's decisions: gives a starting frame its surfaces, and submits its steps.
//!
//! A frame's regions are submitted at once, but for those behind a gate, which wait for its verdict. Later frames start
//! meanwhile, and each region still takes its frames in order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::Version;
use super::flight::{Flight, Progress, has_ended};
use super::peek::Tap;
use super::region::{Region, batches, regions};
use crate::frame::Occasion;
use crate::plan::{Place, Plan, Port, Step};
use crate::primitive::Absent;
use crate::profile::{Capture, Profiler, Receipt};
use crate::schedule::{Scheduler, SessionError, SessionEvent};
use crate::surface::{Pool, Surface};
use crate::{Fence, Frame, Stamp};

/// Steps of one stream, for one frame.
pub(crate) struct Batch<'a> {
    pub(crate) steps: Range<usize>,
    /// The profiler's number for the frame.
    pub(crate) number: u64,
    pub(crate) version: &'a Version,
    /// Earlier work of its frame whose results it may not read, but whose failure it shares.
    pub(crate) follows: &'a mut dyn Iterator<Item = Fence>,
    /// For a step, by its number.
    pub(crate) occasion: &'a dyn Fn(usize) -> Occasion,
}

/// Where batches go: to engines, or to a simulated board.
pub(crate) trait Streams {
    /// Queues a batch. `surface` gives what a step, by its number, is to use of a buffer.
    fn submit<'a>(
        &mut self,
        batch: Batch,
        surface: impl Fn(usize, usize) -> &'a Surface,
    ) -> Result<Fence, SessionError>;

    /// Queues a copy to the host's memory, behind the work on `from`. `None` if there are no pixels to copy.
    fn copy_out(&mut self, _from: &Surface, _to: &Surface) -> Option<Fence> {
        None
    }

    /// Reads the `verdict` that a gate has written to `buffer`.
    fn is_open(&mut self, buffer: usize, verdict: &Surface) -> bool;
}

pub(crate) type Frames = Scheduler<(Surface, Capture), Frame>;

/// One flow's regions and frames.
struct Flow {
    regions: Vec<Region>,
    /// How often each region has run, which is the turn of its own buffers' surfaces.
    runs: Vec<usize>,
    /// The oldest first.
    flights: VecDeque<Flight>,
    spare: Vec<Flight>,
}

pub(crate) struct Launcher {
    pub(super) version: Arc<Version>,
    profiler: Option<Arc<Profiler>>,
    flows: Vec<Flow>,
    /// For each buffer: its place among its flow's; what stands in where it is absent; and the last frame that was
    /// written to it, if later frames read that.
    slots: Vec<usize>,
    blanks: Vec<Option<Surface>>,
    latest: Vec<Option<(Surface, Fence)>>,
    pub(super) taps: Vec<Tap>,
}

/// What a launcher works on.
pub(crate) struct Context<'a, S> {
    pub(crate) plan: &'a Plan,
    pub(crate) pools: &'a [Pool],
    pub(crate) scheduler: &'a mut Frames,
    pub(crate) streams: &'a mut S,
}

/// The surface whose turn it is in a region's run number `turn`.
pub(super) fn in_turn(pool: &Pool, turn: usize) -> &Surface {
    &pool.surfaces()[turn % pool.surfaces().len()]
}

impl Flow {
    /// Whether the trunk or a branch has room for its results in frame number `turn`.
    fn has_surfaces(&self, pools: &[Pool], branch: Option<usize>, turn: u64) -> bool {
        let due = self.regions.iter().filter(|region| region.branch == branch && turn.is_multiple_of(region.period));
        due.flat_map(|region| &region.writes).all(|&buffer| pools[buffer].has_free())
    }
}

impl Launcher {
    pub(crate) fn new(
        plan: &Plan,
        pools: &[Pool],
        scheduler: &Frames,
        version: Version,
        profiler: Option<Arc<Profiler>>,
    ) -> Self {
        let mut slots = vec![0; plan.buffers().len()];
        let mut next = 0;
        let flow = |(steps, flow): (&[Step], &crate::schedule::Flow)| {
            let sources = flow.sources.iter().map(|&source| plan.sources()[source].buffer);
            let mut buffers: Vec<usize> = sources.chain(steps.iter().flat_map(Step::outputs)).collect();
            buffers.sort_unstable();
            buffers.dedup();
            buffers.iter().enumerate().for_each(|(slot, &buffer)| slots[buffer] = slot);
            next += steps.len();
            let regions = regions(plan, next - steps.len()..next);
            let branches = steps.chunk_by(|a, b| a.branch == b.branch).count();
            let most = plan.frames_in_flight + branches * plan.most_running().0;
            let flight = |_| Flight::new([flow.sources.len(), regions.len(), buffers.len(), flow.sinks.len()]);
            let spare = (0..most).map(flight).collect();
            Flow { runs: vec![0; regions.len()], regions, flights: VecDeque::with_capacity(most), spare }
        };
        let flows = plan.steps().chunk_by(|a, b| a.flow == b.flow).zip(&scheduler.flows).map(flow).collect();
        let blank = |(buffer, pool): (&crate::plan::Buffer, &Pool)| {
            pool.surfaces().last().filter(|_| buffer.has_blank).cloned()
        };
        let blanks = plan.buffers().iter().zip(pools).map(blank).collect();
        Self {
            version: Arc::new(version),
            profiler,
            flows,
            slots,
            blanks,
            latest: vec![None; plan.buffers().len()],
            taps: Vec::new(),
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
        if let Some(profiler) = &self.profiler {
            profiler.captured(source, capture);
        }
        scheduler.arrive(source, stamp, (surface, capture));
    }

    /// Makes `version` that of the frames which start from now on, and returns the one before.
    pub(crate) fn update(&mut self, scheduler: &mut Frames, version: Version) -> Arc<Version> {
        let version = Version { generation: self.version.generation + 1, ..version };
        scheduler.report(SessionEvent::Updated { generation: version.generation });
        std::mem::replace(&mut self.version, Arc::new(version))
    }

    /// Whether frame number `turn` of a flow could start now, as far as its surfaces go.
    pub(crate) fn has_room(&self, pools: &[Pool], flow: usize, turn: u64) -> bool {
        !self.flows[flow].spare.is_empty() && self.flows[flow].has_surfaces(pools, None, turn)
    }

    /// The number of a flow's oldest frame that one of `sinks` may still get.
    pub(super) fn undelivered(&self, flow: usize, sinks: &[usize]) -> Option<u64> {
        let is_awaited = |flight: &&Flight| flight.admitted.sinks.iter().any(|sink| sinks.contains(sink));
        self.flows[flow].flights.iter().find(is_awaited).map(|flight| flight.turn)
    }

    /// Whether a frame waits for a gate's verdict.
    pub(crate) fn awaits_gate(&self) -> bool {
        let mut flights = self.flows.iter().flat_map(|flow| &flow.flights);
        flights.any(|flight| (0..flight.regions.len()).any(|region| flight.is_waiting(region)))
    }

    /// Takes the started frames as far as they can go, and starts every frame that can start. True if any got further.
    pub(crate) fn advance(&mut self, context: &mut Context<impl Streams>) -> Result<bool, SessionError> {
        let mut has_advanced = false;
        for flow in 0..self.flows.len() {
            has_advanced |= self.follow(context, flow, 0)?;
        }
        let pools = context.pools;
        while let Some(flow) = context.scheduler.ready(|flow, turn| self.has_room(pools, flow, turn)) {
            self.start(context, flow);
            self.follow(context, flow, self.flows[flow].flights.len() - 1)?;
            has_advanced = true;
        }
        Ok(has_advanced)
    }

    /// Gives back the surfaces that were kept for later frames.
    pub(crate) fn forget_state(&mut self) {
        self.latest.fill(None);
        self.blanks.fill(None);
    }

    fn start(&mut self, Context { plan, pools, scheduler, .. }: &mut Context<impl Streams>, index: usize) {
        let flow = &mut self.flows[index];
        let mut flight = flow.spare.pop().expect("a flow is ready only if it has a flight to spare");
        let turn = scheduler.flows[index].turn;
        flight.turn = turn;
        flight.is_in_trunk = scheduler.flows[index].is_limited();
        flight.version = Some(self.version.clone());
        flight.stamps.clear();
        scheduler.admit(index, |branch| flow.has_surfaces(pools, Some(branch), turn), &mut flight.admitted);
        scheduler.start(index, self.version.generation, |source, stamp, (surface, capture)| {
            flight.slots[self.slots[plan.sources()[source].buffer]].surface = Some(surface);
            flight.stamps.push((stamp, capture));
        });
        for (region, progress) in flow.regions.iter().zip(&mut flight.regions) {
            let is_admitted = region.branch.is_none_or(|branch| flight.admitted.branches.contains(&branch));
            let is_due = is_admitted && turn.is_multiple_of(region.period);
            *progress = if is_due || is_admitted && region.is_held { Progress::Waiting } else { Progress::Over };
            for &buffer in region.writes.iter().filter(|_| is_due) {
                flight.slots[self.slots[buffer]].surface = pools[buffer].take();
            }
        }
        if let Some(profiler) = &self.profiler {
            let waiting = || flow.regions.iter().enumerate().filter(|&(at, _)| flight.is_waiting(at));
            let steps = waiting().flat_map(|(_, region)| region.steps.clone()).map(Place::Step);
            let places = steps.chain(flight.admitted.sinks.iter().copied().map(Place::Sink));
            let captures = flight.stamps.iter().map(|&(_, capture)| capture);
            let sources = scheduler.flows[index].sources.iter().copied().zip(captures);
            let is_wanted =
                scheduler.flows[index].sinks.iter().any(|&sink| turn.is_multiple_of(plan.sinks()[sink].period));
            let batches = waiting().map(|(_, region)| region.batches).sum();
            flight.number =
                profiler.start(profiler.now(), sources, places, batches, is_wanted && flight.admitted.sinks.is_empty());
        }
        flow.flights.push_back(flight);
    }

    /// Takes a flow's flights, from number `first` on, as far as they can go. True if one was submitted or delivered.
    fn follow(&mut self, context: &mut Context<impl Streams>, flow: usize, first: usize) -> Result<bool, SessionError> {
        let mut has_advanced = false;
        let mut at = first;
        while at < self.flows[flow].flights.len() {
            let mut has_moved = false;
            for region in 0..self.flows[flow].regions.len() {
                has_moved |= self.try_region(context, [flow, at, region])?;
            }
            has_moved |= self.deliver(context, flow, at);
            has_advanced |= has_moved;
            let Flow { regions, flights, spare, .. } = &mut self.flows[flow];
            let flight = &mut flights[at];
            let is_new = flight.turn + 1 == context.scheduler.flows[flow].turn;
            if flight.poll() || has_moved || is_new {
                report_ends(flight, regions, context.scheduler, flow);
                flight.release(regions, &self.slots, |sink| context.plan.sinks()[sink].buffer);
            }
            if flight.is_over() {
                flight.version = None;
                spare.extend(flights.remove(at));
            } else {
                at += 1;
            }
        }
        Ok(has_advanced)
    }

    /// Submits a flight's region or leaves it out, unless it must wait or is done with. True if it did either.
    fn try_region(
        &mut self,
        context: &mut Context<impl Streams>,
        [flow, at, index]: [usize; 3],
    ) -> Result<bool, SessionError> {
        let Flow { regions, flights, .. } = &mut self.flows[flow];
        let region = &regions[index];
        let is_behind = |earlier: &Flight| region.follows.iter().any(|&other| earlier.is_waiting(other));
        if !flights[at].is_waiting(index)
            || region.needs.iter().any(|&other| flights[at].is_waiting(other))
            || flights.range(..at).any(is_behind)
        {
            return Ok(false);
        }
        let flight = &mut flights[at];
        let mut runs = flight.turn.is_multiple_of(region.period);
        for &gate in &region.gates {
            let slot = &mut flight.slots[self.slots[gate]];
            runs = match slot.fence.as_ref().zip(slot.surface.as_ref()).filter(|_| runs) {
                None => false,
                Some((fence, _)) if !has_ended(fence) => return Ok(false),
                // What is behind a gate that failed must fail too, and not pass for shut.
                Some((fence, _)) if fence.failure().is_some() => true,
                Some((_, verdict)) => *slot.is_open.get_or_insert_with(|| context.streams.is_open(gate, verdict)),
            };
        }
        // What a failed frame left would fail every later one, so state starts afresh.
        for &buffer in region.state.iter().chain(&region.keeps) {
            self.latest[buffer].take_if(|(_, fence)| fence.failure().is_some());
        }
        let latest = |buffer: usize| self.latest[buffer].as_ref().map(|(surface, _)| surface.clone());
        if runs {
            for &buffer in &region.state {
                flight.slots[self.slots[buffer]].recalled.get_or_insert_with(|| latest(buffer));
            }
            self.submit(context, [flow, at, index])?;
        } else {
            for &buffer in &region.writes {
                flight.slots[self.slots[buffer]].surface = latest(buffer);
            }
            if let Some(profiler) = &self.profiler {
                profiler.leave_out(flight.number, region.steps.clone(), region.batches);
            }
            flight.regions[index] = Progress::Over;
        }
        Ok(true)
    }

    fn submit(
        &mut self,
        context: &mut Context<impl Streams>,
        [flow, at, index]: [usize; 3],
    ) -> Result<(), SessionError> {
        let Context { plan, pools, streams, scheduler } = context;
        let Flow { regions, runs, flights, .. } = &mut self.flows[flow];
        let region = &regions[index];
        let flight = &mut flights[at];
        let turn = runs[index];
        runs[index] += 1;
        let mut next = region.steps.start;
        let mut last = None;
        let primes = region.state.iter().any(|&kept| matches!(flight.slots[self.slots[kept]].recalled, Some(None)));
        for steps in batches(&plan.steps()[region.steps.clone()]) {
            let numbers = next..next + steps.len();
            next = numbers.end;
            if steps[0].primes && !primes {
                self.profiler.iter().for_each(|profiler| profiler.leave_out(flight.number, numbers.clone(), 1));
                continue;
            }
            let slot = |buffer: usize| &flight.slots[self.slots[buffer]];
            let surface = |step: usize, buffer: usize| {
                let Step { inputs, stand_ins, recalls, output, .. } = &plan.steps()[step];
                let stand_in =
                    inputs.iter().zip(stand_ins).find(|(input, _)| **input == buffer).and_then(|(_, rule)| *rule);
                let swapped = plan.buffers()[buffer].swapped_for.filter(|_| !primes);
                let kept = recalls.filter(|_| buffer != *output).or(swapped);
                let recalled = kept.and_then(|kept| slot(kept).recalled.as_ref()?.as_ref());
                let is_empty = stand_in == Some(Absent::Empty) && slot(buffer).fence.is_none();
                let own = slot(buffer).surface.as_ref().filter(|_| !is_empty);
                // The other buffers' surfaces are taken in turn: streams hold a write back until the last readers are done.
                recalled.or(own).or(self.blanks[buffer].as_ref()).unwrap_or_else(|| in_turn(&pools[buffer], turn))
            };
            let occasion = |step: usize| {
                let Step { inputs, stand_ins, clock, .. } = &plan.steps()[step];
                let place = scheduler.flows[flow].sources.partition_point(|source| source < clock);
                let is_absent =
                    |(&input, rule): (&usize, &Option<Absent>)| rule.is_some() && slot(input).fence.is_none();
                Occasion::new(flight.stamps[place].0, inputs.iter().zip(stand_ins).map(is_absent))
            };
            let verdicts = region.gates.iter().filter_map(|&gate| slot(gate).fence.clone());
            let failed = verdicts.filter(|fence| fence.failure().is_some()).take(1);
            // What reads the frame before must still fail with the picture that its own frame keeps.
            let swapped = steps.iter().flat_map(|step| &step.inputs).filter_map(|&it| plan.buffers()[it].swapped_for);
            let kept = swapped.chain(steps.iter().filter_map(|step| step.recalls));
            let batch = Batch {
                occasion: &occasion,
                steps: numbers.clone(),
                number: flight.number,
                version: flight.version.as_deref().unwrap_or(&self.version),
                follows: &mut failed.chain(kept.filter_map(|kept| slot(kept).fence.clone())),
            };
            let fence = streams.submit(batch, surface)?;
            let is_due =
                |tap: &&mut Tap| tap.taken.is_none() && numbers.contains(&tap.step) && flight.turn >= tap.first_turn;
            for tap in self.taps.iter_mut().filter(is_due) {
                let fences = tap.copies.iter().map(|(buffer, copy)| streams.copy_out(surface(tap.step, *buffer), copy));
                tap.taken = fences.collect::<Option<_>>().map(|fences| (occasion(tap.step).stamp, fences));
            }
            for output in steps.iter().flat_map(Step::outputs) {
                flight.slots[self.slots[output]].fence = Some(fence.clone());
            }
            last = Some(fence);
        }
        for &buffer in &region.keeps {
            let slot = &flight.slots[self.slots[buffer]];
            let surface = slot.surface.as_ref().unwrap_or_else(|| in_turn(&pools[buffer], turn));
            self.latest[buffer] = slot.fence.clone().map(|fence| (surface.clone(), fence));
        }
        let is_counted = region.branch.is_some() || flight.is_in_trunk;
        flight.regions[index] = last.filter(|_| is_counted).map_or(Progress::Over, Progress::Running);
        Ok(())
    }

    /// Gives a flight to the sinks whose steps have been submitted or left out. True if there was one.
    fn deliver(&mut self, Context { plan, scheduler, .. }: &mut Context<impl Streams>, flow: usize, at: usize) -> bool {
        let Flow { regions, flights, .. } = &mut self.flows[flow];
        let Flight { turn, number, version, stamps, regions: progress, slots, admitted, .. } = &mut flights[at];
        let version = version.as_ref().unwrap_or(&self.version);
        let before = admitted.sinks.len();
        admitted.sinks.retain(|&sink| {
            let Port { buffer, clock, .. } = plan.sinks()[sink];
            let is_waiting = |(region, progress): (&Region, &Progress)| {
                matches!(progress, Progress::Waiting) && region.writes.contains(&buffer)
            };
            if regions.iter().zip(&*progress).any(is_waiting) {
                return true;
            }
            let slot = &slots[self.slots[buffer]];
            let receipt = Receipt::new(self.profiler.as_ref(), *number, sink);
            let place = scheduler.flows[flow].sources.partition_point(|&source| source < clock);
            let frame = match slot.surface.clone().zip(slot.fence.clone()) {
                Some((surface, fence)) => Some(Frame {
                    surface: surface.read_only(),
                    spec: version.specs[sink].clone(),
                    stamp: stamps[place].0,
                    source: plan.sources()[clock].node,
                    generation: version.generation,
                    turn: *turn,
                    fence,
                    receipt,
                }),
                None => {
                    receipt.skip();
                    None
                }
            };
            scheduler.deliver(sink, frame);
            false
        });
        admitted.sinks.len() < before
    }
}

/// Tells the scheduler of the trunk and the branches in which a flight has no work left.
fn report_ends(flight: &mut Flight, regions: &[Region], scheduler: &mut Frames, flow: usize) {
    let has_left = |branch: Option<usize>| {
        let mut own = regions.iter().zip(&flight.regions).filter(|(region, _)| region.branch == branch);
        own.all(|(_, progress)| matches!(progress, Progress::Over))
    };
    if flight.is_in_trunk && has_left(None) {
        flight.is_in_trunk = false;
        scheduler.trunk_ended(flow);
    }
    for branch in flight.admitted.branches.extract_if(.., |&mut branch| has_left(Some(branch))) {
        scheduler.branch_ended(branch);
    }
}
