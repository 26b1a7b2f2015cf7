//! What each engine implements.

use std::any::Any;
use std::sync::Arc;
use std::thread::JoinHandle;

use super::{Action, Bound, EngineError, Kernel, Occupancy, Shape, Timing};
use crate::fence::Event;
use crate::memory::{Allocator, MemoryKind};
use crate::surface::{Layout, Surface};
use crate::{EngineKind, Failure, Fence};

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

    fn occupancy(&self) -> Option<Occupancy> {
        None
    }
}

/// What the host knows of a command when its call returns.
#[derive(Default)]
pub(crate) struct Executed {
    /// When host threads were at work on it, by [`now`](crate::clock::now).
    pub(crate) on_host: Option<[u64; 2]>,
    pub(crate) modelled: Option<Timing>,
}

/// One stream's way into an engine. It is given only checked commands, whose surfaces nothing else conflicts with.
pub(crate) trait Queue: Send {
    /// Whether the call for `work` returns at once, leaving the work to the engine.
    fn is_prompt(&self, work: &Action) -> bool;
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
