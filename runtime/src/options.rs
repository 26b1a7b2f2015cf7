//! What a plan is made for.

use crate::EngineKind;
use crate::engine::{Targets, pva};
use crate::hal::GpuMemory;
use crate::timings::Tuning;

/// What the planner may do. None of it changes a byte of output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The engine of stages that name none. By default the GPU if it can be used, else the CPU.
    pub engine: Option<EngineKind>,
    /// Whether stages may share a kernel. True by default.
    pub fuse: bool,
    /// Frames that may be between push and release at once, from 1 to 64. The default, 3, lets an upload, a kernel
    /// and a download overlap.
    pub frames_in_flight: usize,
    /// The most that [`Plan::peak_bytes`](crate::Plan::peak_bytes) may be.
    pub memory_budget: Option<usize>,
    /// Plans for such a GPU without looking for one. By default the device says which it is.
    pub gpu_memory: Option<GpuMemory>,
    /// Whether the plan is for a board and not for this machine, so that a network is taken to find its library there.
    #[doc(hidden)]
    pub is_for_board: bool,
    /// The PVA to model, or `None` for a board that has none. By default AGX Orin's.
    pub pva: Option<pva::Machine>,
    /// Measurements to choose engines, cuts and shapes by. None by default.
    pub tuning: Option<Tuning>,
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            engine: None,
            fuse: true,
            frames_in_flight: 3,
            memory_budget: None,
            gpu_memory: None,
            is_for_board: false,
            pva: Some(pva::Machine::default()),
            tuning: None,
        }
    }
}

impl PlanOptions {
    pub(crate) fn targets(&self) -> Targets {
        Targets { gpu_memory: self.gpu_memory, pva: self.pva }
    }
}
