//! What a profiling stream says about each batch. Times are nanoseconds, by [`now`](crate::clock::now).

use crate::hal::{Label, Timing};

/// What is known of a batch when it is submitted.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ticket {
    pub(crate) submitted: u64,
    /// A session's number for the frame, from 1. Zero for other work.
    pub(crate) frame: u64,
    pub(crate) first_step: usize,
}

#[derive(Clone)]
pub(crate) struct ProgramRecord {
    pub(crate) label: Label,
    /// When it had the engine.
    pub(crate) span: [u64; 2],
    pub(crate) setup: u64,
    pub(crate) execution: u64,
    pub(crate) teardown: u64,
    pub(crate) modelled: Option<Timing>,
}

#[derive(Default)]
pub(crate) struct BatchRecord {
    pub(crate) ticket: Ticket,
    /// When it had been submitted and the batch before it had ended.
    pub(crate) started: u64,
    pub(crate) ended: u64,
    /// If so, its times mean nothing.
    pub(crate) has_failed: bool,
    pub(crate) programs: Vec<ProgramRecord>,
}

impl BatchRecord {
    /// Sets its start by the end of the stream's last batch, which it then becomes.
    pub(crate) fn follow(&mut self, last_ended: &mut u64) {
        if let Some(first) = self.programs.first().filter(|_| !self.has_failed) {
            self.started = self.ticket.submitted.max(*last_ended).min(first.span[0]);
            *last_ended = self.ended;
        }
    }
}

/// Hears of a stream's batches, in order, on any thread.
pub(crate) trait Observer: Send + Sync {
    fn observe(&self, batch: &BatchRecord);
}
