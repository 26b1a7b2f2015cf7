use std::fmt;
use std::time::Duration;

use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::memory::MemoryError;
use crate::{EngineKind, Failure, PlanError, SessionError};

/// What every simulation checks of the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Check {
    EndsOnce,
    InOrder,
    ReadAfterFence,
    KeptWhileHeld,
    NoLeak,
    NoDeadlock,
    OneGeneration,
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::EndsOnce => "every frame ends once",
            Self::InOrder => "frames stay in order",
            Self::ReadAfterFence => "no surface is read before its fence",
            Self::KeptWhileHeld => "no surface is reused while it is held",
            Self::NoLeak => "nothing leaks",
            Self::NoDeadlock => "nothing deadlocks",
            Self::OneGeneration => "a frame keeps its parameters",
        })
    }
}

/// Why a simulation has no outcome.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SimError {
    /// `of` is the name at fault.
    Setup {
        of: Option<String>,
        problem: String,
        cure: String,
    },
    NoEngine {
        board: String,
        engine: EngineKind,
    },
    NoCost(String),
    NoEstimate {
        step: String,
        reason: String,
    },
    Allocation {
        name: String,
        cause: MemoryError,
    },
    Broken {
        check: Check,
        at: Duration,
        detail: String,
        seed: u64,
    },
    /// From [`Pixels`](super::Pixels).
    Pixels(#[from] Failure),
    Plan(#[from] PlanError),
    Session(#[from] SessionError),
}

impl Explain for SimError {
    fn explain(&self) -> Explanation {
        match self {
            Self::Setup { problem, cure, .. } => explanation!(Invalid, "{problem}", "{cure}"),
            Self::NoEngine { board, engine } => {
                explanation!(Unavailable, "{board} has no {engine}", "plan for the board")
            }
            Self::NoEstimate { step, reason } => explanation!(
                Invalid,
                "the cost of {step} cannot be estimated: {reason}",
                "measure it on the board with `planeflow tune --costs`, or declare it"
            ),
            Self::NoCost(step) => explanation!(
                Invalid,
                "the cost of {step} is not known",
                "measure it with `planeflow tune --costs`, or declare it"
            ),
            Self::Allocation { name, cause } => {
                cause.explain().about(format_args!("the pool of {name:?} cannot be made, so the run cannot start"))
            }
            Self::Broken { check, at, detail, seed } => explanation!(
                Internal,
                "the check that {check} failed after {at:?}: {detail}",
                "that is a fault in planeflow, which seed {seed} replays"
            ),
            Self::Pixels(error) => error.explain(),
            Self::Plan(error) => error.explain(),
            Self::Session(error) => error.explain(),
        }
    }
}

display_explanation!(SimError);

impl SimError {
    pub(super) fn setup(problem: impl Into<String>, cure: impl Into<String>) -> Self {
        Self::Setup { of: None, problem: problem.into(), cure: cure.into() }
    }
}
