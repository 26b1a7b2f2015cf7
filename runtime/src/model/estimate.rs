//! A step's time from its bytes and operations, for a board that has not been measured.
//!
//! The GPU's rates were fitted roughly to the benchmark jobs on a data-centre GPU. The CPU's programs go by their counts
//! of instructions.

use super::{Platform, estimate_network, neon};
use crate::EngineKind;
use crate::hal::Bound;
use crate::plan::{GpuMemory, Lane, Plan, Step};
use crate::primitive::Operations;
use crate::routine::Effort;

/// What one core, or one multiprocessor, does in a cycle.
struct Rates {
    arithmetic: f64,
    lookups: f64,
    bytes: f64,
}

const CPU: Rates = Rates { arithmetic: 8.0, lookups: 0.5, bytes: 3.5 };
const GPU: Rates = Rates { arithmetic: 80.0, lookups: 32.0, bytes: 64.0 };
/// What the shortest kernel or copy takes on a GPU, and the shortest pass on a CPU.
const LEAST_NS: f64 = 1500.0;
/// The same for an integrated GPU's kernel, as published for an Orin Nano Super.
const LEAST_INTEGRATED_NS: f64 = 5000.0;
/// Of an upload or a download, in bytes a nanosecond. PCIe 4.0 with 16 lanes gives that, and so does Orin's copy engine.
const BUS: f64 = 24.0;

/// The bytes of the host's DRAM that a step moves.
pub(crate) fn shared_bytes(step: &Step, platform: &Platform) -> f64 {
    match step.lane {
        Lane::Compute(EngineKind::Gpu) if platform.gpu_memory == Some(GpuMemory::Separate) => 0.0,
        Lane::Upload | Lane::Download if platform.gpu_memory == Some(GpuMemory::Separate) => step.bytes_written as f64,
        _ => bytes(step),
    }
}

fn effort(step: &Step) -> Option<Effort> {
    let Lane::Compute(engine) = step.lane else { return None };
    step.kernel.as_ref()?.routine.as_ref()?.effort(engine)
}

fn bytes(step: &Step) -> f64 {
    // Of the tables, only a warp's map is too large for a cache, and the plan allows twice its size.
    (step.bytes_read + step.bytes_written + effort(step).map_or(step.table_bytes / 2, |effort| effort.bytes)) as f64
}

impl Step {
    /// An estimate of the instructions that an Arm CPU needs for it, unless it is a copy or a routine.
    #[doc(hidden)]
    pub fn arm_instructions(&self) -> Option<f64> {
        self.kernel.as_ref().filter(|bound| bound.routine.is_none()).map(|bound| neon::instructions(&bound.program))
    }
}

/// In nanoseconds, for a step on the CPU or the GPU. `None` if that engine's clock is not known.
pub(crate) fn estimate(plan: &Plan, step: &Step, platform: &Platform, cores: f64) -> Option<f64> {
    if let Some(network) = step.network() {
        return Some(LEAST_NS + estimate_network(network, platform, cores).ok()?.nanoseconds);
    }
    let of_routine = match effort(step) {
        Some(Effort { operations, .. }) => Operations { arithmetic: operations as f64, lookups: 0.0 },
        None => Operations { arithmetic: 0.0, lookups: step.bytes_read as f64 },
    };
    let operations = |bound: &Bound| if bound.routine.is_some() { of_routine } else { bound.program.operations() };
    let Operations { arithmetic, lookups } = step.kernel.as_ref().map(operations).unwrap_or_default();
    let in_memory = platform.bytes_a_nanosecond().map_or(0.0, |rate| shared_bytes(step, platform) / rate);
    let cycles = |rates: &Rates| arithmetic / rates.arithmetic + lookups / rates.lookups;
    let on_engine = match step.lane {
        Lane::Compute(EngineKind::Cpu) | Lane::Ingest => {
            let computing = step.arm_instructions().map_or(cycles(&CPU), |count| count * neon::CYCLES_AN_INSTRUCTION);
            (computing + bytes(step) / CPU.bytes) / (cores * platform.cpu_mhz? / 1e3)
        }
        _ if plan.is_gpu_kernel(step) => {
            (cycles(&GPU) + bytes(step) / GPU.bytes) / (platform.speed(EngineKind::Gpu)? / 1e3)
        }
        Lane::Compute(_) if platform.gpu_memory != Some(GpuMemory::Separate) => platform.gpu_speed.map(|_| 0.0)?,
        _ => platform.gpu_speed.map(|_| step.bytes_written as f64 / BUS)?,
    };
    let is_integrated = step.lane.engine() == EngineKind::Gpu && platform.gpu_memory != Some(GpuMemory::Separate);
    Some(if is_integrated { LEAST_INTEGRATED_NS } else { LEAST_NS } + on_engine.max(in_memory))
}
