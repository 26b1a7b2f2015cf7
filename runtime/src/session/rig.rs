//! A plan made real: its engines, streams and pools.

use std::ops::Range;
use std::sync::Arc;

use super::Streams;
use crate::hal::Bound;
use crate::memory::{Allocator, MemoryKind};
use crate::plan::{Buffer, Lane, Plan, Step, Track};
use crate::primitive::{MAX_INPUTS, Padding};
use crate::profile::Profiler;
use crate::schedule::SessionError;
use crate::surface::{Pool, Surface};
use crate::sync::{Deadline, PATIENCE, Signal};
use crate::{Command, CommandError, CpuOptions, Engine, EngineError, EngineKind, Fence, Kernel, Stream};

pub(super) struct Rig {
    pub(super) plan: Plan,
    /// Dropped before the pools, which waits for the work on them.
    streams: Vec<(Track, Stream)>,
    /// For each buffer.
    pub(super) pools: Vec<Pool>,
}

/// The stream that also serves to fill host surfaces. It is always there, and first.
pub(super) const HOST: Track = (Lane::Compute(EngineKind::Cpu), None);
const UPLOAD: Track = (Lane::Upload, None);

impl Rig {
    /// `returned` is notified whenever a surface comes back to a pool that lends to the user.
    pub(super) fn new(
        plan: &Plan,
        cpu: &CpuOptions,
        profiler: Option<&Arc<Profiler>>,
        returned: &Arc<Signal>,
    ) -> Result<Self, SessionError> {
        plan.check_host_memory()?;
        let mut rig = Self { plan: plan.clone(), streams: Vec::new(), pools: Vec::new() };
        let uses_gpu = plan.steps().iter().any(|step| step.lane.engine() == EngineKind::Gpu);
        for track @ (lane, branch) in [HOST].into_iter().chain(uses_gpu.then_some(UPLOAD)).chain(plan.tracks()) {
            if rig.streams.iter().any(|(known, _)| *known == track) {
                continue;
            }
            // A branch has its own engine, whose threads do not take turns with the trunk's.
            let known = rig.streams.iter().find(|((known, of), _)| (known.engine(), *of) == (lane.engine(), branch));
            let stream = match (known, lane.engine()) {
                (Some((_, stream)), _) => stream.engine().clone(),
                (None, EngineKind::Pva) => Engine::pva(&plan.machine, cpu)?,
                (None, kind) => Engine::open(kind, cpu)?,
            }
            .stream()?;
            rig.streams.push((
                track,
                if let Some(profiler) = profiler { stream.observed_by(profiler.clone())? } else { stream },
            ));
        }
        for buffer in plan.buffers() {
            let returned = if buffer.is_lent { returned.clone() } else { Arc::default() };
            let pool = Pool::notifying(rig.allocator(buffer.memory)?, &buffer.layout, buffer.count, returned)?;
            if let Some(padding) = &buffer.padding {
                let blank = blank(buffer, padding)?;
                pool.surfaces()
                    .iter()
                    .try_for_each(|surface| rig.copy(&blank, surface)?.wait(PATIENCE).map_err(SessionError::from))?;
            }
            rig.pools.push(pool);
        }
        Ok(rig)
    }

    pub(super) fn compile(&self, step: &Step, bound: &Bound) -> Result<Kernel, EngineError> {
        let operations: Vec<&str> =
            step.group.iter().flat_map(|group| &group.stages).map(|(_, operation)| *operation).collect();
        Kernel::new(self.stream(step.track()).engine(), bound, &operations.join(" + "), &step.title())
    }

    /// For each step of `plan`, which is ours or is laid out like it, unless that is a copy.
    pub(super) fn compile_all(&self, plan: &Plan) -> Result<Vec<Option<Kernel>>, EngineError> {
        plan.steps()
            .iter()
            .map(|step| step.kernel.as_ref().map(|bound| self.compile(step, bound)).transpose())
            .collect()
    }

    pub(super) fn used_engines(&self) -> impl Iterator<Item = &Engine> {
        let first = |&kind: &EngineKind| self.plan.steps().iter().find(|step| step.lane.engine() == kind);
        EngineKind::ALL.iter().filter_map(first).map(|step| self.stream(step.track()).engine())
    }

    pub(super) fn allocator(&self, memory: MemoryKind) -> Result<Arc<dyn Allocator>, SessionError> {
        Ok(self.stream(if memory == MemoryKind::Host { HOST } else { UPLOAD }).engine().allocator(memory)?)
    }

    /// The stream of `track`, or the host's if the plan has no such track.
    pub(super) fn stream(&self, track: Track) -> &Stream {
        &self.streams.iter().find(|(known, _)| *known == track).unwrap_or(&self.streams[0]).1
    }

    /// Copies outside the plan's steps, on a stream that reaches both surfaces.
    pub(super) fn copy(&self, from: &Surface, to: &Surface) -> Result<Fence, CommandError> {
        let is_on_host = from.host_address().is_some() && to.host_address().is_some();
        self.stream(if is_on_host { HOST } else { UPLOAD }).submit([Command::copy(from, to)?])
    }
}

/// A rig's streams, with the kernels that they run now.
pub(super) struct Live<'a> {
    pub(super) rig: &'a Rig,
    pub(super) kernels: &'a [Option<Kernel>],
    /// Kept from frame to frame for its memory.
    pub(super) batch: &'a mut Vec<Command>,
    pub(super) is_synchronous: bool,
}

impl Streams for Live<'_> {
    fn submit<'a>(
        &mut self,
        steps: Range<usize>,
        number: u64,
        surface: impl Fn(usize, usize) -> &'a Surface,
    ) -> Result<Fence, SessionError> {
        let Self { rig, kernels, batch, .. } = self;
        let made = steps.clone().try_for_each(|step| {
            command(&rig.plan, step, kernels[step].as_ref(), |buffer| surface(step, buffer)).map(|own| batch.push(own))
        });
        let commands = batch.drain(..);
        made?;
        let fence = rig.stream(rig.plan.steps()[steps.start].track()).submit_for(number, steps.start, commands)?;
        if self.is_synchronous {
            fence.settle(Deadline::after(PATIENCE));
        }
        Ok(fence)
    }
}

/// The command of step number `index`, where `surface` gives each buffer's surface for this frame.
pub(crate) fn command<'a>(
    plan: &Plan,
    index: usize,
    kernel: Option<&Kernel>,
    surface: impl Fn(usize) -> &'a Surface,
) -> Result<Command, CommandError> {
    let Step { inputs, output, .. } = &plan.steps()[index];
    let Some(kernel) = kernel else { return Command::copy(surface(inputs[0]), surface(*output)) };
    let inputs: heapless::Vec<&Surface, MAX_INPUTS> = inputs.iter().map(|&input| surface(input)).collect();
    let inner = plan.buffers()[*output].padding.as_ref().and_then(|padding| surface(*output).view(padding.inner).ok());
    Command::launch(kernel, &inputs, inner.as_ref().unwrap_or(surface(*output)))
}

/// A host surface that is all padding.
pub(crate) fn blank(buffer: &Buffer, padding: &Padding) -> Result<Surface, SessionError> {
    let (surface, format) = (Surface::new(buffer.layout.clone())?, buffer.layout.format());
    let sample_bytes = format.element().bytes();
    for (index, plane) in buffer.layout.planes().iter().enumerate() {
        let mut lanes: Vec<_> =
            format.components().zip(&padding.fill).filter(|(component, _)| component.plane == index).collect();
        lanes.sort_by_key(|(component, _)| component.lane);
        let pixel: Vec<u8> =
            lanes.iter().flat_map(|(_, fill)| fill.to_le_bytes().into_iter().take(sample_bytes)).collect();
        surface.write(PATIENCE)?.copy_to_plane(index, &pixel.repeat(plane.row_bytes() / pixel.len() * plane.rows()))?;
    }
    Ok(surface)
}
