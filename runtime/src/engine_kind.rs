//! The classes of engine, by which a graph places its stages.

use std::fmt;

use serde::{Deserialize, Serialize};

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

impl EngineKind {
    /// Every kind.
    pub const ALL: &[Self] = &[Self::Cpu, Self::Gpu, Self::Pva];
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
