//! Running a plan.

mod batch;
mod bench;
mod circuit;
mod flight;
mod frame;
mod giving;
mod instance;
mod launch;
mod peek;
mod profiling;
mod region;
mod together;

use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use bench::Bench;
pub(crate) use bench::StepBenches;
pub(crate) use circuit::Circuit;
pub use frame::Frame;
use giving::Margins;
use instance::{EngineStreams, HOST, Instance};
pub(crate) use instance::{Version, command, padded};
pub(crate) use launch::{Batch, Context, Frames, Launcher, Streams};

use crate::clock::now;
use crate::memory::{Allocator, MemoryKind};
use crate::plan::{Plan, Port};
use crate::profile::{Capture, Profiler, Profiling};
use crate::schedule::{Counts, Observer, Scheduler, SessionError};
use crate::surface::Surface;
use crate::sync::{Deadline, Signal, lock};
use crate::{Command, CpuOptions, Engine, NodeId, Stamp};

/// Engines do not announce the end of their work, so a frame that waits only for that is looked at this often.
const ENGINE_POLL: Duration = Duration::from_micros(500);
/// A frame that waits for a gate has started, so this adds to its latency.
const GATE_POLL: Duration = Duration::from_micros(50);

/// Memory that a sink's last step writes into, such as an encoder's buffers.
#[doc(hidden)]
#[derive(Clone)]
pub struct SinkPool {
    /// Whose it is.
    pub sink: NodeId,
    /// It serves only if the plan has the sink's frames in its kind of memory.
    pub allocator: Arc<dyn Allocator>,
    /// How many frames the sink may keep without holding the stages back.
    pub spare: usize,
}

/// How a session runs its plan.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct SessionOptions {
    /// For the CPU engine.
    pub cpu: CpuOptions,
    /// Times every frame.
    pub profiling: Option<Profiling>,
    /// Each gives the pools of its own kind of memory. The engines give the others.
    pub allocators: Vec<Arc<dyn Allocator>>,
    /// For sinks that bring their own memory.
    #[doc(hidden)]
    pub sink_pools: Vec<SinkPool>,
    /// Hears what becomes of each frame.
    pub observer: Option<Observer>,
    /// The number of the first frame, for stages that run on [every](crate::StageOptions::every) so many.
    #[doc(hidden)]
    pub first_frame: u64,
    /// Has each step run on the thread that starts its frame. Nothing overlaps on the host, and no thread is woken.
    #[doc(hidden)]
    pub is_inline: bool,
    /// Puts a device's work on the stream that other libraries use by default, so that no event need order the two.
    #[doc(hidden)]
    pub joins_default_stream: bool,
}

impl From<&CpuOptions> for SessionOptions {
    fn from(cpu: &CpuOptions) -> Self {
        Self { cpu: cpu.clone(), ..Self::default() }
    }
}

/// A running plan: push frames into its sources, and pull them from its sinks, from any threads.
///
/// Frames come out in order. By default sources that meet in a stage are paired frame by frame, and every sink gets
/// every frame: one that is not pulled from, or whose frames are kept, holds its sources back. A [`Queue`](crate::Queue)
/// can drop frames instead. Once warm, a session allocates nothing.
///
/// Its threads inherit the affinity and the priority of the thread that starts it.
pub struct Session {
    state: Mutex<State>,
    instance: Instance,
    /// For each sink that is given away, and has padding.
    margins: Vec<Option<Margins>>,
    /// Notified by every arrival, start and departure, and when a surface comes back.
    changed: Arc<Signal>,
    profiler: Option<(Arc<Profiler>, Profiling)>,
}

struct State {
    scheduler: Frames,
    launcher: Launcher,
    commands: Vec<Command>,
    /// When each source last lent a surface, if it is profiled.
    lent: Vec<Option<u64>>,
    /// A frame could not be submitted, so the ones after it would be out of step.
    broken: Option<SessionError>,
}

fn find<'a>(ports: &'a [Port], node: NodeId, role: &'static str) -> Result<(usize, &'a Port), SessionError> {
    ports.iter().enumerate().find(|(_, port)| port.node == node).ok_or(SessionError::NoSuchPort(role))
}

impl Session {
    /// Opens the engines, compiles the kernels and allocates all the memory.
    pub fn start(plan: &Plan, cpu: &CpuOptions) -> Result<Self, SessionError> {
        Self::start_with(plan, &cpu.into())
    }

    /// As [`start`](Self::start), with a profile, an observer, or pools from the caller's own memory.
    pub fn start_with(plan: &Plan, options: &SessionOptions) -> Result<Self, SessionError> {
        let changed = Arc::default();
        let profiler = options.profiling.map(|_| Arc::new(Profiler::new(plan)));
        let instance = Instance::new(plan, options, profiler.as_ref(), &changed)?;
        let scheduler = Scheduler::new(plan, options.first_frame, options.observer.clone());
        let state = State {
            launcher: Launcher::new(plan, &instance.pools, &scheduler, instance.version(plan, None)?, profiler.clone()),
            scheduler,
            commands: Vec::with_capacity(plan.steps().len() + 1),
            lent: vec![None; plan.sources().len()],
            broken: None,
        };
        let margins = plan.sinks().iter().map(|sink| Margins::of(plan, sink)).collect::<Result<_, _>>()?;
        Ok(Self { state: Mutex::new(state), instance, margins, changed, profiler: profiler.zip(options.profiling) })
    }

    /// The engines that run its steps, one of each kind.
    pub fn engines(&self) -> impl Iterator<Item = &Engine> {
        self.instance.used_engines()
    }

    /// Changes stages' parameters, from one frame to the next, to those of a plan that is otherwise the same.
    ///
    /// The new kernels are made on this thread while frames flow. If that fails, nothing changes. Those of
    /// [live](crate::StageOptions::is_live) stages need no compiler. The counts are those at the change: the frames
    /// that had started have the old parameters.
    pub fn update(&self, plan: &Plan) -> Result<Counts, SessionError> {
        if !self.instance.plan.is_laid_out_like(plan) {
            return Err(SessionError::OtherPlan);
        }
        // Freeing a GPU's kernel waits for the device, so the old ones go after the lock does.
        let earlier = self.version();
        let version = self.instance.version(plan, Some(&earlier))?;
        let mut state = lock(&self.state);
        let State { scheduler, launcher, .. } = &mut *state;
        let replaced = launcher.update(scheduler, version);
        let counts = scheduler.counts.clone();
        drop(state);
        drop(replaced);
        Ok(counts)
    }

    /// How often it has been updated. Each frame [says](Frame::generation) which parameters it had.
    pub fn generation(&self) -> u64 {
        self.version().generation
    }

    fn version(&self) -> Arc<Version> {
        lock(&self.state).launcher.version.clone()
    }

    /// Lends an idle surface to fill and [`push`](Self::push), in the layout and memory that `source` takes fastest.
    pub fn acquire(&self, source: NodeId, timeout: Duration) -> Result<Surface, SessionError> {
        let (index, _) = find(self.instance.plan.sources(), source, "source")?;
        let surface = self.idle_surface(index, Deadline::after(timeout))?;
        if self.profiler.is_some() {
            lock(&self.state).lent[index] = Some(now());
        }
        Ok(surface)
    }

    /// Gives the memory that `source` takes fastest, for a driver that fills buffers of its own.
    #[doc(hidden)]
    pub fn allocator_of(&self, source: NodeId) -> Result<Arc<dyn Allocator>, SessionError> {
        let (_, port) = find(self.instance.plan.sources(), source, "source")?;
        self.instance.allocator(self.instance.plan.buffers()[port.buffer].memory)
    }

    fn idle_surface(&self, index: usize, deadline: Deadline) -> Result<Surface, SessionError> {
        let pool = &self.instance.pools[self.instance.plan.sources()[index].buffer];
        let surface = self.wait(deadline, |state| self.while_open(state, index, |_| pool.take()))??;
        // The caller may fill it through its device address, where no stream would order that.
        let is_idle = surface.buffer.settled(true, deadline).is_some();
        is_idle.then_some(surface).ok_or(SessionError::TimedOut(deadline.timeout))
    }

    /// Waits until a frame of `source` would start when it is pushed, and not queue behind earlier ones.
    ///
    /// A profile does not count that wait as filling the surface.
    #[doc(hidden)]
    pub fn wait_for_room(&self, source: NodeId, timeout: Duration) -> Result<(), SessionError> {
        let (index, _) = find(self.instance.plan.sources(), source, "source")?;
        let start = now();
        let has_room = |State { scheduler, launcher, .. }: &mut State| {
            let (flow, turn) = scheduler.next_turn(index)?;
            launcher.has_room(&self.instance.pools, flow, turn).then_some(())
        };
        let waited = self.wait(Deadline::after(timeout), |state| self.while_open(state, index, has_room));
        if let Some(lent) = &mut lock(&self.state).lent[index] {
            *lent += now() - start;
        }
        waited?
    }

    /// Queues a frame, and starts it as soon as it can. Skipped sequence numbers are counted as lost frames.
    ///
    /// Any surface of the source's format and size will do. It is read in place where the engine can, and else copied, which
    /// is [counted](crate::SourceCounts::copied).
    /// Leave it unchanged until its result has been pulled.
    pub fn push(&self, source: NodeId, surface: &Surface, stamp: Stamp, timeout: Duration) -> Result<(), SessionError> {
        let (index, port) = find(self.instance.plan.sources(), source, "source")?;
        let deadline = Deadline::after(timeout);
        SessionError::check_picture(&port.name, &self.instance.plan.buffers()[port.buffer].layout, surface)?;
        if surface.buffer.hazards().host_blocks(false) {
            return Err(crate::CommandError::Guarded.into());
        }
        let pushed = self.profiler.as_ref().map_or(0, |_| now());
        let clock = port.stamping.is_monotonic.then(Stamp::monotonic_now);
        let mut surface = surface.clone();
        let is_copied = self.is_staged_faster(port.buffer, &surface) || !self.reads_in_place(port.buffer, &surface);
        if is_copied {
            let staged = self.idle_surface(index, deadline)?;
            self.instance.copy(&surface, &staged)?;
            surface = staged;
        }
        let mut surface = Some(surface);
        self.wait(deadline, |state| {
            self.while_open(state, index, |State { scheduler, launcher, lent, .. }| {
                let surface = surface.take_if(|_| scheduler.has_room(index))?;
                let capture = Capture { lent: lent[index].take(), pushed, ..Capture::default() };
                scheduler.counts.sources[index].copied += u64::from(is_copied);
                launcher.arrive(scheduler, index, (surface, stamp), capture, clock);
                Some(())
            })
        })??;
        self.changed.notify();
        Ok(())
    }

    /// Says that `source` has no more frames, so that its sinks come to an end.
    pub fn close(&self, source: NodeId) -> Result<(), SessionError> {
        lock(&self.state).scheduler.close(find(self.instance.plan.sources(), source, "source")?.0);
        self.changed.notify();
        Ok(())
    }

    /// Closes every source, and drops the frames that have not started. Those that have can still be pulled.
    pub fn stop(&self) {
        lock(&self.state).scheduler.stop();
        self.changed.notify();
    }

    /// What has become of the frames so far.
    pub fn counts(&self) -> Counts {
        let mut state = lock(&self.state);
        self.start_ready_frames(&mut state);
        state.scheduler.counts.clone()
    }

    /// The next frame of `sink` as soon as it has started, or `None` once a source is closed and all are out.
    pub fn pull(&self, sink: NodeId, timeout: Duration) -> Result<Option<Frame>, SessionError> {
        let (index, _) = find(self.instance.plan.sinks(), sink, "sink")?;
        let frame = self.wait(Deadline::after(timeout), |state| state.scheduler.depart(index))?;
        Ok(self.hand_over(index, frame))
    }

    fn hand_over(&self, sink: usize, mut frame: Option<Frame>) -> Option<Frame> {
        if let Some(frame) = &mut frame {
            frame.receipt.mark_pulled();
            self.margins[sink].iter().for_each(|margins| margins.mend(&frame.surface));
        }
        self.changed.notify();
        frame
    }

    fn while_open<T>(
        &self,
        state: &mut State,
        source: usize,
        poll: impl FnOnce(&mut State) -> Option<T>,
    ) -> Option<Result<T, SessionError>> {
        if state.scheduler.is_futile(source) {
            return Some(Err(SessionError::Closed(self.instance.plan.sources()[source].name.clone())));
        }
        poll(state).map(Ok)
    }

    /// The driver stages pageable memory on one thread. With no other frame to overlap that, ours are faster.
    fn is_staged_faster(&self, buffer: usize, surface: &Surface) -> bool {
        let is_pinned = self.instance.plan.buffers()[buffer].memory == MemoryKind::Pinned;
        is_pinned && surface.memory() == MemoryKind::Host && self.instance.stream(HOST).is_inline
    }

    fn reads_in_place(&self, buffer: usize, surface: &Surface) -> bool {
        let version = self.version();
        self.instance.plan.steps().iter().enumerate().all(|(index, step)| {
            let reads = |input| match version.kernel(index) {
                Some(kernel) => kernel.reads(input, surface),
                None => self.instance.stream(step.track()).engine().backend().reaches(surface, true),
            };
            (0..step.inputs.len()).filter(|&input| step.inputs[input] == buffer).all(reads)
        })
    }

    /// Polls until `poll` gives a value. Whoever waits also starts frames, so the session needs no thread of its own.
    fn wait<T>(&self, deadline: Deadline, mut poll: impl FnMut(&mut State) -> Option<T>) -> Result<T, SessionError> {
        let polled = self.changed.wait_or_retry(deadline, || {
            let mut state = lock(&self.state);
            self.start_ready_frames(&mut state);
            if let Some(error) = &state.broken {
                return Ok(Err(error.clone()));
            }
            let value = poll(&mut state).inspect(|_| self.start_ready_frames(&mut state)).map(Ok);
            value.ok_or_else(|| match () {
                () if state.launcher.awaits_gate() => GATE_POLL,
                () if state.scheduler.awaits_engine() => ENGINE_POLL,
                () => Duration::MAX,
            })
        });
        polled.unwrap_or(Err(SessionError::TimedOut(deadline.timeout)))
    }

    fn start_ready_frames(&self, State { scheduler, launcher, commands, broken, .. }: &mut State) {
        if broken.is_some() {
            return;
        }
        let is_synchronous = matches!(self.profiler, Some((_, Profiling::Synchronous)));
        let mut streams = EngineStreams { instance: &self.instance, commands, is_synchronous };
        let Instance { plan, pools, .. } = &self.instance;
        let outcome = launcher.advance(&mut Context { plan, pools, scheduler, streams: &mut streams });
        if outcome != Ok(false) {
            *broken = outcome.err();
            self.changed.notify();
        }
    }
}
