//! Submitting programs: batches, and the stream that gives them VPUs.

use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Duration;

use super::dma::Dram;
use super::error::{at_most, require};
use super::{CompileError, Fault, Machine, Program, Timing, vpu};
use crate::error::{Explain, Explanation, display_explanation};
use crate::record::ProfilingContext;
use crate::sync::{PATIENCE, lock};
use crate::{Command, CommandError, CpuOptions, Engine, EngineError, Failure, Fence, Stream, WaitError};

const MOST_COMMANDS: usize = 256;
const MOST_WAITS: usize = 8;
const MOST_REQUESTS: usize = 4;

/// Which VPUs of its PVA a stream may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Affinity {
    Vpu0,
    Vpu1,
    /// Whichever is free first.
    Any,
}

/// Whether a batch's programs may overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Each starts when the one before it has finished.
    InOrder,
    /// Each starts when a VPU is free, up to the next barrier, wait or fence request.
    OutOfOrder,
}

#[derive(Clone)]
enum Entry {
    Run(Program),
    Barrier,
    Wait(Fence),
    RequestFence,
}

/// Commands to submit together.
#[derive(Clone)]
pub struct Batch {
    order: Order,
    deadline: Duration,
    entries: Vec<Entry>,
}

impl Batch {
    /// An empty batch, each of whose programs may take a minute of the host's time.
    pub fn new(order: Order) -> Self {
        Self { order, deadline: PATIENCE, entries: Vec::new() }
    }

    /// Fails a program that takes longer than this on the host. Its kernel is then cut off from its surfaces.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    fn with(mut self, entry: Entry) -> Self {
        self.entries.push(entry);
        self
    }

    /// Runs `program`, with the parameters that it has now.
    pub fn run(self, program: &Program) -> Self {
        self.with(Entry::Run(program.clone()))
    }

    /// Lets all programs so far finish before the next starts.
    pub fn barrier(self) -> Self {
        self.with(Entry::Barrier)
    }

    /// Holds the later commands back until a fence of any engine passes. Its failure fails them.
    pub fn wait(self, fence: &Fence) -> Self {
        self.with(Entry::Wait(fence.clone()))
    }

    /// Adds a fence to [`Submission::fences`] that passes when all commands so far are done.
    pub fn request_fence(self) -> Self {
        self.with(Entry::RequestFence)
    }

    fn check(&self, machine: &Machine) -> Result<(), CompileError> {
        const RULE: &str = "a batch holds few commands";
        let count = |is_kind: fn(&Entry) -> bool| self.entries.iter().filter(|entry| is_kind(entry)).count();
        at_most(RULE, "the number of commands", self.entries.len(), MOST_COMMANDS)?;
        at_most(RULE, "the number of fence waits", count(|entry| matches!(entry, Entry::Wait(_))), MOST_WAITS)?;
        at_most(
            RULE,
            "the number of fence requests",
            count(|entry| matches!(entry, Entry::RequestFence)),
            MOST_REQUESTS,
        )?;
        self.entries.iter().try_for_each(|entry| match entry {
            Entry::Run(Program { compiled, .. }) => require(
                compiled.machine == *machine,
                "a program is for one machine",
                "its machine",
                compiled.machine,
                machine,
            ),
            _ => Ok(()),
        })
    }
}

/// When and where a program ran, by the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Run {
    /// 0 or 1.
    pub vpu: usize,
    /// On the stream's modelled clock, which stands still between batches.
    pub start: Duration,
    /// Its phases from there.
    pub timing: Timing,
}

/// How one command of a batch stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It has not ended.
    Pending,
    /// It is done; a program says where and when.
    Done(Option<Run>),
    /// Its kernel or a dataflow failed.
    Faulted(Fault),
    /// It did not run, because something before it failed.
    Skipped(Failure),
}

type Outcome = Arc<OnceLock<Result<Run, Fault>>>;

/// A batch on its way.
pub struct Submission {
    /// For each command: the fence that passes with it, and a program's own outcome.
    commands: Vec<(Fence, Outcome)>,
    fences: Vec<Fence>,
    last: Fence,
}

impl Submission {
    /// The fences that the batch requested, in order.
    pub fn fences(&self) -> &[Fence] {
        &self.fences
    }

    /// Waits for the whole batch, and returns its first failure.
    pub fn wait(&self, timeout: Duration) -> Result<(), WaitError> {
        self.last.wait(timeout)
    }

    /// Each command's status, in order.
    pub fn statuses(&self) -> Vec<Status> {
        let status = |(fence, outcome): &(Fence, Outcome)| match (fence.wait(Duration::ZERO), outcome.get()) {
            (_, Some(Ok(run))) => Status::Done(Some(*run)),
            (_, Some(Err(fault))) => Status::Faulted(fault.clone()),
            (Ok(()), None) => Status::Done(None),
            (Err(WaitError::Failed(failure)), None) => Status::Skipped(failure),
            (Err(_), None) => Status::Pending,
        };
        self.commands.iter().map(status).collect()
    }
}

/// A batch or a stream that cannot be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SubmitError {
    Limit(#[from] CompileError),
    Engine(#[from] EngineError),
    Command(#[from] CommandError),
}

impl Explain for SubmitError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Limit(error) => error.explain(),
            Self::Engine(error) => error.explain(),
            Self::Command(error) => error.explain(),
        }
    }
}

display_explanation!(SubmitError);

/// A stream of batches on one PVA. Programs run on the host one at a time; only their modelled times overlap.
pub struct ProgramStream {
    stream: Stream,
    machine: Machine,
    affinity: Affinity,
    /// When each VPU is free, on the modelled clock.
    free_at: Mutex<[Duration; Machine::VPUS_PER_PVA]>,
    context: Option<ProfilingContext>,
}

/// Runs a program on a thread of its own, which can be left behind if it overruns.
fn run_with_deadline(program: &Program, deadline: Duration) -> Result<(), Fault> {
    let memory = program.surfaces.iter().zip(&program.compiled.buffers);
    // SAFETY: each surface holds the plane that was bound from it.
    let memory = memory.filter_map(|(surface, plane)| Some(unsafe { Dram::of(surface.host_address()?, plane) }));
    let (dram, compiled, (sender, receiver)) =
        (Arc::new(Mutex::new(Some(memory.collect()))), program.compiled.clone(), mpsc::channel());
    let theirs = dram.clone();
    // SAFETY: the stream has ordered all other work on the surfaces around this, and `dram` is emptied before it ends.
    let body = move || drop(sender.send(unsafe { vpu::run(&compiled, &theirs) }));
    let thread = crate::hal::spawn("vpu".into(), body).map_err(|error| Fault::Misuse(error.to_string()))?;
    let outcome = receiver.recv_timeout(deadline).inspect(|_| drop(thread.join()));
    *lock(&dram) = None;
    outcome.unwrap_or(Err(Fault::Overran(deadline)))
}

/// Whether `reader` reads memory that `writer` writes.
fn depends(reader: &Program, writer: &Program) -> bool {
    let written = || writer.surfaces.iter().enumerate().filter(|(index, _)| writer.compiled.writes(*index));
    let mut read = reader.surfaces.iter().enumerate().filter(|(index, _)| !reader.compiled.writes(*index));
    read.any(|(_, surface)| written().any(|(_, other)| other.buffer.same_as(&surface.buffer)))
}

impl ProgramStream {
    /// A stream on PVA number `pva` of `machine`.
    pub fn new(machine: &Machine, pva: usize, affinity: Affinity) -> Result<Self, SubmitError> {
        at_most("a stream runs on one of the machine's PVAs", "its number", pva, machine.pvas - 1)?;
        let stream = Engine::pva(machine, &CpuOptions { threads: Some(1), isa: None })?.stream()?;
        Ok(Self { stream, machine: *machine, affinity, free_at: Mutex::default(), context: None })
    }

    /// The same stream, recording each batch that succeeds into [`ProfilingContext::modelled`].
    pub fn into_profiling(self, context: &ProfilingContext) -> Self {
        Self { context: Some(context.clone()), ..self }
    }

    /// Queues a batch. Programs are ordered after other streams' work on their surfaces, as all commands are.
    ///
    /// A fault fails the rest of its batch and leaves the stream usable.
    pub fn submit(&self, batch: &Batch) -> Result<Submission, SubmitError> {
        batch.check(&self.machine)?;
        let (mut free_at, mut last) = (lock(&self.free_at), self.stream.submit([])?);
        let (mut commands, mut fences, mut runs) = (Vec::new(), Vec::new(), Vec::new());
        let may_overlap =
            |a: &Entry, b: &Entry| batch.order == Order::OutOfOrder && matches!((a, b), (Entry::Run(_), Entry::Run(_)));
        for group in batch.entries.chunk_by(may_overlap) {
            *free_at = [free_at[0].max(free_at[1]); 2];
            let outcomes: Vec<Outcome> = group.iter().map(|_| Outcome::default()).collect();
            let mut work = vec![Command::wait(&last)];
            for (index, (entry, outcome)) in group.iter().zip(&outcomes).enumerate() {
                match entry {
                    Entry::Run(program) => {
                        let is_racing = |(other, entry): (usize, &Entry)| matches!(entry, Entry::Run(writer) if other != index && depends(program, writer));
                        let run = self.assign(&mut free_at, program.timing());
                        runs.push((program.label.clone(), run.start.as_nanos() as u64, run.timing));
                        let planned =
                            if group.iter().enumerate().any(is_racing) { Err(Fault::NeedsBarrier) } else { Ok(run) };
                        work.push(command(program, planned, batch.deadline, outcome.clone()));
                    }
                    Entry::Wait(fence) => work.push(Command::wait(fence)),
                    Entry::Barrier | Entry::RequestFence => {}
                }
            }
            last = self.stream.submit(work)?;
            fences.extend(matches!(group, [Entry::RequestFence]).then(|| last.clone()));
            commands.extend(outcomes.into_iter().map(|outcome| (last.clone(), outcome)));
        }
        if let Some(context) = self.context.clone() {
            let record = move || {
                context.record_modelled(runs.clone());
                Ok(())
            };
            last = self.stream.submit([Command::wait(&last), Command::call(record)])?;
        }
        Ok(Submission { commands, fences, last })
    }

    fn assign(&self, free_at: &mut [Duration; 2], timing: Timing) -> Run {
        let vpu =
            usize::from(self.affinity == Affinity::Vpu1 || self.affinity == Affinity::Any && free_at[1] < free_at[0]);
        let start = free_at[vpu];
        free_at[vpu] += timing.total();
        Run { vpu, start, timing }
    }
}

fn command(program: &Program, planned: Result<Run, Fault>, deadline: Duration, outcome: Outcome) -> Command {
    let uses = program
        .surfaces
        .iter()
        .enumerate()
        .map(|(index, surface)| (surface.clone(), program.compiled.writes(index)))
        .collect();
    let program = program.clone();
    Command::call_using(uses, move || {
        let result =
            outcome.get_or_init(|| planned.clone().and_then(|run| run_with_deadline(&program, deadline).map(|()| run)));
        result.as_ref().map(drop).map_err(|fault| {
            fault.explain().about(format_args!("program {:?}", program.compiled.executable.name)).into()
        })
    })
}
