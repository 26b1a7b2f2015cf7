//! The hardware that a simulation models.

use crate::plan::GpuMemory;
use crate::pva::Machine;
use crate::{EngineKind, PlanOptions};

/// The hardware that a simulation models: a board in one power mode.
///
/// A step on an engine whose clock is not known needs a measured or a declared cost.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Platform {
    /// For reports.
    pub name: String,
    /// Likewise.
    pub mode: Option<String>,
    /// Those that are on.
    pub cpu_cores: u32,
    /// Of Arm cores with NEON.
    pub cpu_mhz: Option<f64>,
    /// How its GPU shares frames, if it has one.
    pub gpu_memory: Option<GpuMemory>,
    /// Its GPU's multiprocessors, and their clock in MHz.
    pub gpu_speed: Option<(u32, f64)>,
    /// The clock that its governor lets an idle GPU fall to, in MHz.
    pub gpu_idle_mhz: Option<f64>,
    /// What one multiprocessor's tensor cores do in a cycle in half precision, if it has any.
    pub tensor_multiply_adds: Option<f64>,
    /// The GPU's copies that can run at once.
    pub copy_engines: u32,
    /// Its PVAs.
    pub pva: Option<Machine>,
    /// The peak of the DRAM that its engines and cameras share, in bytes a second. By default they do not contend.
    pub memory_bandwidth: Option<f64>,
    /// That DRAM's size.
    pub memory_bytes: Option<u64>,
    is_this_host: bool,
}

/// The share of DRAM's peak that mixed reads and writes reach, as published for an Orin Nano Super.
const USABLE_BANDWIDTH: f64 = 0.95;

impl Platform {
    /// A CPU, with nothing else known.
    pub fn new(name: &str, cpu_cores: u32) -> Self {
        Self {
            name: name.into(),
            mode: None,
            cpu_cores,
            cpu_mhz: None,
            gpu_memory: None,
            gpu_speed: None,
            gpu_idle_mhz: None,
            tensor_multiply_adds: None,
            copy_engines: 1,
            pva: None,
            memory_bandwidth: None,
            memory_bytes: None,
            is_this_host: false,
        }
    }

    /// This machine's cores, and a GPU of that kind if it has one. All its costs must be measured or declared.
    pub fn this_host(gpu_memory: Option<GpuMemory>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        // A card copies both ways at once.
        Self { gpu_memory, copy_engines: 2, is_this_host: true, ..Self::new("this host", cores) }
    }

    /// `options`, for the engines that the planner would find on it.
    pub(crate) fn plan_options(&self, options: &PlanOptions) -> PlanOptions {
        PlanOptions {
            engine: options.engine.or(self.gpu_memory.is_none().then_some(EngineKind::Cpu)),
            gpu_memory: options.gpu_memory.or(self.gpu_memory),
            is_for_board: !self.is_this_host,
            pva: self.pva,
            ..options.clone()
        }
    }

    pub(crate) fn bytes_a_nanosecond(&self) -> Option<f64> {
        self.memory_bandwidth.map(|peak| peak * USABLE_BANDWIDTH / 1e9)
    }

    /// A core's clock, or the sum of the multiprocessors' or the VPUs' clocks.
    pub(crate) fn speed(&self, engine: EngineKind) -> Option<f64> {
        match engine {
            EngineKind::Cpu => self.cpu_mhz,
            EngineKind::Gpu => self.gpu_speed.map(|(multiprocessors, mhz)| f64::from(multiprocessors) * mhz),
            EngineKind::Pva => self.pva.map(|pva| pva.vpus() as f64 * pva.vpu_mhz),
            EngineKind::Other(_) => None,
        }
    }

    pub(crate) fn is_possible(&self) -> bool {
        let (multiprocessors, gpu_mhz) = self.gpu_speed.unzip();
        [self.cpu_cores, self.copy_engines].into_iter().chain(multiprocessors).all(|count| count > 0)
            && [self.cpu_mhz, gpu_mhz, self.gpu_idle_mhz, self.tensor_multiply_adds, self.memory_bandwidth]
                .iter()
                .flatten()
                .all(|rate| (1.0..1e15).contains(rate))
    }
}
