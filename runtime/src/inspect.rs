//! What one engine or another can tell of a plan.

use crate::engine::{cuda, pva};
use crate::plan::{Lane, Plan, Step};
use crate::{EngineError, EngineKind};

impl Plan {
    /// Whether the GPU runs a kernel for `step`. Its other copies are for the copy engines.
    pub(crate) fn is_gpu_kernel(&self, step: &Step) -> bool {
        let is_tiled = |&buffer: &usize| self.buffers()[buffer].layout.planes()[0].is_tiled();
        step.lane == Lane::Compute(EngineKind::Gpu)
            && (!step.is_copy() || is_tiled(&step.inputs[0]) || is_tiled(&step.output))
    }

    /// Whether that kernel is ours to compile, and not a library's.
    fn has_cuda_source(&self, step: &Step) -> bool {
        self.is_gpu_kernel(step) && !step.is_delegated()
    }

    /// The CUDA source of every kernel that `chip` would run, for [`Nvrtc`](cuda::Nvrtc) or to read.
    pub fn cuda_sources(&self, chip: &cuda::Chip) -> Vec<String> {
        let kernels = self.steps().iter().filter(|step| self.has_cuda_source(step));
        kernels.map(|step| cuda::source(step.kernel.as_ref(), chip).0).collect()
    }

    /// For each step that is a GPU kernel, its occupancy on `chip`. This compiles them, so it needs NVRTC, and no GPU.
    pub fn occupancies(&self, chip: &cuda::Chip) -> Result<Vec<Option<cuda::Occupancy>>, EngineError> {
        let of =
            |step: &Step| self.has_cuda_source(step).then(|| cuda::occupancy(step.kernel.as_ref(), chip)).transpose();
        self.steps().iter().map(of).collect()
    }
}

impl Step {
    /// Its programs, if it runs on the PVA.
    pub fn dma(&self) -> Option<&pva::Report> {
        Some(&self.prepared.as_ref()?.downcast_ref::<pva::Derived>()?.report)
    }
}
