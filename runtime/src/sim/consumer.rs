//! A sink's thread: it pulls a frame or a batch, waits for the fences, uses it, and lets go.

use std::time::Duration;

use super::fault::Faults;
use super::host::{Board, Host};
use super::resources::{Work, Worker};
use super::setup::names;
use super::surfaces::slot;
use super::{Batch, Check, Event, FaultKind, Setup, SimError, cost, nanoseconds};
use crate::Frame;
use crate::schedule::{Batching, Gathered};

/// One sink of the plan.
pub(super) struct Tap {
    pub(super) sink: usize,
    frame: Option<Frame>,
    has_ended: bool,
    pub(super) pulled: u64,
    last_sequence: Option<u64>,
    last_delivery: Option<u64>,
    longest_gap: u64,
}

impl Tap {
    /// The longest time without a frame, from its first until `now` or its end.
    pub(super) fn worst_gap(&self, now: u64) -> Duration {
        let since = if self.has_ended && self.last_delivery.is_some() { now } else { self.last_delivery.unwrap_or(0) };
        Duration::from_nanos(self.longest_gap.max(now - since))
    }

    fn good_frame(&self) -> Option<&Frame> {
        self.frame.as_ref().filter(|frame| frame.fence.failure().is_none())
    }
}

enum Phase {
    /// Until then at the latest, once it has a frame.
    Gathering(Option<u64>),
    Waiting,
    Using,
    Ended,
}

pub(super) struct Consumer {
    pub(super) taps: Vec<Tap>,
    batching: Batching,
    faults: Faults,
    work: Work,
    worker: Worker,
    phase: Phase,
    /// Its first failed frame.
    pub(super) failure: Option<Event>,
}

impl Consumer {
    pub(super) fn new(Batch { name, sinks, deadline }: &Batch, setup: &Setup, board: &mut Board) -> Self {
        let plan = board.plan;
        let tap = |name: &String| Tap {
            sink: names(plan.sinks()).take_while(|other| other != name).count(),
            frame: None,
            has_ended: false,
            pulled: 0,
            last_sequence: None,
            last_delivery: None,
            longest_gap: 0,
        };
        let taps: Vec<Tap> = sinks.iter().map(tap).collect();
        let bytes = taps.iter().map(|tap| plan.buffers()[plan.sinks()[tap.sink].buffer].layout.sample_bytes()).sum();
        Self {
            taps,
            batching: Batching::new(nanoseconds(*deadline)),
            faults: Faults::of_nodes(&setup.faults, &[name]),
            work: cost::of_end(name, bytes, setup),
            worker: board.resources.new_worker(),
            phase: Phase::Gathering(None),
            failure: None,
        }
    }

    /// When it gives up on a batch's late slots.
    pub(super) fn alarm(&self) -> Option<u64> {
        if let Phase::Gathering(until) = self.phase { until.filter(|&until| until < u64::MAX) } else { None }
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended)
    }

    /// Whether it has no frame, and would take one.
    pub(super) fn is_idle(&self) -> bool {
        matches!(self.phase, Phase::Gathering(None) | Phase::Ended)
    }

    /// Does what it can at this instant. True if there was something.
    pub(super) fn poll(&mut self, host: &mut Host) -> Result<bool, SimError> {
        let mut frames = self.taps.iter().filter_map(|tap| tap.frame.as_ref());
        let board = &mut host.board;
        match self.phase {
            Phase::Gathering(_) => return self.gather(host),
            Phase::Waiting if frames.all(|frame| frame.fence.is_issued()) => self.begin(board),
            Phase::Using if !board.resources.is_busy(self.worker) => {
                if !board.is_stopping && self.faults.has(FaultKind::Block, board.now) {
                    return Ok(false);
                }
                self.release(board)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn gather(&mut self, host: &mut Host) -> Result<bool, SimError> {
        let (mut has_acted, now) = (host.start_ready_frames()?, host.board.now);
        for tap in self.taps.iter_mut().filter(|tap| tap.frame.is_none() && !tap.has_ended) {
            let Some(frame) = host.scheduler.depart(tap.sink) else { continue };
            (tap.has_ended, tap.frame, has_acted) = (frame.is_none(), frame, true);
            let Some(sequence) = tap.frame.as_ref().map(|frame| frame.stamp.sequence) else { continue };
            if let Some(last) = tap.last_sequence.replace(sequence) {
                let (check, name) = (
                    if last == sequence { Check::EndsOnce } else { Check::InOrder },
                    &host.board.plan.sinks()[tap.sink].name,
                );
                host.board
                    .audit
                    .require(check, last < sequence, || format!("{name:?} got frame {sequence} after {last}"));
            }
            (tap.pulled, host.board.has_changed) = (tap.pulled + 1, true);
        }
        host.start_ready_frames()?;
        let frames = self.taps.iter().filter(|tap| tap.frame.is_some()).count();
        let open = self.taps.iter().filter(|tap| tap.frame.is_none() && !tap.has_ended).count();
        self.phase = match self.batching.judge(now, frames, open) {
            Gathered::Ended => Phase::Ended,
            Gathered::Complete => {
                self.taps.iter_mut().flat_map(|tap| &mut tap.frame).for_each(|frame| frame.receipt.mark_pulled());
                has_acted = true;
                Phase::Waiting
            }
            Gathered::Waiting(until) => Phase::Gathering(until),
        };
        Ok(has_acted)
    }

    fn begin(&mut self, board: &mut Board) {
        for tap in &mut self.taps {
            let (Some(frame), port) = (&tap.frame, &board.plan.sinks()[tap.sink]) else { continue };
            if let Some(failure) = frame.fence.failure() {
                let text = || {
                    format!("frame {} of sink {:?} was the first to fail: {failure}", frame.stamp.sequence, port.name)
                };
                self.failure.get_or_insert_with(|| Event::new(board.now, text()));
                continue;
            }
            let slot = slot(&board.surfaces.pools, [port.buffer], &frame.surface);
            board.audit.begin_read(slot, Some((frame.receipt.number(), port.origin)));
            board.audit.check_generation(frame.receipt.number(), frame.generation());
            let gap = tap.last_delivery.replace(board.now).map_or(0, |last| board.now - last);
            tap.longest_gap = tap.longest_gap.max(gap);
        }
        if self.taps.iter().any(|tap| tap.good_frame().is_some()) {
            board.resources.start(self.worker, self.work.slowed(self.faults.factor(board.now)));
        }
        self.phase = Phase::Using;
    }

    fn release(&mut self, board: &mut Board) -> Result<(), SimError> {
        if let Some(pixels) = board.pixels.as_mut().filter(|_| !board.is_stopping) {
            let (sinks, frames): (Vec<_>, Vec<_>) = self.taps.iter().map(|tap| (tap.sink, tap.good_frame())).unzip();
            frames.iter().flatten().next().map_or(Ok(()), |_| pixels.take(&sinks, &frames))?;
        }
        for tap in &mut self.taps {
            if let Some(frame) = tap.good_frame() {
                board.audit.end_read(slot(
                    &board.surfaces.pools,
                    [board.plan.sinks()[tap.sink].buffer],
                    &frame.surface,
                ));
            }
            tap.frame = None;
        }
        (self.phase, board.has_changed) = (Phase::Gathering(None), true);
        Ok(())
    }
}
