//! One sink's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use planeflow::surface::{Layout, Surface};
use planeflow::{Frame, FrameSpec, NodeId, WaitError};
use serde_json::json;

use super::shared::{POLL, Shared};
use crate::Error;
use crate::io::{Lines, Outgoing, Writer};

/// How a batch is gathered and described.
pub(super) struct Slots {
    pub(super) deadline: Duration,
    /// Each slot's source.
    pub(super) cameras: Vec<String>,
    pub(super) lines: Option<Lines>,
    /// Stands in for a frame that came too late.
    pub(super) blank: Option<(Surface, FrameSpec)>,
}

pub(super) struct Drain {
    pub(super) name: String,
    pub(super) writer: Option<Box<dyn Writer>>,
    pub(super) slots: Option<Slots>,
    /// How long one frame's stages may take.
    pub(super) stall: Duration,
    /// Frames, or batches.
    pub(super) done: Arc<AtomicU64>,
}

impl Drain {
    pub(super) fn accepts(&self, spec: &FrameSpec) -> Result<(), Error> {
        self.writer.as_ref().map_or(Ok(()), |writer| writer.accepts(spec))
    }

    pub(super) fn may_block(&self) -> bool {
        self.writer.as_ref().is_some_and(|writer| writer.may_block())
    }

    /// False if the run was left first.
    fn wait(&self, shared: &Shared, frame: &Frame) -> Result<bool, Error> {
        let (start, sequence) = (Instant::now(), frame.stamp().sequence);
        while !shared.is_leaving() {
            match frame.fence().wait(POLL.min(self.stall)) {
                Ok(()) => return Ok(true),
                Err(WaitError::TimedOut(_)) if start.elapsed() < self.stall => {}
                Err(WaitError::TimedOut(_)) => {
                    let message = format!(
                        "the stages before sink {:?} are stuck: frame {sequence} is not done after {:?}",
                        self.name, self.stall
                    );
                    return Err(Error::new(message, "if they are only slow, raise `stall_ms`"));
                }
                Err(error) => return Err(Error::from_runtime(error).about(format_args!("frame {sequence}"))),
            }
        }
        Ok(false)
    }

    fn write(&mut self, frame: Outgoing) -> Result<(), Error> {
        self.writer.as_mut().map_or(Ok(()), |writer| writer.write(frame))
    }

    pub(super) fn run(&mut self, shared: &Shared, nodes: &[NodeId]) -> Result<(), Error> {
        if let Some(mut slots) = self.slots.take() {
            let outcome = self.run_batches(shared, nodes, &mut slots);
            self.slots = Some(slots);
            return outcome;
        }
        let pull = || {
            shared.patiently(|timeout| shared.session.pull(nodes[0], timeout)).transpose().map_err(Error::from_runtime)
        };
        while let Some(frame) = pull()?.flatten() {
            if self.wait(shared, &frame)? {
                self.write((&frame).into())?;
                self.done.fetch_add(1, Ordering::Relaxed);
            }
        }
        Ok(())
    }

    fn run_batches(&mut self, shared: &Shared, nodes: &[NodeId], slots: &mut Slots) -> Result<(), Error> {
        let deadline = slots.deadline;
        let pull = || {
            shared
                .patiently(|timeout| shared.session.pull_batch(nodes, deadline, timeout))
                .transpose()
                .map_err(Error::from_runtime)
        };
        while let Some(frames) = pull()?.flatten() {
            for frame in frames.iter().flatten() {
                if !self.wait(shared, frame)? {
                    return Ok(());
                }
            }
            let blank = slots.blank.as_ref().map(|(surface, spec)| Outgoing::unstamped(surface, spec));
            for frame in frames.iter().filter_map(|frame| frame.as_ref().map(Outgoing::from).or(blank)) {
                self.write(frame)?;
            }
            let slot = |(camera, frame): (&String, &Option<Frame>)| {
                let stamp = frame.as_ref().map(Frame::stamp);
                json!({ "camera": camera, "sequence": stamp.map(|stamp| stamp.sequence), "timestamp_ns": stamp.map(|stamp| stamp.timestamp.as_nanos() as u64) })
            };
            let batch = self.done.fetch_add(1, Ordering::Relaxed);
            if let Some(lines) = &mut slots.lines {
                lines.write(&json!({ "version": 1, "batch": batch, "slots": slots.cameras.iter().zip(&frames).map(slot).collect::<Vec<_>>() }))?;
            }
        }
        Ok(())
    }

    /// Makes the slots' stand-in one of `spec`.
    pub(super) fn expect(&mut self, spec: &FrameSpec) -> Result<(), Error> {
        if let Some(slots) = self.slots.as_mut().filter(|_| self.writer.is_some()) {
            let layout = Layout::packed(spec.format, spec.size).map_err(Error::from_runtime)?;
            slots.blank = Some((Surface::new(layout).map_err(Error::from_runtime)?, spec.clone()));
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        if self.done.load(Ordering::Relaxed) == 0 {
            return Ok(());
        }
        self.writer.map_or(Ok(()), |writer| writer.finish())?;
        self.slots.and_then(|slots| slots.lines).map_or(Ok(()), Lines::finish)
    }
}
