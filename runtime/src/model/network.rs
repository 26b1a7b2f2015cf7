//! A network's time from its work and the board's clocks. docs/accuracy.md has the fit and its errors.

use super::Platform;
use crate::error::{Explanation, explanation};
use crate::routine::{Execution, Network, Site, Workload};

/// Of a compiled engine in half precision: the GPU's cycles to start a layer, the share of the tensor cores' peak that
/// its arithmetic gets, and the bytes of the memory's peak that each value costs.
const LAYER_CYCLES: f64 = 22_800.0;
const TENSOR_SHARE: f64 = 0.8;
const VALUE_BYTES: f64 = 2.03;
/// Those are fitted to Orin, whose multiprocessors do this many multiply-adds in a cycle. Others get a wider range.
const FITTED_PEAK: f64 = 1024.0;
const UNFITTED_SPREAD: f64 = 1.3;

/// An Arm core's two NEON units each do four multiply-adds in a cycle, and a library gets this share of that.
const CORE_MULTIPLY_ADDS: f64 = 8.0;
const CORE_SHARE: f64 = 0.5;

/// A time, and how many times longer or shorter the true one may be.
#[derive(Clone, Copy)]
pub(crate) struct NetworkEstimate {
    pub(crate) nanoseconds: f64,
    pub(crate) spread: f64,
}

fn on_gpu(workload: Workload, platform: &Platform) -> Option<f64> {
    let (multiprocessors, mhz) = platform.gpu_speed?;
    let peak = f64::from(multiprocessors) * platform.tensor_multiply_adds?;
    let cycles = workload.layers as f64 * LAYER_CYCLES + workload.multiply_adds / (peak * TENSOR_SHARE);
    Some(cycles / mhz * 1e3 + workload.values * VALUE_BYTES / platform.memory_bandwidth? * 1e9)
}

fn on_cpu(workload: Workload, platform: &Platform, cores: f64) -> Option<f64> {
    let cycles = workload.multiply_adds / (cores * CORE_MULTIPLY_ADDS * CORE_SHARE);
    Some(cycles / platform.cpu_mhz? * 1e3 + workload.values * 4.0 / platform.bytes_a_nanosecond()?)
}

/// Or why there is no basis for one. On the CPU it has `cores`.
pub(crate) fn estimate_network(
    (network, site): (&dyn Network, Site),
    platform: &Platform,
    cores: f64,
) -> Result<NetworkEstimate, Explanation> {
    let execution = network.execution(site)?;
    let workload = network.workload()?;
    let compiled = || on_gpu(workload, platform);
    let (time, factor, spread) = match execution {
        Execution::Threads(_) => (on_cpu(workload, platform, cores), 1.0, 2.0),
        Execution::CompiledF16 => (compiled(), 1.0, 1.5),
        Execution::CompiledI8 => (compiled(), 0.88, 1.7),
        Execution::CompiledF32 => (compiled(), 1.65, 1.7),
        Execution::Layers => (compiled(), 3.7, 2.0),
    };
    let name = &platform.name;
    let time = time.ok_or_else(|| explanation!(Invalid, "nothing is known of networks on {name}"))?;
    let is_fitted = matches!(execution, Execution::Threads(_)) || platform.tensor_multiply_adds == Some(FITTED_PEAK);
    Ok(NetworkEstimate {
        nanoseconds: time * factor,
        spread: if is_fitted { spread } else { spread * UNFITTED_SPREAD },
    })
}
