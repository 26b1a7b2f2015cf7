//! A submitted batch, from finding what it must wait for to handing it to the engine.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::ordering::{Dependency, depend, order};
use super::recorder::Recorder;
use crate::hal::{Action, Command, CommandError, Event, Executed, Queue};
use crate::record::{Ticket, nvtx};
use crate::sync::Deadline;
use crate::{Failure, Fence};

/// Reused from batch to batch, so that submitting allocates nothing.
pub(super) struct Job {
    pub(super) commands: Vec<Command>,
    pub(super) ticket: Ticket,
    dependencies: Vec<Dependency>,
    fence: Option<Fence>,
}

impl Job {
    pub(super) fn new() -> Self {
        Self { commands: Vec::new(), ticket: Ticket::default(), dependencies: Vec::with_capacity(32), fence: None }
    }

    /// Orders the commands after all earlier work on their surfaces, and later work after `fence`.
    pub(super) fn enter(&mut self, fence: &Fence) -> Result<(), CommandError> {
        order(|| self.commands.iter().flat_map(Command::accesses), fence, &mut self.dependencies)?;
        for command in &self.commands {
            if let Action::Wait(earlier) = &command.0 {
                depend(&mut self.dependencies, fence, earlier, true);
            }
        }
        self.fence = Some(fence.clone());
        Ok(())
    }

    /// Whether [`run`](Self::run) would return without waiting for anything.
    pub(super) fn is_prompt(&self, queue: &dyn Queue) -> bool {
        let needs_no_wait = |Dependency { fence, .. }: &Dependency| {
            let is_own = self.fence.as_ref().is_some_and(|own| own.stream() == fence.stream());
            fence.is_issued() && (is_own || pending_event(fence).is_none_or(|event| queue.can_follow(event)))
        };
        let is_prompt = |Command(work): &Command| match work {
            Action::Copy { from, to } => queue.copies_promptly(from, to),
            Action::Launch { kernel, inputs, output, .. } => {
                queue.launches_promptly() && !kernel.may_block(inputs, output)
            }
            Action::Wait(_) => queue.launches_promptly(),
            Action::Mark(_) => true,
            Action::Call(..) => false,
        };
        self.dependencies.iter().all(needs_no_wait) && self.commands.iter().all(is_prompt)
    }

    /// Gives the batch to the engine, and issues its fence right after calling `before_issuing`.
    pub(super) fn run(&mut self, Worker { queue, recorder }: &mut Worker, before_issuing: impl FnOnce()) {
        let (Some(fence), queue) = (self.fence.take(), &mut **queue) else { return };
        let mut outcome = Ok(());
        // Even a failed batch waits for everything, since later work counts on its fence to come after all that.
        for Dependency { fence: earlier, needs_result } in self.dependencies.drain(..) {
            earlier.wait_issued(Deadline::never());
            let followed = if earlier.stream() == fence.stream() { Ok(()) } else { follow(queue, &earlier) };
            outcome = outcome.and(earlier.failure().filter(|_| needs_result).map_or(followed, Err));
        }
        recorder.iter_mut().for_each(|recorder| recorder.begin(self.ticket));
        let work = || {
            self.commands.iter().try_for_each(|Command(work)| match recorder.as_mut().zip(work.label()) {
                Some((recorder, label)) => recorder.program(queue, label, |queue| execute(queue, work)),
                None => execute(queue, work).map(drop),
            })
        };
        outcome = outcome.and_then(|()| {
            catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
                Err(Failure::new(format_args!("a command panicked: {}", panic_message(&*panic))))
            })
        });
        outcome = outcome.and(queue.mark(fence.event()));
        recorder.iter_mut().for_each(|recorder| recorder.end(&fence, outcome.is_err()));
        before_issuing();
        fence.issue(outcome.err());
    }
}

fn pending_event(fence: &Fence) -> Option<&dyn Event> {
    fence.event().filter(|_| !fence.is_known_passed())
}

/// Orders what comes next after an issued fence of another stream.
fn follow(queue: &mut dyn Queue, fence: &Fence) -> Result<(), Failure> {
    match pending_event(fence) {
        Some(event) if queue.can_follow(event) => queue.follow(event),
        _ => {
            fence.settle(Deadline::never());
            Ok(())
        }
    }
}

/// What running a job needs, held by whichever thread runs it.
pub(super) struct Worker {
    pub(super) queue: Box<dyn Queue>,
    pub(super) recorder: Option<Recorder>,
}

pub(crate) fn execute(queue: &mut dyn Queue, work: &Action) -> Result<Executed, Failure> {
    let range = match work {
        Action::Launch { kernel, .. } => nvtx::Range::open(kernel.title()),
        _ => work.label().and_then(|label| nvtx::Range::open(&label.executable)),
    };
    let executed = match work {
        Action::Copy { from, to } => queue.copy(from, to),
        Action::Launch { kernel, inputs, output, occasion } => {
            queue.announce(occasion);
            queue.launch(kernel, inputs, output)
        }
        Action::Wait(_) => Ok(Executed::default()),
        Action::Call(function, _) => queue.drain().and_then(|()| function()).map(|()| Executed::default()),
        Action::Mark(mark) => mark.set(queue).map(|()| Executed::default()),
    }?;
    // A queue may hold a launch back, and Nsight ties it to the range in which the driver got it.
    range.as_ref().map_or(Ok(()), |_| queue.mark(None)).map(|()| executed)
}

pub(crate) fn panic_message(panic: &(dyn std::any::Any + Send)) -> &str {
    panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}
