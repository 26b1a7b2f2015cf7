//! A neural network: a delegate that may run on the GPU engine, and whose cost can be estimated.

use std::sync::Arc;

use super::Delegate;
use crate::error::{Explanation, StageError};
use crate::{EngineKind, Failure};

/// Where a network would run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The CPU or the GPU.
    pub engine: EngineKind,
    /// Whether the plan is for a board, whose libraries cannot be asked from here.
    pub is_elsewhere: bool,
}

/// What a network makes of a GPU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GpuUse {
    /// It was asked to stay on the CPU.
    Never,
    /// It would use one, but cannot, for this reason.
    Lacking(Explanation),
    /// It runs there if its stage does.
    Able,
    /// It runs there whatever its stage's engine is.
    Always,
}

/// How a network's library computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Execution {
    /// On this many CPU threads, or on one for each core.
    Threads(Option<usize>),
    /// On the GPU, a layer at a time.
    Layers,
    /// On the GPU, as an engine that was compiled for it.
    CompiledF32,
    CompiledF16,
    CompiledI8,
}

/// What one run of a network does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Workload {
    /// Its convolutions and matrix products.
    pub layers: usize,
    /// Of those layers.
    pub multiply_adds: f64,
    /// Its weights, and the values that all its operations write.
    pub values: f64,
    /// About the most that its layers' results take at one time.
    pub working_bytes: usize,
}

/// A network that is ready on the GPU.
pub trait GpuNetwork: Send + Sync {
    /// Whether `enqueue` would return at once for those addresses. If not, it is called on the stream's own thread.
    fn is_prompt(&self, input: u64, output: u64) -> bool;

    /// Puts a run on `stream`, a `CUstream`.
    ///
    /// # Safety
    ///
    /// `input` and `output` are the addresses of the pass's packed surfaces, which the stream may use.
    unsafe fn enqueue(&self, stream: usize, input: u64, output: u64) -> Result<(), Failure>;
}

/// What [`Routine::network`](super::Routine::network) runs. On the CPU engine it is called as any delegate is.
pub trait Network: Delegate {
    /// Asked only where there is a GPU.
    fn gpu_use(&self, is_elsewhere: bool) -> GpuUse;

    /// As [`Delegate::prepare`], for the GPU engine.
    fn prepare_on_gpu(&self) -> Result<Arc<dyn GpuNetwork>, StageError>;

    /// What runs it, for people.
    fn runner(&self, site: Site) -> String;

    /// How that computes, or why its speed cannot be estimated.
    fn execution(&self, site: Site) -> Result<Execution, Explanation>;

    /// The memory of its weights.
    fn weight_bytes(&self) -> usize;

    /// Counts its work, which may take as long as a run on this CPU.
    fn workload(&self) -> Result<Workload, Explanation>;
}
