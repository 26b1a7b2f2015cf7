//! A session that feeds and drains itself, to time a plan as it really runs.

use super::bench::random_surface;
use super::{Session, SessionOptions};
use crate::plan::Port;
use crate::profile::{Profiling, TimeEvaluator};
use crate::schedule::SessionError;
use crate::surface::{Layout, Surface};
use crate::sync::PATIENCE;
use crate::timings::Goal;
use crate::{CpuOptions, Engine, EngineKind, Plan, Stamp, Stream};

pub(crate) struct Circuit {
    session: Session,
    /// An idle CPU stream, whose timers are the host's clock.
    clock: Stream,
    /// Frames in a timing, as the last one settled it.
    frames: u32,
}

impl Circuit {
    pub(crate) fn new(plan: &Plan, cpu: &CpuOptions, profiling: Option<Profiling>) -> Result<Self, SessionError> {
        let session = Session::start_with(&plan.at_full_rate(), &SessionOptions { profiling, ..cpu.into() })?;
        let mut random = fastrand::Rng::with_seed(0);
        for Port { buffer, .. } in plan.sources() {
            let frame = random_surface(&plan.buffers()[*buffer].layout, &mut random)?;
            for surface in session.instance.pools[*buffer].surfaces() {
                session.instance.copy(&frame, surface)?.wait(PATIENCE)?;
            }
        }
        let clock = Engine::open(EngineKind::HOST, &CpuOptions { threads: Some(1), isa: None })?.stream()?;
        Ok(Self { session, clock, frames: 1 })
    }

    fn push(&self) -> Result<(), SessionError> {
        let push = |port: &Port| {
            self.session.push(port.node, &self.session.acquire(port.node, PATIENCE)?, Stamp::default(), PATIENCE)
        };
        self.session.instance.plan.sources().iter().try_for_each(push)
    }

    fn pull(&self) -> Result<(), SessionError> {
        let pull = |port: &Port| {
            Ok(self.session.pull(port.node, PATIENCE)?.map_or(Ok(()), |frame| frame.fence().wait(PATIENCE))?)
        };
        self.session.instance.plan.sinks().iter().try_for_each(pull)
    }

    /// Every sink's samples for the first frames, which are enough to use each surface again.
    pub(crate) fn first_results(&self) -> Result<Vec<Vec<u8>>, SessionError> {
        let mut results = Vec::new();
        for _ in 0..2 * self.session.instance.plan.frames_in_flight {
            self.push()?;
            for port in self.session.instance.plan.sinks() {
                let Some(frame) = self.session.pull(port.node, PATIENCE)? else { continue };
                let layout = frame.surface().layout();
                let packed = Surface::new(Layout::packed(layout.format(), layout.size()).unwrap_or(layout.clone()))?;
                self.session.instance.copy(frame.surface(), &packed)?;
                results.push(packed.read(PATIENCE)?.to_vec());
            }
        }
        Ok(results)
    }

    /// The seconds for a frame: one after another, or with the pipeline full.
    pub(crate) fn time(&mut self, goal: Goal, evaluator: &TimeEvaluator) -> Result<f64, SessionError> {
        let ahead = if goal == Goal::Throughput { self.session.instance.plan.frames_in_flight - 1 } else { 0 };
        let evaluator = TimeEvaluator { number: self.frames, ..evaluator.clone() };
        (0..ahead).try_for_each(|_| self.push())?;
        let laps = evaluator.evaluate(&self.clock, || self.push().and_then(|()| self.pull()))?;
        (0..ahead).try_for_each(|_| self.pull())?;
        self.frames = laps[0].calls;
        Ok(laps[0].seconds_per_call())
    }
}
