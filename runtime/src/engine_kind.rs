//! The classes of engine, by which a graph places its stages.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A class of engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EngineKind {
    /// SIMD threads.
    Cpu,
    /// A CUDA device.
    Gpu,
    /// A model of a vision accelerator, which runs on the host.
    Pva,
    /// One that another crate has [registered](crate::register_engine), by its name.
    Other(&'static str),
}

impl EngineKind {
    /// Every built-in kind.
    pub const ALL: &[Self] = &[Self::Cpu, Self::Gpu, Self::Pva];

    /// The engine that is always there. It takes what another cannot run.
    pub(crate) const HOST: Self = Self::Cpu;
    /// The engine that has device memory, and copies to it and from it.
    pub(crate) const DEVICE: Self = Self::Gpu;

    /// As files and commands spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Pva => "pva",
            Self::Other(name) => name,
        }
    }

    /// As a sentence spells it.
    pub(crate) fn title(self) -> String {
        if let Self::Other(name) = self { format!("{name} engine") } else { self.name().to_uppercase() }
    }
}

impl fmt::Display for EngineKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for EngineKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// Takes any name, since a profile must open in a program that lacks its engine.
impl<'de> Deserialize<'de> for EngineKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static SEEN: Mutex<Vec<EngineKind>> = Mutex::new(Vec::new());
        let name = String::deserialize(deserializer)?;
        if !is_engine_name(&name) {
            return Err(serde::de::Error::custom(format_args!("{name:?} is no engine's name")));
        }
        let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
        let known = Self::ALL.iter().chain(&*seen).copied().find(|kind| kind.name() == name);
        Ok(known.unwrap_or_else(|| {
            let kind = Self::Other(name.leak());
            seen.push(kind);
            kind
        }))
    }
}

/// Lanes share these names with engines, in a profile.
pub(crate) fn is_engine_name(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    is_plain && (1..=32).contains(&name.len()) && !["auto", "ingest", "upload", "download"].contains(&name)
}
