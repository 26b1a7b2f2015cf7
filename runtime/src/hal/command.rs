//! What a stream can be asked to do.

use std::sync::Arc;

use super::{Kernel, Label, Mark};
use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::frame::Occasion;
use crate::primitive::MAX_OPERANDS;
use crate::surface::{Layout, Surface};
use crate::{Failure, Fence};

/// A command that cannot be made, or that a stream refuses. Nothing was submitted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum CommandError {
    PlaneSizes {
        from: Box<Layout>,
        to: Box<Layout>,
    },
    Aliased,
    ReadOnly,
    InputCount {
        expected: usize,
        given: usize,
    },
    Unsuitable {
        expected: Box<Layout>,
        found: Box<Layout>,
    },
    Unreachable {
        engine: crate::EngineKind,
        memory: crate::memory::MemoryKind,
    },
    ForeignKernel,
    Guarded,
    Backlog(std::time::Duration),
    /// Only from a synchronous stream, which did submit the work.
    Wait(#[from] crate::WaitError),
    Engine(#[from] crate::EngineError),
}

impl Explain for CommandError {
    fn explain(&self) -> Explanation {
        match self {
            Self::PlaneSizes { from, to } => explanation!(
                Invalid,
                "cannot copy {from} to {to}: their planes differ in size",
                "take a view, or convert with a kernel"
            ),
            Self::Aliased => {
                explanation!(Invalid, "a command reads and writes the same memory", "write to another surface")
            }
            Self::ReadOnly => {
                explanation!(Invalid, "the command writes a read-only surface", "write to one of your own")
            }
            Self::InputCount { expected, given } => {
                explanation!(Invalid, "the kernel reads {expected} surface(s), but was given {given}")
            }
            Self::Unsuitable { expected, found } => explanation!(
                Invalid,
                "the kernel was compiled for {expected}, and cannot use {found}",
                "copy to such a surface first"
            ),
            Self::Unreachable { engine, memory } => explanation!(
                Invalid,
                "the {engine} engine cannot reach {memory} memory here",
                "copy on a GPU stream to memory that it can"
            ),
            Self::ForeignKernel => explanation!(
                Invalid,
                "the kernel belongs to another engine",
                "launch it on a stream of the engine that compiled it"
            ),
            Self::Guarded => explanation!(
                Invalid,
                "the host holds a guard on one of the surfaces",
                "drop the guard before submitting"
            ),
            Self::Backlog(time) => explanation!(
                Timeout,
                "the stream's queue stayed full for {time:?}",
                "earlier work is stuck, or far too much was submitted"
            ),
            Self::Wait(error) => error.explain(),
            Self::Engine(error) => error.explain(),
        }
    }
}

display_explanation!(CommandError);

pub(crate) type Inputs = heapless::Vec<Surface, MAX_OPERANDS>;
type Callback = Arc<dyn Fn() -> Result<(), Failure> + Send + Sync>;

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "boxing would allocate for every frame")]
pub(crate) enum Action {
    Copy {
        from: Surface,
        to: Surface,
    },
    Launch {
        kernel: Kernel,
        inputs: Inputs,
        output: Surface,
        occasion: Occasion,
    },
    Wait(Fence),
    /// With the surfaces that it uses, and whether it writes each.
    Call(Callback, Arc<[(Surface, bool)]>),
    Mark(Arc<Mark>),
}

impl Action {
    /// What profiles know it by, unless it is no work.
    pub(crate) fn label(&self) -> Option<&Label> {
        match self {
            Self::Copy { .. } => Some(Label::copy()),
            Self::Launch { kernel, .. } => Some(kernel.label()),
            Self::Call(..) => Some(Label::call()),
            Self::Wait(_) | Self::Mark(_) => None,
        }
    }
}

/// One piece of work. It keeps its surfaces alive, and can be cloned to be submitted again.
#[derive(Clone)]
pub struct Command(pub(crate) Action);

impl Command {
    /// Copies every plane's samples, between any pitches, tilings and kinds of memory. Use views for a 2-D region.
    ///
    /// Padding is left alone, except that whole block-linear planes take theirs along to and from a discrete GPU.
    pub fn copy(from: &Surface, to: &Surface) -> Result<Self, CommandError> {
        if !from.layout().same_plane_sizes(to.layout()) {
            return Err(CommandError::PlaneSizes {
                from: from.layout().clone().into(),
                to: to.layout().clone().into(),
            });
        }
        Self(Action::Copy { from: from.clone(), to: to.clone() }).checked()
    }

    /// Runs `kernel`.
    pub fn launch(kernel: &Kernel, inputs: &[&Surface], output: &Surface) -> Result<Self, CommandError> {
        kernel.check(inputs, output)?;
        let inputs = inputs.iter().map(|&input| input.clone()).collect();
        let occasion = Occasion::default();
        Self(Action::Launch { kernel: kernel.clone(), inputs, output: output.clone(), occasion }).checked()
    }

    /// The same command, for that frame.
    pub(crate) fn on(mut self, frame: Occasion) -> Self {
        if let Action::Launch { occasion, .. } = &mut self.0 {
            *occasion = frame;
        }
        self
    }

    /// Holds the whole batch back until `fence` passes, without blocking the host. Its failure fails the batch.
    pub fn wait(fence: &Fence) -> Self {
        Self(Action::Wait(fence.clone()))
    }

    /// Calls `function` on the stream's thread, after the work before it. An error or a panic fails the batch.
    pub fn call(function: impl Fn() -> Result<(), Failure> + Send + Sync + 'static) -> Self {
        Self::call_using(Vec::new(), function)
    }

    pub(crate) fn call_using(
        mut uses: Vec<(Surface, bool)>,
        function: impl Fn() -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        uses.sort_by_key(|&(_, writes)| writes);
        Self(Action::Call(Arc::new(function), uses.into()))
    }

    fn checked(self) -> Result<Self, CommandError> {
        match self.surfaces() {
            (_, Some(output)) if !output.writable => Err(CommandError::ReadOnly),
            (inputs, Some(output)) if inputs.iter().any(|input| input.buffer.same_as(&output.buffer)) => {
                Err(CommandError::Aliased)
            }
            _ => Ok(self),
        }
    }

    /// What it reads, and what it writes.
    fn surfaces(&self) -> (&[Surface], Option<&Surface>) {
        match &self.0 {
            Action::Copy { from, to } => (std::slice::from_ref(from), Some(to)),
            Action::Launch { inputs, output, .. } => (inputs, Some(output)),
            Action::Wait(_) | Action::Call(..) | Action::Mark(_) => (&[], None),
        }
    }

    /// Each surface, and whether it is written. Reads come first.
    pub(crate) fn accesses(&self) -> impl Iterator<Item = (&Surface, bool)> {
        let (inputs, output) = self.surfaces();
        let read = inputs.len() - if let Action::Launch { kernel, .. } = &self.0 { kernel.beside() } else { 0 };
        let inputs = inputs.iter().enumerate().map(move |(index, surface)| (surface, index >= read));
        let uses = if let Action::Call(_, uses) = &self.0 { &uses[..] } else { &[] };
        let uses = uses.iter().map(|(surface, writes)| (surface, *writes));
        inputs.chain(output.map(|output| (output, true))).chain(uses)
    }
}
