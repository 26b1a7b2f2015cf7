//! What a board has to share out, and how much of that each step takes.

use super::Platform;
use crate::engine::{kernel_threads, useful_threads};
use crate::plan::{Lane, Plan, Step};
use crate::profile::Basis;
use crate::routine::Execution;
use crate::{CpuOptions, EngineKind};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Resource {
    Cpu,
    Gpu,
    Copy,
    Pva,
}

impl Resource {
    /// For each: what reports call it, and the engine whose faults it has.
    pub(crate) const NAMES: [(&str, &str); 4] =
        [("cpu", "cpu"), ("gpu", "gpu"), ("copy engines", "gpu"), ("pva", "pva")];
}

impl Platform {
    /// Its cores, GPUs, copy engines and VPUs.
    pub(crate) fn capacities(&self) -> [f64; 4] {
        let gpus = u32::from(self.gpu_memory.is_some());
        let vpus = self.pva.map_or(0, |pva| pva.vpus() as u32);
        [self.cpu_cores, gpus, gpus * self.copy_engines, vpus].map(f64::from)
    }

    /// What a source or a sink takes that keeps `engine` busy, unless the board lacks that engine.
    pub(crate) fn share_of(&self, engine: EngineKind) -> Option<(Resource, f64)> {
        match engine {
            EngineKind::Cpu => Some((Resource::Cpu, 1.0)),
            EngineKind::Gpu => self.gpu_memory.map(|_| (Resource::Gpu, 1.0)),
            EngineKind::Pva => self.pva.map(|pva| (Resource::Pva, pva.vpus() as f64)),
            EngineKind::Other(_) => None,
        }
    }

    /// The cores that `step` would keep busy on the CPU.
    pub(crate) fn cores(&self, step: &Step, cpu: &CpuOptions) -> f64 {
        let cores = self.cpu_cores as usize;
        if let Some(Ok(Execution::Threads(threads))) = step.network().map(|(network, site)| network.execution(site)) {
            return threads.unwrap_or(cores).min(cores) as f64;
        }
        let threads = cpu.threads.unwrap_or(cores);
        let for_copy = useful_threads(step.bytes_read, threads);
        step.kernel.as_ref().map_or(for_copy, |bound| kernel_threads(bound, threads)).min(cores) as f64
    }

    pub(crate) fn demand(&self, plan: &Plan, step: &Step, cpu: &CpuOptions) -> (Resource, f64) {
        match step.lane {
            Lane::Compute(EngineKind::Cpu) | Lane::Ingest => (Resource::Cpu, self.cores(step, cpu)),
            Lane::Compute(EngineKind::Pva) => (Resource::Pva, step.dma().map_or(1, |dma| dma.timings().len()) as f64),
            _ if plan.is_gpu_kernel(step) => (Resource::Gpu, 1.0),
            _ => (Resource::Copy, 1.0),
        }
    }
}

/// A step's time, where its engine has a model of its own.
pub(crate) fn modelled_ns(step: &Step) -> Option<(f64, Basis)> {
    Some((step.dma()?.total().as_nanos() as f64, Basis::PvaModel))
}

/// What it takes to get through the GPU's driver, or to wake a stream's thread, unless that was measured.
pub(crate) fn least_wake_ns(step: &Step) -> f64 {
    if step.lane.engine() == EngineKind::Gpu { 10e3 } else { 50e3 }
}
