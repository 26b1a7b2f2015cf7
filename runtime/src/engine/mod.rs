//! The built-in engines. Each implements [`Backend`].

mod cpu;
pub mod cuda;
pub mod pva;
mod simd;
mod workers;

use std::sync::Arc;

pub use cpu::CpuOptions;
pub(crate) use cpu::{kernel_threads, useful_threads};

use crate::EngineKind;
use crate::hal::{Backend, Engine, EngineError, FusionLimits};

impl EngineKind {
    pub(crate) fn fusion_limits(self) -> FusionLimits {
        match self {
            Self::Cpu => cpu::FUSION_LIMITS,
            Self::Gpu => cuda::FUSION_LIMITS,
            Self::Pva => pva::FUSION_LIMITS,
        }
    }
}

impl Engine {
    /// Opens an engine of `kind`. The GPU is the first CUDA device, and ignores `cpu`; the PVA is the default machine.
    pub fn open(kind: EngineKind, cpu: &CpuOptions) -> Result<Self, EngineError> {
        let backend: Arc<dyn Backend> = match kind {
            EngineKind::Cpu => Arc::new(cpu::Cpu::new(cpu)?),
            EngineKind::Gpu => Arc::new(cuda::Gpu::open()?),
            EngineKind::Pva => return Self::pva(&pva::Machine::default(), cpu),
        };
        Ok(Self::new(backend))
    }

    /// Opens the model of `machine`, on up to one host thread for each VPU.
    pub fn pva(machine: &pva::Machine, host: &CpuOptions) -> Result<Self, EngineError> {
        Ok(Self::new(Arc::new(pva::Pva::new(machine, host)?)))
    }
}
