//! Knows what each surface holds and who is at it, apart from the fences and the pools, and so can judge them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::Check;
use crate::plan::{Place, Plan};
use crate::sync::lock;
use crate::{Observer, SessionEvent};

/// A buffer, and a surface of its pool.
pub(super) type Slot = (usize, usize);
/// A picture: a source's by its sequence number, or a step's by its frame's number. Later ones are greater.
pub(super) type Contents = (u64, Place);

/// A frame that more than this many have started after goes unchecked for its generation.
const REMEMBERED: usize = 4096;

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
    /// What the scheduler has reported and this has yet to judge.
    events: Arc<Mutex<Vec<SessionEvent>>>,
    /// For each source, its frames that have neither started nor been dropped, and the last that started.
    waiting: Vec<Vec<u64>>,
    started: Vec<Option<u64>>,
    /// The generation of the parameters now, and those of the latest frames to start, of which there were so many.
    generation: u64,
    generations: VecDeque<u64>,
    frames: u64,
    /// The first check to fail.
    pub(super) broken: Option<(Check, String)>,
}

impl<'a> Audit<'a> {
    pub(super) fn new(plan: &'a Plan) -> Self {
        let states = plan.buffers().iter().map(|buffer| vec![State::default(); buffer.count]).collect();
        Self {
            plan,
            states,
            events: Arc::default(),
            waiting: vec![Vec::new(); plan.sources().len()],
            started: vec![None; plan.sources().len()],
            generation: 0,
            generations: VecDeque::new(),
            frames: 0,
            broken: None,
        }
    }

    pub(super) fn require(&mut self, check: Check, holds: bool, detail: impl FnOnce() -> String) {
        if !holds && self.broken.is_none() {
            self.broken = Some((check, detail()));
        }
    }

    pub(super) fn observer(&self) -> Observer {
        let events = self.events.clone();
        Arc::new(move |event| lock(&events).push(event))
    }

    /// Judges the scheduler's events so far.
    pub(super) fn hear(&mut self) {
        let events = std::mem::take(&mut *lock(&self.events));
        for event in events {
            match event {
                SessionEvent::Arrived { source, arrival, .. } => self.waiting[source].push(arrival),
                SessionEvent::Dropped { source, arrival, .. } => self.leave_queue(source, arrival),
                SessionEvent::Taken { source, arrival } => {
                    self.leave_queue(source, arrival);
                    let name = &self.plan.sources()[source].name;
                    let is_later = self.started[source].replace(arrival) < Some(arrival);
                    self.require(Check::InOrder, is_later, || {
                        format!("frame {arrival} of {name:?} started after a later one")
                    });
                }
                SessionEvent::Updated { generation } => self.generation = generation,
                SessionEvent::Started { .. } => {
                    self.frames += 1;
                    self.generations.push_front(self.generation);
                    self.generations.truncate(REMEMBERED);
                }
                SessionEvent::Missed { .. } | SessionEvent::Skipped { .. } => {}
            }
        }
    }

    fn leave_queue(&mut self, source: usize, arrival: u64) {
        let name = &self.plan.sources()[source].name;
        let was_waiting = self.waiting[source].extract_if(.., |waiting| *waiting == arrival).count() == 1;
        self.require(Check::EndsOnce, was_waiting, || format!("frame {arrival} of {name:?} left its queue twice"));
    }

    /// Whether a source's queue has a frame, by the events.
    pub(super) fn has_waiting(&self, source: usize) -> bool {
        !self.waiting[source].is_empty()
    }

    /// A step or a sink is given frame `number` with the parameters of `generation`.
    pub(super) fn check_generation(&mut self, number: u64, generation: u64) {
        self.hear();
        let at_start = self.generations.get((self.frames - number) as usize).copied().unwrap_or(generation);
        self.require(Check::OneGeneration, at_start == generation, || {
            format!("frame {number} started with generation {at_start}, and went on with {generation}")
        });
    }

    /// What frame `number`, which is being submitted, must find in `slot` when it comes to read `origin`'s picture.
    pub(super) fn expect(&self, (buffer, surface): Slot, origin: Place, number: u64) -> Contents {
        let Place::Source(_) = origin else { return (number, origin) };
        (self.states[buffer][surface].contents.map_or(0, |(sequence, _)| sequence), origin)
    }

    pub(super) fn promise(&mut self, (buffer, surface): Slot, contents: Contents) {
        self.states[buffer][surface].promised = Some(contents);
    }

    /// What a step that reads an earlier frame's picture must find in `slot`, unless that is a source's or a blank.
    pub(super) fn promised(&self, (buffer, surface): Slot) -> Option<Contents> {
        self.states[buffer][surface].promised
    }

    pub(super) fn begin_read(&mut self, (buffer, surface): Slot, expected: Option<Contents>) {
        let (state, name) = (&mut self.states[buffer][surface], &self.plan.buffers()[buffer].name);
        state.readers += 1;
        let frame = expected.map_or(0, |(frame, _)| frame);
        let State { contents, is_being_written, .. } = *state;
        self.require(Check::KeptWhileHeld, contents <= expected, || {
            format!("frame {frame} of {name:?} was overwritten before it was read")
        });
        self.require(Check::ReadAfterFence, contents == expected && !is_being_written, || {
            format!("frame {frame} of {name:?} was read before it was written")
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
