//! When a camera's frames come, and what their stamps say.

use std::ops::Range;
use std::time::Duration;

use crate::sim::fault::Faults;
use crate::sim::{Camera, Event, FaultKind, Setup, nanoseconds};
use crate::{BackOff, Stamp};

/// The monotonic clock at the start: long enough after boot for stamps to be behind it, or to run backward.
pub(super) const BOOT: Duration = Duration::from_secs(1_000_000);

struct Shot {
    arrival: u64,
    /// `None` if the frame is lost.
    stamp: Option<Stamp>,
}

pub(super) struct Sensor {
    camera: Camera,
    faults: Faults,
    random: fastrand::Rng,
    end: u64,
    /// When it gives nothing.
    gaps: Vec<Range<u64>>,
    pub(super) fatal: Option<Event>,
    tick: u64,
    sequence: u64,
    last_taken: u64,
    next: Option<Shot>,
}

impl Sensor {
    pub(super) fn new(
        name: &str,
        setup: &Setup,
        faults: Faults,
        random: fastrand::Rng,
        events: &mut Vec<Event>,
    ) -> Self {
        let (camera, mut gaps, mut fatal) = (setup.camera(name), Vec::new(), Vec::new());
        for (kind, mut gap) in faults.all().filter(|(_, during)| !during.is_empty()) {
            let lost = match kind {
                FaultKind::Unplug => gap.start,
                FaultKind::Stall => gap.start.saturating_add(nanoseconds(camera.silence)),
                _ => continue,
            };
            match camera.back_off {
                _ if lost >= gap.end => {}
                None => fatal.push(Event::new(lost, format!("source {name:?} was lost"))),
                Some(back_off) => {
                    gap.end = lost.saturating_add(BackOff::new(back_off).outlast(gap.end - lost));
                    events.push(Event::new(lost, format!("source {name:?} was lost, and is being reconnected")));
                    let outage = (gap.end - lost) as f64 / 1e9;
                    events.push(Event::new(gap.end, format!("source {name:?} is back after {outage:.1} s")));
                }
            }
            gaps.push(gap);
        }
        let (end, fatal) = (nanoseconds(setup.duration), fatal.into_iter().min_by_key(|event| event.at));
        let mut sensor =
            Self { camera, faults, random, end, gaps, fatal, tick: 0, sequence: 0, last_taken: 0, next: None };
        sensor.next = sensor.following();
        sensor
    }

    pub(super) fn arrival(&self) -> Option<u64> {
        self.next.as_ref().map(|shot| shot.arrival)
    }

    /// Whether it has given all the frames that it has.
    pub(super) fn has_ended(&self) -> bool {
        self.next.is_none() && self.camera.frames == Some(self.sequence)
    }

    /// The stamp of the frame that has arrived, unless that is lost.
    pub(super) fn shoot(&mut self) -> Option<Stamp> {
        let following = self.following();
        std::mem::replace(&mut self.next, following)?.stamp
    }

    fn time_of(&self, tick: u64) -> u64 {
        (tick as f64 * 1e9 / self.camera.fps).round() as u64
    }

    fn following(&mut self) -> Option<Shot> {
        while let Some(gap) = self.gaps.iter().find(|gap| gap.contains(&self.time_of(self.tick))) {
            self.tick = (self.tick + 1).max((gap.end.min(self.end) as f64 * self.camera.fps / 1e9) as u64);
            if self.time_of(self.tick) >= self.end {
                return None;
            }
        }
        let (tick, sequence, due) = (self.tick, self.sequence, self.time_of(self.tick));
        if self.camera.frames == Some(sequence) || self.last_taken >= self.end {
            return None;
        }
        (self.tick, self.sequence) = (tick + 1, sequence + 1);
        // In seconds: how late it is taken, and how wrong its stamp is.
        let (mut late, mut wrong, mut held, mut is_lost) = (0.0, 0.0, 0, false);
        for (kind, since) in self.faults.at(due) {
            match kind {
                FaultKind::Jitter(most) => late += most.as_secs_f64() * (2.0 * self.random.f64() - 1.0),
                FaultKind::Skew { offset, drift } => late += offset + drift * since,
                FaultKind::Clock { offset, drift } => wrong += offset + drift * since,
                FaultKind::BackwardStamps => wrong -= 2.0 * since,
                FaultKind::ZeroStamps => wrong = f64::NEG_INFINITY,
                FaultKind::Burst(frames) => held = self.time_of((tick + 1).next_multiple_of(frames.into()) - 1) - due,
                FaultKind::Lose(chance) => is_lost |= self.random.f64() < chance,
                _ => {}
            }
        }
        self.last_taken = due.saturating_add_signed((late * 1e9) as i64).max(self.last_taken);
        let stamped = (nanoseconds(BOOT) + self.last_taken).saturating_add_signed((wrong * 1e9) as i64);
        let stamp = (!is_lost).then(|| Stamp::new(sequence, Duration::from_nanos(stamped)));
        Some(Shot { arrival: self.last_taken + held, stamp })
    }
}
