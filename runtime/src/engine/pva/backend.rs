//! The model as an engine, for kernels and copies that the planner derives.

use std::sync::Arc;

use super::{Derived, Machine};
use crate::engine::CpuOptions;
use crate::engine::cpu::Cpu;
use crate::engine::workers::Workers;
use crate::error::Explain;
use crate::fence::Event;
use crate::hal::{Action, Backend, Bound, Code, EngineError, Executed, FusionLimits, Kernel, Queue, Shape};
use crate::memory::{Allocator, MemoryKind};
use crate::surface::{Layout, Surface};
use crate::{EngineKind, Failure, Fence};

/// Every tile computes its halo again, and all of a group's rows must fit one superbank.
pub(in crate::engine) const FUSION_LIMITS: FusionLimits =
    FusionLimits { nodes: 32, halo: 8, samples: usize::MAX, computes_whole_rows: true };

/// Derived copies that a stream keeps.
const KEPT_COPIES: usize = 64;

pub(in crate::engine) struct Pva {
    machine: Machine,
    /// Its threads stand in for the VPUs, and a PVA shares the CPU's memory.
    host: Cpu,
}

impl Pva {
    pub(in crate::engine) fn new(machine: &Machine, host: &CpuOptions) -> Result<Self, EngineError> {
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get());
        let threads = Some(host.threads.unwrap_or_else(cores).min(machine.vpus()));
        Ok(Self { machine: *machine, host: Cpu::new(&CpuOptions { threads, ..*host })? })
    }
}

impl Backend for Pva {
    fn kind(&self) -> EngineKind {
        EngineKind::Pva
    }

    fn describe(&self) -> String {
        format!("a model of a {}, run on the host's {}", self.machine, self.host.describe())
    }

    fn cache_bytes(&self) -> usize {
        self.host.cache_bytes()
    }

    fn allocator(&self, kind: MemoryKind) -> Option<Arc<dyn Allocator>> {
        self.host.allocator(kind)
    }

    fn reaches(&self, surface: &Surface, for_copy: bool) -> bool {
        self.host.reaches(surface, for_copy)
    }

    fn compile(&self, bound: &Bound) -> Result<Box<dyn Code>, EngineError> {
        let prepared = bound.prepared.clone().and_then(|prepared| prepared.downcast::<Derived>().ok());
        let derived = prepared.map_or_else(|| Derived::kernel(&self.machine, bound).map(Arc::new), Ok);
        Ok(Box::new(derived.map_err(|error| EngineError::Refused(error.explain()))?))
    }

    /// Timing the model would say nothing of a PVA.
    fn other_shapes(&self, _bound: &Bound) -> Vec<Shape> {
        Vec::new()
    }

    fn open_queue(&self) -> Result<Box<dyn Queue>, EngineError> {
        let machine = self.machine;
        let workers = self.host.workers.clone();
        let host = self.host.open_queue()?;
        Ok(Box::new(PvaQueue { machine, workers, host, copies: Vec::new() }))
    }

    fn new_event(&self, timed: bool) -> Result<Option<Box<dyn Event>>, EngineError> {
        self.host.new_event(timed)
    }
}

impl Code for Arc<Derived> {
    fn accepts(&self, compiled: &Layout, surface: &Surface) -> bool {
        compiled == surface.layout()
    }
}

struct PvaQueue {
    machine: Machine,
    workers: Arc<Workers>,
    host: Box<dyn Queue>,
    /// By their layouts. `None` if descriptors cannot address them.
    copies: Vec<([Layout; 2], Option<Derived>)>,
}

impl Queue for PvaQueue {
    fn is_prompt(&self, work: &Action) -> bool {
        self.host.is_prompt(work)
    }

    fn follow(&mut self, fence: &Fence) -> Result<(), Failure> {
        self.host.follow(fence)
    }

    fn copy(&mut self, from: &Surface, to: &Surface) -> Result<Executed, Failure> {
        let layouts = [from.layout().clone(), to.layout().clone()];
        let index = self.copies.iter().position(|(known, _)| *known == layouts).unwrap_or_else(|| {
            let derived = Derived::copy(&self.machine, &layouts[0], &layouts[1]);
            let derived =
                derived.inspect_err(|error| log::info!("the CPU copies {from:?} to {to:?}, as a PVA cannot: {error}"));
            self.copies.drain(..self.copies.len().saturating_sub(KEPT_COPIES));
            self.copies.push((layouts, derived.ok()));
            self.copies.len() - 1
        });
        match &self.copies[index].1 {
            // SAFETY: the stream has ordered all other work on the surfaces around this.
            Some(derived) => unsafe { derived.run(&self.workers, std::slice::from_ref(from), to) },
            None => self.host.copy(from, to),
        }
    }

    fn launch(&mut self, kernel: &Kernel, inputs: &[Surface], output: &Surface) -> Result<Executed, Failure> {
        // SAFETY: as in `copy`, and a command's surfaces have the layouts that its kernel accepts.
        unsafe { kernel.code::<Arc<Derived>>().run(&self.workers, inputs, output) }
    }

    fn drain(&mut self) -> Result<(), Failure> {
        Ok(())
    }

    fn mark(&mut self, _event: Option<&dyn Event>) -> Result<(), Failure> {
        Ok(())
    }
}
