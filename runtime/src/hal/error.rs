//! Why an engine cannot be used.

use crate::error::{Explain, Explanation, StageError, display_explanation, explanation};
use crate::memory::MemoryKind;
use crate::{EngineKind, Failure};

/// An engine is missing, or cannot do what was asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum EngineError {
    Unknown {
        name: String,
        known: Vec<EngineKind>,
    },
    NameTaken(EngineKind),
    Unavailable {
        engine: EngineKind,
        reason: String,
        cure: &'static str,
    },
    NoSuchMemory {
        engine: EngineKind,
        memory: MemoryKind,
    },
    Stage(#[from] StageError),
    Compile {
        architecture: String,
        log: String,
    },
    /// The engine cannot run the kernel.
    Refused(Explanation),
    Thread(String),
    /// The driver refused a call.
    Driver(#[from] Failure),
}

impl Explain for EngineError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Unknown { name, known } => {
                let mut names: Vec<&str> = known.iter().map(|kind| kind.name()).collect();
                let last = names.pop().unwrap_or_default();
                let others = names.join(", ");
                explanation!(Invalid, "unknown engine {name:?}", "use {others} or {last}")
            }
            Self::NameTaken(engine) => explanation!(
                Invalid,
                "an engine cannot be registered as \"{engine}\"",
                "give it a name of its own, of up to 32 small letters, digits and hyphens"
            ),
            Self::Unavailable { engine, reason, cure } => {
                explanation!(Unavailable, "the {engine} engine is not available: {reason}", "{cure}")
            }
            Self::NoSuchMemory { engine, memory } => {
                explanation!(Unavailable, "the {engine} engine has no {memory} memory", "ask the GPU engine for it")
            }
            Self::Stage(error) => error.explain(),
            Self::Compile { architecture, log } => {
                explanation!(Failed, "NVRTC could not compile a kernel for {architecture}: {log}")
            }
            Self::Refused(explanation) => explanation.clone(),
            Self::Thread(reason) => explanation!(
                Limit,
                "cannot start a thread ({reason})",
                "use fewer threads, or raise the process's limits"
            ),
            Self::Driver(error) => error.explain(),
        }
    }
}

display_explanation!(EngineError);

impl EngineError {
    pub(crate) fn lacks_routine(routine: &crate::routine::Routine) -> Self {
        let reason = format!("routine {:?} has only CUDA code", routine.name);
        Self::Unavailable { engine: EngineKind::Cpu, reason, cure: "run it on a GPU, or give it a Rust function too" }
    }
}
