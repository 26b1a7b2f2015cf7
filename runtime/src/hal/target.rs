//! What the planner asks of an engine, before that is opened.

use std::any::Any;
use std::sync::Arc;

use super::{Bound, Engine, EngineError};
use crate::error::Explanation;
use crate::memory::MemoryKind;
use crate::surface::Layout;
use crate::{EngineKind, Isa};

/// How the CPU engine runs. Neither setting changes a byte of output.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CpuOptions {
    /// Threads that share each kernel, up to 256. By default, one for each core.
    pub threads: Option<usize>,
    /// The instruction set. By default, the best that the processor has.
    pub isa: Option<Isa>,
}

/// How a GPU and the host share frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum GpuMemory {
    /// By copies between pinned and device memory, as a discrete GPU needs.
    Separate,
    /// In place, in mapped memory, as suits an integrated GPU.
    Shared,
    /// As `Shared`, but in managed memory where a frame has only one reader. Orin's GPU caches that, and not mapped memory.
    Managed,
}

impl std::fmt::Display for GpuMemory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Separate => "copies",
            Self::Shared => "mapped memory",
            Self::Managed => "managed memory",
        })
    }
}

/// How much the planner may put in one of an engine's kernels.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FusionLimits {
    /// The primitives of a program.
    pub nodes: usize,
    /// The total radius of chained stencils. Every tile or band computes that margin again.
    pub halo: usize,
    /// How often one output pixel may evaluate a node that a resize or a warp samples.
    pub samples: usize,
    /// Whether a node is computed at every column of the rows that are read, and not just where it is sampled.
    pub computes_whole_rows: bool,
}

impl Default for FusionLimits {
    fn default() -> Self {
        Self { nodes: 32, halo: 8, samples: usize::MAX, computes_whole_rows: true }
    }
}

/// Where an engine's kernels need their surfaces. By default that is anywhere in the host's memory.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Needs {
    /// How frames get to it, if it works in CUDA's device memory.
    pub device: Option<GpuMemory>,
    /// Whether it fetches the rows of its inputs that it has no use for, too.
    pub reads_every_row: bool,
}

impl Needs {
    /// Where its results are written.
    pub(crate) fn memory(self) -> MemoryKind {
        if self.device.is_some() { MemoryKind::Device } else { MemoryKind::Host }
    }
}

/// One step that the planner would give an engine.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Task<'a> {
    /// From the first layout to the second.
    Copy([&'a Layout; 2]),
    /// A fused group.
    Kernel(&'a Bound),
}

/// What an engine has worked out for a [`Task`], and gets back as [`Bound::prepared`].
pub type Prepared = Arc<dyn Any + Send + Sync>;

/// A class of engine, as the planner sees it. No method but `open` should need the hardware, so that a laptop can plan.
pub trait Target: Send + Sync {
    /// Its name.
    fn kind(&self) -> EngineKind;

    /// Where its kernels work, or why it cannot be used.
    fn needs(&self) -> Result<Needs, EngineError> {
        Ok(Needs::default())
    }

    /// How large its kernels may be.
    fn limits(&self) -> FusionLimits {
        FusionLimits::default()
    }

    /// Whether its kernels can use a surface that lies so. The planner copies an input that does not.
    fn can_address(&self, _layout: &Layout) -> bool {
        true
    }

    /// Says why it cannot run `task`, if it cannot. The planner then tries each stage alone, and then the CPU.
    fn prepare(&self, _task: Task) -> Result<Option<Prepared>, Explanation> {
        Ok(None)
    }

    /// Opens one. A session opens several if it has branches.
    fn open(&self, host: &CpuOptions) -> Result<Engine, EngineError>;
}
