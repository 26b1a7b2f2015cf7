//! Running a plan.

mod bench;
mod error;
mod rig;
mod scheduler;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use bench::Bench;
pub use error::SessionError;
use rig::Rig;
use scheduler::Scheduler;

use crate::plan::{Plan, Port};
use crate::surface::Surface;
use crate::sync::{Deadline, Signal, lock};
use crate::{Command, CpuOptions, Engine, Fence, Frame, NodeId, Stamp};

/// A running plan: push frames into its sources, and pull them from its sinks, from any threads.
///
/// Sources that meet in a stage are paired frame by frame. Every sink gets every frame, in order; one that is not
/// pulled from, or whose frames are kept, holds its sources back. Once warm, a session allocates nothing.
pub struct Session {
    state: Mutex<State>,
    rig: Rig,
    /// Notified by every arrival, start and departure, and when a surface comes back.
    changed: Arc<Signal>,
}

struct State {
    scheduler: Scheduler<(Surface, Stamp), Frame>,
    /// While a frame starts: each lent buffer's surface, each buffer's last writer, and each source's stamp.
    surfaces: Vec<Option<Surface>>,
    fences: Vec<Option<Fence>>,
    stamps: Vec<Stamp>,
    batch: Vec<Command>,
    /// A frame could not be submitted, so the ones after it would be out of step.
    broken: Option<SessionError>,
}

fn find<'a>(ports: &'a [Port], node: NodeId, role: &'static str) -> Result<(usize, &'a Port), SessionError> {
    ports.iter().enumerate().find(|(_, port)| port.node == node).ok_or(SessionError::NoSuchPort(role))
}

impl Session {
    /// Opens the engines, compiles the kernels and allocates all the memory.
    pub fn start(plan: &Plan, cpu: &CpuOptions) -> Result<Self, SessionError> {
        let changed = Arc::default();
        let state = State {
            scheduler: Scheduler::new(plan),
            surfaces: vec![None; plan.buffers().len()],
            fences: vec![None; plan.buffers().len()],
            stamps: vec![Stamp::default(); plan.sources().len()],
            batch: Vec::with_capacity(plan.steps().len()),
            broken: None,
        };
        Ok(Self { state: Mutex::new(state), rig: Rig::new(plan, cpu, false, &changed)?, changed })
    }

    /// The engines that run its steps.
    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        self.rig.used_engines()
    }

    /// Lends an idle surface to fill and [`push`](Self::push), in the layout and memory that `source` takes fastest.
    pub fn acquire(&self, source: NodeId, timeout: Duration) -> Result<Surface, SessionError> {
        let (index, port) = find(self.rig.plan.sources(), source, "source")?;
        let (pool, deadline) = (&self.rig.pools[port.buffer], Deadline::after(timeout));
        let surface = self.wait(deadline, |state| self.while_open(state, index, |_| pool.take()))??;
        // The caller may fill it through its device address, where no stream would order that.
        let is_idle = surface.buffer.settled(true, deadline).is_some();
        is_idle.then_some(surface).ok_or(SessionError::TimedOut(timeout))
    }

    /// Queues a frame, and starts it as soon as its sinks have room.
    ///
    /// Any surface of the source's format and size will do. It is read in place where the engine can, and else copied.
    /// Leave it unchanged until its result has been pulled.
    pub fn push(&self, source: NodeId, surface: &Surface, stamp: Stamp, timeout: Duration) -> Result<(), SessionError> {
        let ((index, port), deadline) = (find(self.rig.plan.sources(), source, "source")?, Deadline::after(timeout));
        SessionError::check_picture(&port.name, &self.rig.plan.buffers()[port.buffer].layout, surface)?;
        if surface.buffer.hazards().host_blocks(false) {
            return Err(crate::CommandError::Guarded.into());
        }
        let mut surface = surface.clone();
        if !self.reads_in_place(port.buffer, &surface) {
            let staged = self.acquire(source, timeout)?;
            self.rig.copy(&surface, &staged)?;
            surface = staged;
        }
        let mut item = Some((surface, stamp));
        self.wait(deadline, |state| {
            self.while_open(state, index, |scheduler| {
                item.take_if(|_| scheduler.has_room(index)).map(|item| scheduler.arrive(index, item))
            })
        })??;
        self.changed.notify();
        Ok(())
    }

    /// Says that `source` has no more frames, so that its sinks come to an end.
    pub fn close(&self, source: NodeId) -> Result<(), SessionError> {
        lock(&self.state).scheduler.close(find(self.rig.plan.sources(), source, "source")?.0);
        self.changed.notify();
        Ok(())
    }

    /// The frames of `source` that were pushed and have not started. At the end, those that found no partner.
    pub fn waiting(&self, source: NodeId) -> Result<usize, SessionError> {
        Ok(lock(&self.state).scheduler.waiting(find(self.rig.plan.sources(), source, "source")?.0))
    }

    /// The next frame of `sink` as soon as it has started, or `None` once a source is closed and all are out.
    pub fn pull(&self, sink: NodeId, timeout: Duration) -> Result<Option<Frame>, SessionError> {
        let (index, _) = find(self.rig.plan.sinks(), sink, "sink")?;
        let frame = self.wait(Deadline::after(timeout), |state| state.scheduler.depart(index))?;
        self.changed.notify();
        Ok(frame)
    }

    fn while_open<T>(
        &self,
        state: &mut State,
        source: usize,
        poll: impl FnOnce(&mut Scheduler<(Surface, Stamp), Frame>) -> Option<T>,
    ) -> Option<Result<T, SessionError>> {
        if state.scheduler.is_futile(source) {
            return Some(Err(SessionError::Closed(self.rig.plan.sources()[source].name.clone())));
        }
        poll(&mut state.scheduler).map(Ok)
    }

    fn reads_in_place(&self, buffer: usize, surface: &Surface) -> bool {
        self.rig.plan.steps().iter().zip(&self.rig.kernels).all(|(step, kernel)| {
            let reads = |input| match kernel {
                Some(kernel) => kernel.reads(input, surface),
                None => self.rig.stream(step.lane).engine().backend().reaches(surface, true),
            };
            (0..step.inputs.len()).filter(|&input| step.inputs[input] == buffer).all(reads)
        })
    }

    /// Polls until `poll` gives a value. Whoever waits also starts frames, so the session needs no thread of its own.
    fn wait<T>(&self, deadline: Deadline, mut poll: impl FnMut(&mut State) -> Option<T>) -> Result<T, SessionError> {
        let polled = self.changed.wait_for(deadline, || {
            let mut state = lock(&self.state);
            self.start_ready_frames(&mut state);
            if let Some(error) = &state.broken {
                return Some(Err(error.clone()));
            }
            poll(&mut state).inspect(|_| self.start_ready_frames(&mut state)).map(Ok)
        });
        polled.unwrap_or(Err(SessionError::TimedOut(deadline.timeout)))
    }

    fn start_ready_frames(&self, state: &mut State) {
        let has_surface = |sink: usize| self.rig.pools[self.rig.plan.sinks()[sink].buffer].has_free();
        while let Some(flow) = state.scheduler.ready(has_surface).filter(|_| state.broken.is_none()) {
            state.broken = self.start_frame(state, flow).err();
            state.batch.clear();
            state.surfaces.fill(None);
            self.changed.notify();
        }
    }

    fn start_frame(&self, state: &mut State, index: usize) -> Result<(), SessionError> {
        let (Rig { plan, pools, .. }, State { scheduler, surfaces, fences, stamps, batch, .. }) = (&self.rig, state);
        for at in 0..scheduler.flows[index].sources.len() {
            let source = scheduler.flows[index].sources[at];
            if let Some((surface, stamp)) = scheduler.take(source) {
                (surfaces[plan.sources()[source].buffer], stamps[source]) = (Some(surface), stamp);
            }
        }
        let flow = &mut scheduler.flows[index];
        for buffer in flow.sinks.iter().map(|&sink| plan.sinks()[sink].buffer) {
            surfaces[buffer] = surfaces[buffer].take().or_else(|| pools[buffer].take());
        }
        // The other buffers' surfaces are taken in turn: streams hold a write back until the last readers are done.
        let surface =
            |buffer: usize| surfaces[buffer].as_ref().unwrap_or_else(|| self.rig.in_turn(buffer, flow.started));
        let mut next = flow.steps.start;
        for steps in plan.steps()[flow.steps.clone()].chunk_by(|a, b| a.lane == b.lane) {
            for step in next..next + steps.len() {
                batch.push(self.rig.command(step, surface)?);
            }
            next += steps.len();
            let fence = self.rig.stream(steps[0].lane).submit(batch.drain(..))?;
            steps.iter().for_each(|step| fences[step.output] = Some(fence.clone()));
        }
        flow.started += 1;
        for at in 0..flow.sinks.len() {
            let sink = scheduler.flows[index].sinks[at];
            let Port { buffer, clock, spec, .. } = &plan.sinks()[sink];
            if let Some((surface, fence)) = surfaces[*buffer].clone().zip(fences[*buffer].clone()) {
                scheduler.deliver(
                    sink,
                    Frame { surface: surface.read_only(), spec: spec.clone(), stamp: stamps[*clock], fence },
                );
            }
        }
        Ok(())
    }
}
