//! Engines: what runs kernels and copies. Each implements [`Backend`] and [`Queue`].

mod cpu;
mod crew;
pub mod cuda;
mod kernel;
pub mod pva;
mod simd;

use std::any::Any;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

pub use cpu::CpuOptions;
pub(crate) use cpu::{kernel_threads, useful_threads};
pub(crate) use kernel::Bound;
pub use kernel::Kernel;
use serde::{Deserialize, Serialize};
pub use simd::Isa;
pub(crate) use simd::Token;

use crate::fence::Event;
use crate::graph::{self, Lowered, Pass};
use crate::memory::{Allocator, MemoryKind};
use crate::primitive::{Operation, StageError};
use crate::profile::ProfilingContext;
use crate::stream::Work;
use crate::surface::{Layout, Surface};
use crate::tune::Shape;
use crate::{Command, CommandError, Failure, Fence, FrameSpec, Stream};

/// A class of engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EngineKind {
    /// SIMD threads.
    Cpu,
    /// A CUDA device.
    Gpu,
    /// A model of a vision accelerator, which runs on the host.
    Pva,
}

/// How much the planner may put in one of an engine's kernels.
#[derive(Clone, Copy)]
pub(crate) struct FusionLimits {
    pub(crate) nodes: usize,
    /// The total radius of chained stencils. Every tile or band computes that margin again.
    pub(crate) halo: usize,
    /// How often one output pixel may evaluate a node that a resize or a warp samples.
    pub(crate) samples: usize,
    /// Whether a node is computed at every column of the rows that are read, and not just where it is sampled.
    pub(crate) computes_whole_rows: bool,
}

impl EngineKind {
    /// Every kind.
    pub const ALL: &[Self] = &[Self::Cpu, Self::Gpu, Self::Pva];

    pub(crate) fn fusion_limits(self) -> FusionLimits {
        match self {
            Self::Cpu => cpu::FUSION_LIMITS,
            Self::Gpu => cuda::FUSION_LIMITS,
            Self::Pva => pva::FUSION_LIMITS,
        }
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Pva => "pva",
        })
    }
}

impl FromStr for EngineKind {
    type Err = EngineError;

    fn from_str(name: &str) -> Result<Self, EngineError> {
        Self::ALL.iter().copied().find(|kind| kind.to_string() == name).ok_or_else(|| EngineError::Unknown(name.into()))
    }
}

/// An engine is missing, or cannot do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum EngineError {
    #[error("unknown engine {0:?}; use cpu, gpu or pva")]
    Unknown(String),
    #[error("the {engine} engine is not available: {reason}; {cure}")]
    Unavailable { engine: EngineKind, reason: String, cure: &'static str },
    #[error("the {engine} engine has no {memory} memory; ask the GPU engine for it")]
    NoSuchMemory { engine: EngineKind, memory: MemoryKind },
    #[error(transparent)]
    Stage(#[from] StageError),
    #[error("NVRTC could not compile a kernel for {architecture}: {log}")]
    Compile { architecture: String, log: String },
    /// The PVA cannot run the kernel.
    #[error(transparent)]
    Refused(Box<pva::CompileError>),
    #[error("cannot start a thread ({0}); use fewer threads, or raise the process's limits")]
    Thread(String),
    /// The driver refused a call.
    #[error(transparent)]
    Driver(#[from] Failure),
}

impl EngineError {
    pub(crate) fn lacks_routine(routine: &crate::routine::Routine) -> Self {
        let reason = format!("routine {:?} has only CUDA code", routine.name);
        Self::Unavailable { engine: EngineKind::Cpu, reason, cure: "run it on a GPU, or give it a Rust function too" }
    }
}

/// An engine's insides.
pub(crate) trait Backend: Send + Sync {
    fn kind(&self) -> EngineKind;
    fn describe(&self) -> String;
    fn cache_bytes(&self) -> usize;
    fn allocator(&self, kind: MemoryKind) -> Option<Arc<dyn Allocator>>;
    /// Whether kernels, or copies if `for_copy`, can use the surface's memory.
    fn reaches(&self, surface: &Surface, for_copy: bool) -> bool;
    fn compile(&self, bound: &Bound) -> Result<Box<dyn Code>, EngineError>;
    /// Shapes near the one that `bound` has, which are worth timing.
    fn other_shapes(&self, bound: &Bound) -> Vec<Shape>;
    fn open_queue(&self) -> Result<Box<dyn Queue>, EngineError>;
    /// `None` if work is done by the time that the queue returns.
    fn new_event(&self, timed: bool) -> Result<Option<Box<dyn Event>>, EngineError>;
}

/// A program as one backend runs it.
pub(crate) trait Code: Any + Send + Sync {
    /// Whether `surface`, of the right format and size, can stand where the layout `compiled` was expected.
    fn accepts(&self, compiled: &Layout, surface: &Surface) -> bool;

    fn table_bytes(&self) -> usize {
        0
    }

    fn occupancy(&self) -> Option<cuda::Occupancy> {
        None
    }
}

/// What the host knows of a command when its call returns.
#[derive(Default)]
pub(crate) struct Executed {
    /// When host threads were at work on it, by [`now`](crate::profile::now).
    pub(crate) on_host: Option<[u64; 2]>,
    pub(crate) modelled: Option<pva::Timing>,
}

/// One stream's way into an engine. It is given only checked commands, whose surfaces nothing else conflicts with.
pub(crate) trait Queue: Send {
    /// Whether the call for `work` returns at once, leaving the work to the engine.
    fn is_prompt(&self, work: &Work) -> bool;
    /// Orders what comes next after an issued fence of another stream.
    fn follow(&mut self, fence: &Fence) -> Result<(), Failure>;
    fn copy(&mut self, from: &Surface, to: &Surface) -> Result<Executed, Failure>;
    fn launch(&mut self, kernel: &Kernel, inputs: &[Surface], output: &Surface) -> Result<Executed, Failure>;
    /// Returns when all work so far is done.
    fn drain(&mut self) -> Result<(), Failure>;
    /// Hands all work so far to the engine, and marks `event` after it. Every batch ends so, failed or not.
    fn mark(&mut self, event: Option<&dyn Event>) -> Result<(), Failure>;
}

pub(crate) fn spawn(name: String, body: impl FnOnce() + Send + 'static) -> Result<JoinHandle<()>, EngineError> {
    std::thread::Builder::new().name(name).spawn(body).map_err(|error| EngineError::Thread(error.to_string()))
}

/// An open engine. Clones share it.
#[derive(Clone)]
pub struct Engine(Arc<dyn Backend>);

impl Engine {
    /// Opens an engine of `kind`. The GPU is the first CUDA device, and ignores `cpu`; the PVA is the default machine.
    pub fn open(kind: EngineKind, cpu: &CpuOptions) -> Result<Self, EngineError> {
        Ok(Self(match kind {
            EngineKind::Cpu => Arc::new(cpu::Cpu::new(cpu)?),
            EngineKind::Gpu => Arc::new(cuda::Gpu::open()?),
            EngineKind::Pva => return Self::pva(&pva::Machine::default(), cpu),
        }))
    }

    /// Opens the model of `machine`, on up to one host thread for each VPU.
    pub fn pva(machine: &pva::Machine, host: &CpuOptions) -> Result<Self, EngineError> {
        Ok(Self(Arc::new(pva::Pva::new(machine, host)?)))
    }

    /// Its class.
    pub fn kind(&self) -> EngineKind {
        self.0.kind()
    }

    /// The hardware and software, in a line.
    pub fn describe(&self) -> String {
        self.0.describe()
    }

    /// The size of its last-level cache, which a benchmark's inputs must exceed.
    pub(crate) fn cache_bytes(&self) -> usize {
        self.0.cache_bytes()
    }

    /// The engine's allocator of `memory`. The CPU and the PVA have host memory, and the GPU the other kinds.
    pub fn allocator(&self, memory: MemoryKind) -> Result<Arc<dyn Allocator>, EngineError> {
        self.0.allocator(memory).ok_or(EngineError::NoSuchMemory { engine: self.kind(), memory })
    }

    /// A new asynchronous stream.
    pub fn stream(&self) -> Result<Stream, EngineError> {
        Stream::new(self)
    }

    /// A new stream whose `submit` returns when the work is done, or with an error after `timeout`.
    pub fn sync_stream(&self, timeout: Duration) -> Result<Stream, EngineError> {
        Ok(self.stream()?.into_sync(timeout))
    }

    /// A new synchronous stream that records into `context`, so that nothing overlaps what it times.
    ///
    /// [`Stream::into_profiling`] records and leaves the overlap alone.
    pub fn profiling_stream(&self, context: &ProfilingContext, timeout: Duration) -> Result<Stream, EngineError> {
        self.sync_stream(timeout)?.into_profiling(context)
    }

    /// Compiles one operation, for inputs with these layouts. [`Kernel::output`] is the layout that it writes.
    pub fn compile(&self, operation: &dyn Operation, inputs: &[(&FrameSpec, &Layout)]) -> Result<Kernel, EngineError> {
        for (spec, layout) in inputs {
            spec.check(layout)?;
        }
        let specs: Vec<&FrameSpec> = inputs.iter().map(|&(spec, _)| spec).collect();
        let passes = <[Pass; 1]>::try_from(Lowered::new(operation, &specs)?.passes);
        let reads_all = |pass: &[Pass; 1]| pass[0].inputs.len() == inputs.len();
        let Some([Pass { work: graph::Work::Program(program), layout, .. }]) = passes.ok().filter(reads_all) else {
            let message = format!("`{}` is not one kernel of primitives that reads all its inputs", operation.name());
            return Err(StageError::new(message, "run it in a graph").into());
        };
        let inputs = inputs.iter().map(|&(_, layout)| layout.clone()).collect();
        Kernel::new(self, &Bound::new(program, inputs, layout), operation.name(), operation.name())
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0
    }

    /// Whether this engine can run `command`.
    pub(crate) fn check(&self, command: &Command) -> Result<(), CommandError> {
        if matches!(&command.0, Work::Launch { kernel, .. } if !Arc::ptr_eq(&kernel.engine().0, &self.0)) {
            return Err(CommandError::ForeignKernel);
        }
        let for_copy = matches!(command.0, Work::Copy { .. });
        let reaches = |&(surface, writes): &(&Surface, bool)| match &command.0 {
            Work::Launch { kernel, .. } if !writes => kernel.reaches(surface),
            _ => self.0.reaches(surface, for_copy),
        };
        match command.accesses().find(|access| !reaches(access)) {
            Some((surface, _)) => Err(CommandError::Unreachable { engine: self.kind(), memory: surface.memory() }),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Engine({})", self.describe())
    }
}
