//! A plan made real: its engines, streams and pools.

use std::sync::Arc;

use super::{Batch, SessionOptions, Streams};
use crate::graph::is_open;
use crate::hal::Bound;
use crate::memory::{Allocator, MemoryKind};
use crate::plan::{Lane, Plan, Step, Track};
use crate::primitive::{MAX_OPERANDS, Padding};
use crate::profile::Profiler;
use crate::schedule::SessionError;
use crate::surface::{Layout, Pool, Surface};
use crate::sync::{Deadline, PATIENCE, Signal};
use crate::{Command, CommandError, Engine, EngineError, EngineKind, Fence, FrameSpec, Kernel, Stream};

pub(super) struct Instance {
    pub(super) plan: Plan,
    /// Dropped before the pools, which waits for the work on them.
    streams: Vec<(Track, Stream)>,
    /// For each buffer.
    pub(super) pools: Vec<Pool>,
    allocators: Vec<Arc<dyn Allocator>>,
}

/// All that a change of parameters replaces. A frame keeps the one that it started with.
pub(crate) struct Version {
    pub(crate) generation: u64,
    /// For each step that is not a copy, with the revisions of its stages.
    pub(crate) kernels: Vec<Option<(Kernel, Vec<u64>)>>,
    /// For each sink.
    pub(crate) specs: Vec<Arc<FrameSpec>>,
}

impl Version {
    /// With no kernels.
    pub(crate) fn of(plan: &Plan) -> Self {
        Self { generation: 0, kernels: Vec::new(), specs: plan.sinks().iter().map(|sink| sink.spec.clone()).collect() }
    }

    pub(crate) fn kernel(&self, step: usize) -> Option<&Kernel> {
        self.kernels[step].as_ref().map(|(kernel, _)| kernel)
    }
}

/// The stream that also serves to fill host surfaces. It is always there, and first.
pub(super) const HOST: Track = Track::main(Lane::Compute(EngineKind::HOST));
/// It is there if anything lies in other memory than the host's.
const UPLOAD: Track = Track::main(Lane::Upload);

impl Instance {
    /// `returned` is notified whenever a surface comes back to a pool that lends.
    pub(super) fn new(
        plan: &Plan,
        options: &SessionOptions,
        profiler: Option<&Arc<Profiler>>,
        returned: &Arc<Signal>,
    ) -> Result<Self, SessionError> {
        plan.check_host_memory()?;
        let allocators = options.allocators.clone();
        let mut instance = Self { plan: plan.clone(), streams: Vec::new(), pools: Vec::new(), allocators };
        let uses_device = plan.buffers().iter().any(|buffer| buffer.memory != MemoryKind::Host);
        // A branch, a camera and a camera's copy each have their own engine, whose threads do not take turns with others'.
        let sharers = |track: Track| (track.lane.engine(), track.lane == Lane::Ingest, track.branch, track.camera);
        for track in [HOST].into_iter().chain(uses_device.then_some(UPLOAD)).chain(plan.tracks()) {
            if instance.streams.iter().any(|(known, _)| *known == track) {
                continue;
            }
            let stream = match instance.streams.iter().find(|(known, _)| sharers(*known) == sharers(track)) {
                Some((_, stream)) => stream.engine().stream()?,
                None => plan.options.targets().get(track.lane.engine())?.open(&options.cpu)?.stream()?,
            };
            if options.joins_default_stream {
                stream.join_default_stream();
            }
            let mut stream = if let Some(profiler) = profiler { stream.observed_by(profiler.clone())? } else { stream };
            stream.is_inline = options.is_inline;
            instance.streams.push((track, stream));
        }
        for (index, buffer) in plan.buffers().iter().enumerate() {
            let own = options.sink_pools.iter().find(|own| {
                let is_its = plan.sinks().iter().any(|sink| (sink.node, sink.buffer) == (own.sink, index));
                is_its && own.allocator.describe().kind == buffer.memory
            });
            let allocator = own.map_or_else(|| instance.allocator(buffer.memory), |own| Ok(own.allocator.clone()))?;
            let count = buffer.count + own.map_or(0, |own| own.spare);
            let returned = if buffer.is_lent { returned.clone() } else { Arc::default() };
            let pool = Pool::notifying(allocator, &buffer.layout, count, returned)?;
            for (origin, layout, padding) in buffer.paddings() {
                let padding = padded(layout, padding)?;
                for surface in &pool.surfaces()[..count - usize::from(buffer.has_blank)] {
                    instance.copy(&padding, &surface.slot(origin, layout))?.wait(PATIENCE)?;
                }
            }
            instance.pools.push(pool);
        }
        Ok(instance)
    }

    pub(super) fn compile(&self, step: &Step, bound: &Bound) -> Result<Kernel, EngineError> {
        let operations: Vec<&str> =
            step.group.iter().flat_map(|group| &group.stages).map(|(_, operation)| *operation).collect();
        Kernel::new(self.stream(step.track()).engine(), bound, &operations.join(" + "), &step.title())
    }

    /// The code of `plan`, which is ours or is laid out like it. It keeps all that it can of an `earlier` version.
    pub(super) fn version(&self, plan: &Plan, earlier: Option<&Version>) -> Result<Version, EngineError> {
        let kernel = |(index, step): (usize, &Step)| {
            let Some(bound) = &step.kernel else { return Ok(None) };
            let kernel = match earlier.and_then(|earlier| earlier.kernels[index].as_ref()) {
                Some((kernel, revisions)) if *revisions == step.revisions => kernel.clone(),
                Some((kernel, _)) => kernel.revised(bound)?,
                None => self.compile(step, bound)?,
            };
            Ok(Some((kernel, step.revisions.clone())))
        };
        let kernels = plan.steps().iter().enumerate().map(kernel).collect::<Result<_, EngineError>>()?;
        Ok(Version { kernels, ..Version::of(plan) })
    }

    /// One of each kind, the built-in ones first.
    pub(super) fn used_engines(&self) -> impl Iterator<Item = &Engine> {
        let mut firsts: Vec<&Step> = self.plan.steps().iter().collect();
        let rank = |kind| EngineKind::ALL.iter().take_while(|&&built_in| built_in != kind).count();
        firsts.sort_by_key(|step| (rank(step.lane.engine()), step.lane.engine().name()));
        firsts.dedup_by_key(|step| step.lane.engine());
        firsts.into_iter().map(|step| self.stream(step.track()).engine())
    }

    pub(super) fn allocator(&self, memory: MemoryKind) -> Result<Arc<dyn Allocator>, SessionError> {
        if let Some(own) = self.allocators.iter().find(|allocator| allocator.describe().kind == memory) {
            return Ok(own.clone());
        }
        Ok(self.stream(if memory == MemoryKind::Host { HOST } else { UPLOAD }).engine().allocator(memory)?)
    }

    /// The stream of the host or of one of the plan's tracks.
    pub(super) fn stream(&self, track: Track) -> &Stream {
        &self.streams.iter().find(|(known, _)| *known == track).expect("every track of the plan has a stream").1
    }

    /// Copies outside the plan's steps, on a stream that reaches both surfaces.
    pub(super) fn copy(&self, from: &Surface, to: &Surface) -> Result<Fence, CommandError> {
        let unreachable = [from, to].into_iter().find(|surface| surface.host_address().is_none());
        match unreachable {
            Some(surface) if self.streams.iter().all(|(track, _)| *track != UPLOAD) => {
                Err(CommandError::Unreachable { engine: EngineKind::HOST, memory: surface.memory() })
            }
            _ => self.stream(if unreachable.is_some() { UPLOAD } else { HOST }).submit([Command::copy(from, to)?]),
        }
    }
}

/// An instance's streams, as a launcher takes them.
pub(super) struct EngineStreams<'a> {
    pub(super) instance: &'a Instance,
    /// Kept from frame to frame for its memory.
    pub(super) commands: &'a mut Vec<Command>,
    pub(super) is_synchronous: bool,
}

impl Streams for EngineStreams<'_> {
    fn submit<'a>(
        &mut self,
        batch: Batch,
        surface: impl Fn(usize, usize) -> &'a Surface,
    ) -> Result<Fence, SessionError> {
        let Batch { steps, number, version, follows, occasion } = batch;
        let plan = &self.instance.plan;
        self.commands.extend(follows.map(|fence| Command::wait(&fence)));
        let made = steps.clone().try_for_each(|step| {
            let made = command(plan, step, version.kernel(step), |buffer| surface(step, buffer));
            made.map(|own| self.commands.push(own.on(occasion(step))))
        });
        let commands = self.commands.drain(..);
        made?;
        let stream = self.instance.stream(plan.steps()[steps.start].track());
        let fence = stream.submit_for(number, steps.start, commands)?;
        if self.is_synchronous {
            fence.settle(Deadline::after(PATIENCE));
        }
        Ok(fence)
    }

    fn copy_out(&mut self, from: &Surface, to: &Surface) -> Option<Fence> {
        // The host must not read managed memory while the GPU has it.
        if from.memory() == MemoryKind::Managed {
            return self.instance.stream(UPLOAD).submit([Command::copy(from, to).ok()?]).ok();
        }
        self.instance.copy(from, to).ok()
    }

    fn is_open(&mut self, _buffer: usize, verdict: &Surface) -> bool {
        is_open(verdict)
    }
}

/// The command of step number `index`, where `surface` gives each buffer's surface for this frame.
pub(crate) fn command<'a>(
    plan: &Plan,
    index: usize,
    kernel: Option<&Kernel>,
    surface: impl Fn(usize) -> &'a Surface,
) -> Result<Command, CommandError> {
    let Step { inputs, beside, output, slot, .. } = &plan.steps()[index];
    let buffer = &plan.buffers()[*output];
    let slot = slot.map(|slot| &buffer.slots[slot]);
    let part = slot.map(|slot| surface(*output).slot(slot.origin, &slot.layout));
    let whole = part.as_ref().unwrap_or(surface(*output));
    let Some(kernel) = kernel else { return Command::copy(surface(inputs[0]), whole) };
    let inputs: heapless::Vec<&Surface, MAX_OPERANDS> =
        inputs.iter().chain(beside).map(|&input| surface(input)).collect();
    let padding = slot.map_or(&buffer.padding, |slot| &slot.padding);
    let inner = padding.as_ref().and_then(|padding| whole.view(padding.inner).ok());
    Command::launch(kernel, &inputs, inner.as_ref().unwrap_or(whole))
}

/// A host surface that is all padding.
pub(crate) fn padded(layout: &Layout, padding: &Padding) -> Result<Surface, SessionError> {
    let surface = Surface::new(layout.clone())?;
    let format = layout.format();
    let sample_bytes = format.element().bytes();
    for (index, plane) in layout.planes().iter().enumerate() {
        let mut lanes: Vec<_> =
            format.components().zip(&padding.fill).filter(|(component, _)| component.plane == index).collect();
        lanes.sort_by_key(|(component, _)| component.lane);
        let pixel: Vec<u8> =
            lanes.iter().flat_map(|(_, fill)| fill.to_le_bytes().into_iter().take(sample_bytes)).collect();
        surface.write(PATIENCE)?.copy_to_plane(index, &pixel.repeat(plane.row_bytes() / pixel.len() * plane.rows()))?;
    }
    Ok(surface)
}
