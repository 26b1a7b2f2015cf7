//! The handle on an open engine.

use std::fmt;
use std::sync::Arc;

use super::{Action, Backend, Bound, Command, CommandError, EngineError, Kernel};
use crate::memory::{Allocator, MemoryKind};
use crate::primitive::{Computation, Lowered, Operation, Pass, StageError};
use crate::surface::{Layout, Surface};
use crate::{EngineKind, FrameSpec};

/// An open engine. Clones share it.
#[derive(Clone)]
pub struct Engine(Arc<dyn Backend>);

impl Engine {
    /// An engine of your own.
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self(backend)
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

    /// Compiles one operation, for inputs with these layouts. [`Kernel::output`] is the layout that it writes.
    pub fn compile(&self, operation: &dyn Operation, inputs: &[(&FrameSpec, &Layout)]) -> Result<Kernel, EngineError> {
        for (spec, layout) in inputs {
            spec.check(layout)?;
        }
        let specs: Vec<&FrameSpec> = inputs.iter().map(|&(spec, _)| spec).collect();
        let passes = <[Pass; 1]>::try_from(Lowered::new(operation, &specs, false)?.passes);
        let reads_all = |pass: &[Pass; 1]| pass[0].inputs.len() == inputs.len();
        let Some([Pass { work: Computation::Program(program), layout, .. }]) = passes.ok().filter(reads_all) else {
            let message = format!("`{}` is not one kernel of primitives that reads all its inputs", operation.name());
            return Err(StageError::new(message, "run it in a graph").into());
        };
        let inputs = inputs.iter().map(|&(_, layout)| layout.clone()).collect();
        Kernel::new(self, &Bound::new(program, inputs, layout), operation.name(), operation.name())
    }

    /// Compiles a group that the planner has fused. An engine can so leave some of its work to another.
    pub fn load(&self, bound: &Bound) -> Result<Kernel, EngineError> {
        Kernel::new(self, bound, "kernel", "kernel")
    }

    pub(crate) fn backend(&self) -> &dyn Backend {
        &*self.0
    }

    /// Whether this engine can run `command`.
    pub(crate) fn check(&self, command: &Command) -> Result<(), CommandError> {
        if matches!(&command.0, Action::Launch { kernel, .. } if !Arc::ptr_eq(&kernel.engine().0, &self.0)) {
            return Err(CommandError::ForeignKernel);
        }
        let for_copy = matches!(command.0, Action::Copy { .. });
        let reaches = |&(surface, writes): &(&Surface, bool)| match &command.0 {
            Action::Launch { kernel, .. } if !writes => kernel.reaches(surface),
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
