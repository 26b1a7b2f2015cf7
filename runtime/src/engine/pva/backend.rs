//! The model as an engine, for kernels and copies that the planner derives.

use std::sync::Arc;

use super::{Derived, Machine, can_address};
use crate::engine::cpu::Cpu;
use crate::engine::workers::Workers;
use crate::error::{Explain, Explanation};
use crate::hal::{
    Backend, Bound, Code, CpuOptions, Engine, EngineError, Executed, FusionLimits, Kernel, Needs, Prepared, Queue,
    Target, Task,
};
use crate::memory::{Allocator, MemoryKind};
use crate::surface::{Layout, Surface};
use crate::{EngineKind, Failure};

/// Derived copies that a stream keeps.
const KEPT_COPIES: usize = 64;

impl Target for Machine {
    fn kind(&self) -> EngineKind {
        EngineKind::Pva
    }

    fn needs(&self) -> Result<Needs, EngineError> {
        Ok(Needs { reads_every_row: true, ..Needs::default() })
    }

    /// Every tile computes its halo again, and all of a group's rows must fit one superbank.
    fn limits(&self) -> FusionLimits {
        FusionLimits { nodes: 32, halo: 8, ..FusionLimits::default() }
    }

    fn can_address(&self, layout: &Layout) -> bool {
        can_address(layout)
    }

    /// Whether a group fits shows only when its tiles are derived.
    fn prepare(&self, task: Task) -> Result<Option<Prepared>, Explanation> {
        let derived = match task {
            Task::Copy([from, to]) => Derived::copy(self, from, to),
            Task::Kernel(bound) => Derived::kernel(self, bound),
        };
        Ok(Some(Arc::new(derived.map_err(|error| error.explain())?)))
    }

    fn open(&self, host: &CpuOptions) -> Result<Engine, EngineError> {
        Ok(Engine::new(Arc::new(Pva::new(self, host)?)))
    }
}

struct Pva {
    machine: Machine,
    /// Its threads stand in for the VPUs, and a PVA shares the CPU's memory.
    host: Cpu,
}

impl Pva {
    fn new(machine: &Machine, host: &CpuOptions) -> Result<Self, EngineError> {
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

    fn compile(&self, bound: &Bound) -> Result<Box<dyn Code>, EngineError> {
        let derived = bound.prepared().map_or_else(|| Derived::kernel(&self.machine, bound).map(Arc::new), Ok);
        Ok(Box::new(derived.map_err(|error| EngineError::Refused(error.explain()))?))
    }

    fn open_queue(&self) -> Result<Box<dyn Queue>, EngineError> {
        let machine = self.machine;
        let workers = self.host.workers.clone();
        let host = self.host.open_queue()?;
        Ok(Box::new(PvaQueue { machine, workers, host, copies: Vec::new() }))
    }
}

impl Code for Arc<Derived> {}

struct PvaQueue {
    machine: Machine,
    workers: Arc<Workers>,
    host: Box<dyn Queue>,
    /// By their layouts. `None` if descriptors cannot address them.
    copies: Vec<([Layout; 2], Option<Derived>)>,
}

impl Queue for PvaQueue {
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
}
