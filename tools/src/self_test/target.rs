//! The ways in which a machine can run a graph.

use std::fmt;

use planeflow::plan::GpuMemory;
use planeflow::{CpuOptions, Engine, EngineError, EngineKind, Isa, PlanOptions};

#[derive(Clone, Copy)]
pub(super) enum Target {
    Cpu(Isa),
    Gpu(GpuMemory),
    Pva,
}

impl Target {
    /// With the GPU whether or not there is one, so that the results say why it was not tested.
    pub(super) fn all() -> impl Iterator<Item = Self> {
        let gpus = [GpuMemory::Separate, GpuMemory::Shared, GpuMemory::Managed].map(Self::Gpu);
        Isa::available().map(Self::Cpu).chain(gpus).chain([Self::Pva])
    }

    pub(super) fn kind(self) -> EngineKind {
        match self {
            Self::Cpu(_) => EngineKind::Cpu,
            Self::Gpu(_) => EngineKind::Gpu,
            Self::Pva => EngineKind::Pva,
        }
    }

    /// An engine that fails to open in any other way is there, and fails its checks.
    pub(super) fn why_missing(self) -> Option<String> {
        match Engine::open(self.kind(), &self.cpu_options()) {
            Err(EngineError::Unavailable { reason, .. }) => Some(reason),
            _ => None,
        }
    }

    pub(super) fn cpu_options(self) -> CpuOptions {
        let mut options = CpuOptions::default();
        options.isa = if let Self::Cpu(isa) = self { Some(isa) } else { None };
        options
    }

    pub(super) fn plan_options(self, fuse: bool) -> PlanOptions {
        let mut options = PlanOptions::default();
        (options.engine, options.fuse) = (Some(self.kind()), fuse);
        options.gpu_memory = if let Self::Gpu(memory) = self { Some(memory) } else { None };
        options
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu(isa) => write!(f, "cpu with {isa}"),
            Self::Gpu(memory) => write!(f, "gpu with {memory}"),
            Self::Pva => f.write_str("pva model"),
        }
    }
}
