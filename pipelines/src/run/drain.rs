//! One sink's thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use planeflow::surface::{Layout, Surface};
use planeflow::{Frame, FrameSpec, NodeId, WaitError};
use serde_json::json;

use super::batch::{self, Gathering};
use super::shared::{POLL, Shared};
use crate::Error;
use crate::endpoint::Sink;
use crate::io::{Outgoing, SinkFiles, Staged, check_list};

/// How a batch is gathered and described.
pub(super) struct Slots {
    pub(super) gathering: Gathering,
    /// Each slot's source.
    pub(super) cameras: Vec<String>,
    /// Stands in for a frame that came too late.
    pub(super) blank: Option<(Surface, FrameSpec)>,
}

pub(super) struct Drain {
    pub(super) name: String,
    pub(super) files: SinkFiles,
    /// The program's own sink, which takes the frames in place of a file.
    pub(super) own: Option<Box<dyn Sink>>,
    pub(super) is_capture: bool,
    /// Whether that sink is to be dropped after its last frame, while other sinks go on.
    pub(super) ends_with_session: bool,
    pub(super) slots: Option<Slots>,
    /// How long one frame's stages may take.
    pub(super) stall: Duration,
    /// Frames, or batches.
    pub(super) done: Arc<AtomicU64>,
    /// Where sinks are pulled together: the name and the count of each that this one pulls for.
    pub(super) members: Option<Vec<(String, Arc<AtomicU64>)>>,
    /// If it brings the memory that its frames are made in.
    pub(super) pool: Option<planeflow::SinkPool>,
}

impl Drain {
    /// False if the run was left first.
    fn wait(&self, shared: &Shared, frame: &Frame) -> Result<bool, Error> {
        let (start, sequence) = (Instant::now(), frame.stamp().sequence);
        while !shared.is_leaving() {
            match frame.fence().wait(POLL.min(self.stall)) {
                Ok(()) => return check_list(frame).map(|()| true),
                Err(WaitError::TimedOut(_)) if start.elapsed() < self.stall => {}
                Err(WaitError::TimedOut(_)) => {
                    let message = format!(
                        "the stages before sink {:?} are stuck: frame {sequence} is not done after {:?}",
                        self.name, self.stall
                    );
                    return Err(Error::new(message, "if they are only slow, raise `stall_ms`"));
                }
                Err(error) => return Err(Error::from(error).about(format_args!("frame {sequence}"))),
            }
        }
        Ok(false)
    }

    pub(super) fn run(&mut self, shared: &Shared, nodes: &[NodeId]) -> Result<(), Error> {
        if self.members.is_some() {
            return self.run_together(shared, nodes);
        } else if let Some(mut slots) = self.slots.take() {
            let outcome = self.run_batches(shared, nodes, &mut slots);
            self.slots = Some(slots);
            return outcome;
        }
        while let Some(frame) = batch::pull(shared, nodes[0])? {
            // A sink that cuts clips has a cue for each frame.
            let cue = nodes.get(1).map_or(Ok(None), |&cues| batch::pull(shared, cues))?;
            if self.wait(shared, &frame)? && cue.as_ref().map_or(Ok(true), |cue| self.wait(shared, cue))? {
                match (&mut self.own, cue) {
                    (Some(own), _) => {
                        while !own.has_room(POLL) {
                            if shared.is_leaving() {
                                return Ok(());
                            }
                        }
                        own.write(frame)?;
                    }
                    (None, Some(cue)) => self.files.write_with_cue((&frame).into(), cue.surface())?,
                    (None, None) => self.files.write(&[(&frame).into()], None)?,
                }
                self.done.fetch_add(1, Ordering::Relaxed);
            }
        }
        if let Some(own) = self.own.as_mut().filter(|_| !shared.will_replan.load(Ordering::Acquire)) {
            while !shared.is_stopping() && !own.has_delivered(POLL) {}
        }
        Ok(())
    }

    fn run_together(&mut self, shared: &Shared, nodes: &[NodeId]) -> Result<(), Error> {
        let pull = || shared.patiently(|timeout| shared.session.pull_together(nodes, timeout)).transpose();
        while let Some(frames) = pull()?.flatten() {
            for (frame, (_, done)) in frames.iter().zip(self.members.iter().flatten()) {
                if !frame.as_ref().map_or(Ok(true), |frame| self.wait(shared, frame))? {
                    return Ok(());
                }
                done.fetch_add(frame.is_some().into(), Ordering::Relaxed);
            }
            // The frames end here, or the run's profile could be taken while the program still copies the last.
            self.own.as_mut().map_or(Ok(()), |own| own.write_batch(frames.clone()))?;
        }
        Ok(())
    }

    fn run_batches(&mut self, shared: &Shared, nodes: &[NodeId], slots: &mut Slots) -> Result<(), Error> {
        while let Some(frames) = slots.gathering.next(shared, nodes)? {
            for frame in frames.iter().flatten() {
                if !self.wait(shared, frame)? {
                    return Ok(());
                }
            }
            let blank = slots.blank.as_ref().map(|(surface, spec)| Outgoing::unstamped(surface, spec));
            let outgoing: Vec<Outgoing> =
                frames.iter().filter_map(|frame| frame.as_ref().map(Outgoing::from).or(blank)).collect();
            let slot = |(camera, frame): (&String, &Option<Frame>)| {
                let stamp = frame.as_ref().map(Frame::stamp);
                let timestamp = stamp.map(|stamp| stamp.timestamp.as_nanos() as u64);
                json!({ "camera": camera, "sequence": stamp.map(|stamp| stamp.sequence), "timestamp_ns": timestamp })
            };
            let named: Vec<_> = slots.cameras.iter().zip(&frames).map(slot).collect();
            let line = json!({ "version": 1, "batch": self.done.load(Ordering::Relaxed), "slots": named });
            self.files.write(&outgoing, Some(&line))?;
            self.own.as_mut().map_or(Ok(()), |own| own.write_batch(frames))?;
            self.done.fetch_add(1, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Lets whoever pulls from it know that it has ended.
    pub(super) fn hang_up(&mut self) {
        self.own.take_if(|_| self.ends_with_session);
    }

    /// Whether what it has written must be made whole even if the run fails.
    pub(super) fn is_capture(&self) -> bool {
        self.files.is_capture() || self.own.is_some() && self.is_capture
    }

    /// Whether a write can wait for another program, perhaps for ever.
    pub(super) fn may_block(&self) -> bool {
        self.own.is_some() || self.files.may_block()
    }

    /// Refuses frames of `spec` if they cannot come next, and makes the slots' stand-in one of them.
    pub(super) fn expect(&mut self, spec: &FrameSpec) -> Result<(), Error> {
        self.files.accepts(spec)?;
        self.own.as_ref().map_or(Ok(()), |own| own.accepts(spec))?;
        if let Some(slots) = self.slots.as_mut().filter(|_| self.files.keeps_frames()) {
            let layout = Layout::packed(spec.format, spec.size)?;
            slots.blank = Some((Surface::new(layout)?, spec.clone()));
        }
        Ok(())
    }

    /// `None` if it took no frame, and so leaves no file, unless that `may_be_empty`.
    pub(super) fn finish(self, may_be_empty: bool) -> Option<Result<Staged, Error>> {
        if let Some(Err(error)) = self.own.map(Sink::finish) {
            return Some(Err(error));
        }
        (may_be_empty || self.done.load(Ordering::Relaxed) > 0).then(|| self.files.finish())
    }
}
