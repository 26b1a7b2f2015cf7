//! Why an engine cannot be used.

use std::str::FromStr;

use crate::error::{Explain, Explanation, StageError, display_explanation, explanation};
use crate::memory::MemoryKind;
use crate::{EngineKind, Failure};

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
    Unknown(String),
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
            Self::Unknown(name) => explanation!(Invalid, "unknown engine {name:?}", "use cpu, gpu or pva"),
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
