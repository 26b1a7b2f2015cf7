//! A simulation's pools, and the engine that computes their pixels if those are wanted.

use std::sync::Arc;

use super::audit::Slot;
use super::fault::Faults;
use super::{FaultKind, Setup, SimError};
use crate::frame::Occasion;
use crate::hal::Queue;
use crate::memory::{Allocator, Budget, MemoryError, check_physical};
use crate::plan::{Buffer, Plan};
use crate::session::{command, padded};
use crate::stream::execute;
use crate::surface::{Format, Layout, Pool, Surface};
use crate::{CpuOptions, Engine, EngineKind, Kernel, SessionError, Size};

/// Every engine gives the same bytes, so the host's CPU stands in for all.
struct Computer {
    queue: Box<dyn Queue>,
    kernels: Vec<Option<Kernel>>,
}

impl Computer {
    fn new(plan: &Plan, pools: &[Pool]) -> Result<Self, SimError> {
        let engine = Engine::open(EngineKind::HOST, &CpuOptions::default()).map_err(SessionError::from)?;
        let compile = |bound| Kernel::new(&engine, bound, "", "");
        let kernels = plan.steps().iter().map(|step| step.kernel.as_ref().map(compile).transpose());
        let kernels = kernels.collect::<Result<_, _>>().map_err(SessionError::from)?;
        let mut queue = engine.backend().open_queue().map_err(SessionError::from)?;
        for (buffer, pool) in plan.buffers().iter().zip(pools) {
            for (origin, layout, padding) in buffer.paddings() {
                let padding = padded(layout, padding)?;
                for surface in &pool.surfaces()[..buffer.count - usize::from(buffer.has_blank)] {
                    queue.copy(&padding, &surface.slot(origin, layout))?;
                }
            }
        }
        Ok(Self { queue, kernels })
    }
}

pub(super) struct Surfaces {
    /// For each buffer. Without pixels, their surfaces are of one byte.
    pub(super) pools: Vec<Pool>,
    computer: Option<Computer>,
}

/// Whether a fault refuses the pool of a source, or of the step that a stage is in.
fn is_refused(plan: &Plan, buffer: usize, setup: &Setup) -> bool {
    let stages = plan.steps().iter().filter(|step| step.output == buffer).flat_map(|step| step.stages());
    let names: Vec<&str> = stages.chain([plan.buffers()[buffer].name.as_str()]).collect();
    Faults::of_nodes(&setup.faults, &names).has(FaultKind::FailAllocation, 0)
}

impl Surfaces {
    pub(super) fn new(
        plan: &Plan,
        setup: &Setup,
        allocator: &Arc<dyn Allocator>,
        has_pixels: bool,
    ) -> Result<Self, SimError> {
        if has_pixels {
            check_physical(plan.buffers().iter().map(Buffer::bytes).sum()).map_err(SessionError::from)?;
        }
        let token = Layout::packed(Format::Gray8, Size::new(1, 1)).expect("one pixel can be laid out");
        let mut left = setup.platform.memory_bytes.unwrap_or(u64::MAX);
        let pool = |(index, buffer): (usize, &Buffer)| {
            let refuse = |reason: &str| {
                let cause =
                    MemoryError::Exhausted { bytes: buffer.bytes(), kind: buffer.memory, reason: reason.into() };
                SimError::Allocation { name: buffer.name.clone(), cause }
            };
            left = left.checked_sub(buffer.bytes() as u64).ok_or_else(|| refuse("the board has no more"))?;
            let layout = if has_pixels { &buffer.layout } else { &token };
            if is_refused(plan, index, setup) {
                // The last surface is the one to fail, so that there are others to give back.
                let short = Arc::new(Budget::new(allocator.clone(), layout.bytes() * buffer.count - 1));
                return Pool::new(short, layout, buffer.count).map_err(|_| refuse("the scenario says so"));
            }
            Pool::new(allocator.clone(), layout, buffer.count).map_err(|error| SessionError::from(error).into())
        };
        let pools: Vec<Pool> = plan.buffers().iter().enumerate().map(pool).collect::<Result<_, SimError>>()?;
        Ok(Self { computer: has_pixels.then(|| Computer::new(plan, &pools)).transpose()?, pools })
    }

    /// Runs step number `index` at once, if there are pixels. `slots` has its inputs and its output.
    pub(super) fn compute(
        &mut self,
        plan: &Plan,
        index: usize,
        slots: &[Slot],
        occasion: Occasion,
    ) -> Result<(), SimError> {
        let Some(Computer { queue, kernels }) = &mut self.computer else { return Ok(()) };
        let surface = |buffer: usize| {
            let step = &plan.steps()[index];
            let (pool, surface) =
                slots[step.inputs.iter().chain(&step.beside).take_while(|&&other| other != buffer).count()];
            &self.pools[pool].surfaces()[surface]
        };
        let command = command(plan, index, kernels[index].as_ref(), surface).map_err(SessionError::from)?;
        Ok(execute(&mut **queue, &command.on(occasion).0).map(drop)?)
    }
}

/// Where `surface` is, among the pools of `buffers`.
pub(super) fn slot(pools: &[Pool], buffers: impl IntoIterator<Item = usize>, surface: &Surface) -> Slot {
    let is_it = |own: &Surface| own.buffer.same_as(&surface.buffer);
    let slot = buffers.into_iter().find_map(|buffer| Some((buffer, pools[buffer].surfaces().iter().position(is_it)?)));
    slot.expect("a simulation has no surfaces but its pools'")
}
