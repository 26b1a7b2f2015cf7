//! Knows what each surface holds and who is at it, apart from the fences and the pools, and so can judge them.

use super::Check;
use crate::plan::{Place, Plan};

/// A buffer, and a surface of its pool.
pub(super) type Slot = (usize, usize);
/// A picture: a source's by its sequence number, or a step's by its frame's number. Later ones are greater.
pub(super) type Contents = (u64, Place);

#[derive(Clone, Copy, Default)]
struct State {
    contents: Option<Contents>,
    /// What the last step that was submitted to write it will leave there.
    promised: Option<Contents>,
    is_being_written: bool,
    readers: usize,
}

pub(super) struct Audit<'a> {
    plan: &'a Plan,
    states: Vec<Vec<State>>,
    /// For each source, the last frame that read it, and the sequence number that it got.
    started: Vec<Option<(u64, u64)>>,
    /// The first check to fail.
    pub(super) broken: Option<(Check, String)>,
}

impl<'a> Audit<'a> {
    pub(super) fn new(plan: &'a Plan) -> Self {
        let states = plan.buffers().iter().map(|buffer| vec![State::default(); buffer.count]).collect();
        Self { plan, states, started: vec![None; plan.sources().len()], broken: None }
    }

    pub(super) fn require(&mut self, check: Check, holds: bool, detail: impl FnOnce() -> String) {
        if !holds && self.broken.is_none() {
            self.broken = Some((check, detail()));
        }
    }

    /// What frame `number`, which is being submitted, must find in `slot` when it comes to read `origin`'s picture.
    pub(super) fn expect(&mut self, (buffer, surface): Slot, origin: Place, number: u64) -> Contents {
        let Place::Source(source) = origin else { return (number, origin) };
        let (sequence, name) = (
            self.states[buffer][surface].contents.map_or(0, |(sequence, _)| sequence),
            &self.plan.sources()[source].name,
        );
        if let Some((_, last)) = self.started[source].replace((number, sequence)).filter(|&(last, _)| last != number) {
            let check = if last == sequence { Check::EndsOnce } else { Check::InOrder };
            self.require(check, last < sequence, || format!("frame {sequence} of {name:?} started after frame {last}"));
        }
        (sequence, origin)
    }

    pub(super) fn promise(&mut self, (buffer, surface): Slot, contents: Contents) {
        self.states[buffer][surface].promised = Some(contents);
    }

    /// What a recall that is being submitted must find in `slot`, unless that is a source's.
    pub(super) fn promised(&self, (buffer, surface): Slot) -> Option<Contents> {
        self.states[buffer][surface].promised
    }

    pub(super) fn begin_read(&mut self, (buffer, surface): Slot, expected: Contents) {
        let (state, name) = (&mut self.states[buffer][surface], &self.plan.buffers()[buffer].name);
        state.readers += 1;
        let State { contents, is_being_written, .. } = *state;
        self.require(Check::KeptWhileHeld, contents <= Some(expected), || {
            format!("frame {} of {name:?} was overwritten before it was read", expected.0)
        });
        self.require(Check::ReadAfterFence, contents == Some(expected) && !is_being_written, || {
            format!("frame {} of {name:?} was read before it was written", expected.0)
        });
    }

    pub(super) fn end_read(&mut self, (buffer, surface): Slot) {
        self.states[buffer][surface].readers -= 1;
    }

    pub(super) fn begin_write(&mut self, (buffer, surface): Slot, contents: Contents) {
        let (state, name) = (&mut self.states[buffer][surface], &self.plan.buffers()[buffer].name);
        let is_free = state.readers == 0 && !state.is_being_written;
        (state.contents, state.is_being_written) = (Some(contents), true);
        self.require(Check::KeptWhileHeld, is_free, || {
            format!("frame {} of {name:?} was written to a surface that was in use", contents.0)
        });
    }

    pub(super) fn end_write(&mut self, (buffer, surface): Slot) {
        self.states[buffer][surface].is_being_written = false;
    }
}
