//! A source's thread, and the camera behind it.

mod sensor;

use std::collections::VecDeque;
use std::time::Duration;

use sensor::{BOOT, Sensor};

use super::fault::Faults;
use super::host::Host;
use super::resources::{Work, Worker};
use super::surfaces::slot;
use super::{Event, FaultKind, Setup, SimError, cost};
use crate::Stamp;
use crate::plan::Place;
use crate::profile::Capture;
use crate::surface::Surface;
use crate::sync::Deadline;

enum Phase {
    /// The oldest shot's surface may still be read by an earlier frame's work.
    Settling,
    /// Since that time.
    Filling(u64),
    /// From one time to another. It waits for room in the queue.
    Filled(u64, u64),
}

pub(super) struct Feed {
    index: usize,
    sensor: Sensor,
    faults: Faults,
    fill: Work,
    worker: Worker,
    /// Frames that have a surface, and have not been pushed.
    shots: VecDeque<(Surface, Stamp)>,
    phase: Phase,
    is_closed: bool,
    pub(super) captured: u64,
    pub(super) pushed: u64,
    /// The sequence numbers of the first and the last frame that was pushed.
    pub(super) pushed_span: Option<[u64; 2]>,
}

impl Feed {
    pub(super) fn new(index: usize, setup: &Setup, host: &mut Host, events: &mut Vec<Event>) -> Self {
        let (plan, port) = (host.board.plan, &host.board.plan.sources()[index]);
        let faults = Faults::of_nodes(&setup.faults, &[&port.name]);
        Self {
            index,
            sensor: Sensor::new(&port.name, setup, faults.clone(), host.board.random.fork(), events),
            faults,
            fill: cost::of_end(&port.name, plan.buffers()[port.buffer].layout.sample_bytes(), setup),
            worker: host.board.resources.new_worker(),
            shots: VecDeque::new(),
            phase: Phase::Settling,
            is_closed: false,
            captured: 0,
            pushed: 0,
            pushed_span: None,
        }
    }

    /// When its next frame comes.
    pub(super) fn alarm(&self) -> Option<u64> {
        self.sensor.arrival().filter(|_| !self.is_closed)
    }

    /// When its loss ends the run, and why.
    pub(super) fn fatal(&self) -> Option<&Event> {
        self.sensor.fatal.as_ref()
    }

    /// The frames that never had a surface, or were given up with one.
    pub(super) fn lost(&self) -> u64 {
        self.captured - self.pushed - self.shots.len() as u64
    }

    pub(super) fn close(&mut self, host: &mut Host) {
        host.board.resources.cancel(self.worker);
        host.scheduler.close(self.index);
        self.shots.clear();
        (self.is_closed, host.board.has_changed) = (true, true);
    }

    /// Does what it can at this instant. True if there was something.
    pub(super) fn poll(&mut self, host: &mut Host) -> Result<bool, SimError> {
        let is_due = self.alarm().is_some_and(|arrival| arrival <= host.board.now);
        if self.is_closed || !is_due && self.shots.is_empty() && !self.sensor.has_ended() {
            return Ok(false);
        }
        let is_in_session = !host.board.resources.is_busy(self.worker);
        let has_started = is_in_session && host.start_ready_frames()?;
        if host.scheduler.is_futile(self.index) || self.sensor.has_ended() && self.shots.is_empty() {
            self.close(host);
        } else if !self.hand_over(host)? {
            if !is_due {
                return Ok(has_started);
            }
            let pool = &host.board.surfaces.pools[host.board.plan.sources()[self.index].buffer];
            let stamp = self.sensor.shoot().filter(|_| !self.faults.has(FaultKind::FailAllocation, host.board.now));
            self.captured += 1;
            self.shots.extend(stamp.and_then(|stamp| Some((pool.take()?, stamp))));
        }
        Ok(true)
    }

    /// Takes the oldest shot one phase further, if it can.
    fn hand_over(&mut self, host: &mut Host) -> Result<bool, SimError> {
        let (Some((surface, stamp)), board) = (self.shots.front(), &mut host.board) else { return Ok(false) };
        let (port, sequence) = (&board.plan.sources()[self.index], stamp.sequence);
        let slot = slot(&board.surfaces.pools, [port.buffer], surface);
        self.phase = match self.phase {
            Phase::Settling if surface.buffer.settled(true, Deadline::after(Duration::ZERO)).is_some() => {
                board.audit.begin_write(slot, (sequence, Place::Source(self.index)));
                board.resources.start(self.worker, self.fill.slowed(self.faults.factor(board.now)));
                Phase::Filling(board.now)
            }
            Phase::Filling(since) if !board.resources.is_busy(self.worker) => {
                board.pixels.as_mut().map_or(Ok(()), |pixels| pixels.fill(self.index, sequence, surface))?;
                board.audit.end_write(slot);
                Phase::Filled(since, board.now)
            }
            Phase::Filled(lent, pushed) if host.scheduler.has_room(self.index) => {
                let capture = Capture { lent: Some(lent), pushed, ..Capture::default() };
                let clock = port.stamping.is_monotonic.then(|| BOOT + Duration::from_nanos(pushed));
                let Some(shot) = self.shots.pop_front() else { return Ok(false) };
                host.launcher.arrive(&mut host.scheduler, self.index, shot, capture, clock);
                self.pushed += 1;
                self.pushed_span.get_or_insert([sequence; 2])[1] = sequence;
                board.has_changed = true;
                host.start_ready_frames()?;
                Phase::Settling
            }
            _ => return Ok(false),
        };
        Ok(true)
    }
}
