//! Streams with no threads: each runs its batches in order, as work on the board's resources.

use std::collections::{BTreeMap, VecDeque};

use super::audit::{Audit, Contents, Slot};
use super::cost::StepModel;
use super::fault::Faults;
use super::host::Board;
use super::resources::{Resources, Work, Worker};
use super::surfaces::slot;
use super::{FaultKind, Setup, SimError};
use crate::frame::Occasion;
use crate::graph::is_open;
use crate::hal::Label;
use crate::plan::{Place, Plan, Track};
use crate::primitive::{MAX_INPUTS, MAX_OPERANDS};
use crate::record::{BatchRecord, Observer, ProgramRecord, Ticket};
use crate::session::{self, Streams};
use crate::stream::{Dependency, order};
use crate::surface::{Pool, Surface};
use crate::{EngineKind, Failure, Fence, SessionError};

/// A GPU batch's way through the driver.
#[derive(Clone, Copy, Default)]
struct Wake {
    from: u64,
    takes: u64,
}

/// The GPU's driver, which a session's threads call one at a time.
#[derive(Default)]
pub(super) struct Driver {
    free_from: u64,
    /// By each batch's first step.
    last_calls: BTreeMap<usize, u64>,
}

impl Driver {
    fn call(&mut self, step: usize, model: &StepModel, now: u64) -> Wake {
        let rest = self.last_calls.insert(step, now).map_or(u64::MAX, |last| now - last);
        let wake = Wake { from: self.free_from.max(now), takes: model.wake_after(rest) };
        self.free_from = wake.from + wake.takes;
        wake
    }
}

/// One step's surfaces in one frame.
struct Operands {
    /// Its inputs, then its outputs.
    slots: heapless::Vec<Slot, { MAX_OPERANDS + 1 }>,
    expected: heapless::Vec<Option<Contents>, MAX_INPUTS>,
    occasion: Occasion,
}

struct Batch {
    operands: Vec<Operands>,
    dependencies: Vec<Dependency>,
    /// A GPU's stream lets go of its surfaces long before its work ends. The others keep theirs.
    _held: Vec<Surface>,
    wake: Wake,
    fence: Fence,
    record: BatchRecord,
}

enum Phase {
    /// For a batch, or for the fences that the first one follows.
    Waiting,
    Waking,
    /// The step after those that the batch's record has, since that time.
    Running(u64),
}

pub(super) struct Stream {
    track: Track,
    worker: Worker,
    engine_faults: Faults,
    batches: VecDeque<Batch>,
    submitted: u64,
    phase: Phase,
    last_ended: u64,
}

/// Surfaces wait for their fences when they are freed, and a simulation can end early.
impl Drop for Stream {
    fn drop(&mut self) {
        self.batches.iter().for_each(|batch| batch.fence.issue(Some(Failure::new("the simulation ended"))));
    }
}

impl Stream {
    pub(super) fn new(track: Track, setup: &Setup, resources: &mut Resources) -> Self {
        Self {
            track,
            worker: resources.new_worker(),
            engine_faults: Faults::of_hardware(&setup.faults, &track.lane.engine().to_string()),
            batches: VecDeque::new(),
            submitted: 0,
            phase: Phase::Waiting,
            last_ended: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    /// Does what it can at this instant. True if there was something.
    pub(super) fn poll(&mut self, board: &mut Board) -> Result<bool, SimError> {
        let Some(batch) = self.batches.front_mut() else { return Ok(false) };
        let is_lost = self.engine_faults.has(FaultKind::LoseEngine, board.now);
        let lost = || Failure::new(format_args!("the {} was lost", self.track.lane.engine()));
        let failure = match self.phase {
            Phase::Waiting if batch.dependencies.iter().all(|earlier| earlier.fence.is_issued()) => {
                let Wake { from, takes } = batch.wake;
                let has_run_on = self.last_ended == board.now && board.now > batch.record.ticket.submitted;
                let wake = match self.track.lane.engine() {
                    EngineKind::DEVICE if has_run_on => (from + takes).saturating_sub(board.now),
                    EngineKind::DEVICE => from.saturating_sub(board.now) + takes,
                    _ if has_run_on => 0,
                    _ => board.steps[batch.record.ticket.first_step].wake_after(board.now - self.last_ended),
                } as f64;
                board.resources.start(self.worker, Work::delay(wake));
                self.phase = Phase::Waking;
                return Ok(true);
            }
            Phase::Running(since) if is_lost => {
                board.resources.cancel(self.worker);
                batch.end_step(board, since)?;
                Some(lost())
            }
            Phase::Waiting => return Ok(false),
            _ if board.resources.is_busy(self.worker) => return Ok(false),
            Phase::Waking => {
                let mut needed = batch.dependencies.iter().filter(|earlier| earlier.needs_result);
                needed.find_map(|earlier| earlier.fence.failure()).or(is_lost.then(lost))
            }
            Phase::Running(since) => batch.end_step(board, since)?,
        };
        if failure.is_none() && batch.record.programs.len() < batch.operands.len() {
            batch.begin_step(board, self.worker);
            self.phase = Phase::Running(board.now);
            return Ok(true);
        }
        (batch.record.ended, batch.record.has_failed) = (board.now, failure.is_some());
        batch.record.follow(&mut self.last_ended);
        board.profiler.observe(&batch.record);
        batch.fence.issue(failure);
        self.batches.pop_front();
        (self.phase, board.has_changed) = (Phase::Waiting, true);
        Ok(true)
    }
}

impl Batch {
    /// The step that is next or running.
    fn step(&self) -> (usize, &Operands) {
        let done = self.record.programs.len();
        (self.record.ticket.first_step + done, &self.operands[done])
    }

    fn begin_step(&self, board: &mut Board, worker: Worker) {
        let (index, Operands { slots, expected, .. }) = self.step();
        slots.iter().zip(expected).for_each(|(&slot, &contents)| board.audit.begin_read(slot, contents));
        for &slot in &slots[expected.len()..] {
            board.audit.begin_write(slot, (self.record.ticket.frame, Place::Step(index)));
        }
        let StepModel { work, faults, .. } = &board.steps[index];
        board.resources.start(worker, work.slowed(faults.factor(board.now)));
    }

    fn end_step(&mut self, board: &mut Board, since: u64) -> Result<Option<Failure>, SimError> {
        let (index, Operands { slots, expected, occasion }) = self.step();
        slots[..expected.len()].iter().for_each(|&slot| board.audit.end_read(slot));
        slots[expected.len()..].iter().for_each(|&slot| board.audit.end_write(slot));
        board.surfaces.compute(board.plan, index, slots, *occasion)?;
        let (label, span, execution) = (Label::copy().clone(), [since, board.now], board.now - since);
        self.record.programs.push(ProgramRecord { label, span, setup: 0, execution, teardown: 0, modelled: None });
        let fails = |(kind, _)| matches!(kind, FaultKind::Fail(chance) if board.random.f64() < chance);
        let has_failed = board.steps[index].faults.at(since).any(fails);
        Ok(has_failed.then(|| Failure::new(format_args!("{} failed", board.plan.steps()[index].title()))))
    }
}

/// What the launcher submits to.
pub(super) struct Submission<'a, 'plan> {
    pub(super) plan: &'plan Plan,
    pub(super) pools: &'a [Pool],
    pub(super) audit: &'a mut Audit<'plan>,
    pub(super) streams: &'a mut [Stream],
    pub(super) models: &'a [StepModel],
    pub(super) driver: &'a mut Driver,
    pub(super) chances: Option<&'a [f64]>,
    pub(super) random: &'a mut fastrand::Rng,
    pub(super) now: u64,
}

impl Streams for Submission<'_, '_> {
    fn submit<'a>(
        &mut self,
        session::Batch { steps, number: frame, version, follows, occasion }: session::Batch,
        surface: impl Fn(usize, usize) -> &'a Surface,
    ) -> Result<Fence, SessionError> {
        let first_step = steps.start;
        let steps = &self.plan.steps()[steps];
        self.audit.check_generation(frame, version.generation);
        let id = self.streams.iter().take_while(|stream| stream.track != steps[0].track()).count();
        // Real streams count up from 1, and may be given these surfaces.
        let fence = Fence::new(u64::MAX - id as u64, None);
        let (stream, mut dependencies) = (&mut self.streams[id], Vec::new());
        stream.submitted += 1;
        fence.rearm(stream.submitted);
        let uses = |index: usize| {
            let step = &self.plan.steps()[index];
            step.inputs.iter().map(|&input| (input, false)).chain(step.outputs().map(|output| (output, true)))
        };
        let (numbers, surface) = (first_step..first_step + steps.len(), &surface);
        let accesses = || {
            numbers.clone().flat_map(|index| uses(index).map(move |(buffer, writes)| (surface(index, buffer), writes)))
        };
        order(accesses, &fence, &mut dependencies)?;
        dependencies.extend(follows.map(|fence| Dependency { fence, needs_result: true }));
        let operands = numbers.clone().zip(steps).map(|(index, step)| {
            let swapped = |buffer: usize| self.plan.buffers()[buffer].swapped_for;
            let pools = |buffer: usize| [buffer].into_iter().chain(step.recalls).chain(swapped(buffer));
            let place = |(buffer, _)| slot(self.pools, pools(buffer), surface(index, buffer));
            let slots: heapless::Vec<Slot, _> = uses(index).map(place).collect();
            let expect = |input: usize| {
                let slot = slots[input];
                let own = self.audit.expect(slot, step.origins[input], frame);
                match (step.stand_ins[input], step.recalls.or(swapped(step.inputs[input]))) {
                    (Some(_), _) => self.audit.promised(slot),
                    (_, Some(_)) => self.audit.promised(slot).or(Some(own)),
                    _ => Some(own),
                }
            };
            let expected = (0..step.inputs.len()).map(expect).collect();
            for &slot in &slots[step.inputs.len()..] {
                self.audit.promise(slot, (frame, Place::Step(index)));
            }
            Operands { expected, slots, occasion: occasion(index) }
        });
        let is_on_host = steps[0].lane.engine() != EngineKind::DEVICE;
        stream.batches.push_back(Batch {
            operands: operands.collect(),
            dependencies,
            _held: accesses().filter(|_| is_on_host).map(|(surface, _)| surface.clone()).collect(),
            wake: if is_on_host {
                Wake::default()
            } else {
                self.driver.call(first_step, &self.models[first_step], self.now)
            },
            fence: fence.clone(),
            record: BatchRecord { ticket: Ticket { submitted: self.now, frame, first_step }, ..Default::default() },
        });
        Ok(fence)
    }

    fn is_open(&mut self, buffer: usize, verdict: &Surface) -> bool {
        self.chances.map_or_else(|| is_open(verdict), |chances| self.random.f64() < chances[buffer])
    }
}
