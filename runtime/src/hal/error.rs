//! Why an engine cannot be used.

use std::str::FromStr;

use crate::error::StageError;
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
    /// The engine cannot run the kernel.
    #[error("{reason}; {help}")]
    Refused { reason: String, help: String },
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
