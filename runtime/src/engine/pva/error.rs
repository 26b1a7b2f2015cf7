//! What is refused before a program runs, and what stops it while it does.

use std::fmt::Display;
use std::time::Duration;

use crate::error::{Explain, Explanation, display_explanation, explanation};

/// A program breaks a rule of the hardware or its driver.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct CompileError {
    /// The rule.
    pub rule: &'static str,
    /// What breaks it.
    pub field: String,
    /// That field's value.
    pub value: String,
    /// What the value may be.
    pub limit: String,
    /// The descriptor that has the field, if one does.
    pub descriptor: Option<usize>,
}

impl CompileError {
    pub(super) fn new(rule: &'static str, field: impl Display, value: impl Display, limit: impl Display) -> Self {
        Self { rule, field: field.to_string(), value: value.to_string(), limit: limit.to_string(), descriptor: None }
    }

    pub(super) fn of(self, descriptor: usize) -> Self {
        Self { descriptor: Some(descriptor), ..self }
    }
}

impl Explain for CompileError {
    fn explain(&self) -> Explanation {
        let Self { rule, field, value, limit, descriptor } = self;
        let explanation = explanation!(Limit, "{rule}, but {field} is {value}", "it must be {limit}");
        match descriptor {
            Some(descriptor) => explanation.about(format_args!("descriptor {descriptor}")),
            None => explanation,
        }
    }
}

display_explanation!(CompileError);

/// Refuses unless `holds`. The texts are only made on failure.
pub(super) fn require(
    holds: bool,
    rule: &'static str,
    field: impl Display,
    value: impl Display,
    limit: impl Display,
) -> Result<(), CompileError> {
    if holds { Ok(()) } else { Err(CompileError::new(rule, field, value, limit)) }
}

/// Refuses a `value` above `most`.
pub(super) fn at_most<T: PartialOrd + Display>(
    rule: &'static str,
    field: impl Display,
    value: T,
    most: T,
) -> Result<(), CompileError> {
    require(value <= most, rule, field, value, format_args!("at most {most}"))
}

/// Why a program stopped. On hardware most of these would be wrong pixels or a hang.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Fault {
    Unwritten {
        address: usize,
    },
    SendsUnwritten {
        descriptor: usize,
        address: usize,
    },
    NotArrived {
        descriptor: usize,
        address: usize,
    },
    InUse {
        descriptor: usize,
        address: usize,
    },
    Unfinished {
        descriptor: usize,
        left: usize,
    },
    Deadlock {
        descriptor: usize,
        why: &'static str,
    },
    Outside {
        address: usize,
    },
    Misuse(String),
    /// A transfer that was set up while running breaks a rule.
    Rule(Box<CompileError>),
    Panicked(String),
    Overran(Duration),
    NeedsBarrier,
}

impl Explain for Fault {
    fn explain(&self) -> Explanation {
        match self {
            Self::Unwritten { address } => explanation!(
                Failed,
                "VMEM at {address:#x} is read, but nothing has written it, or its tile was released",
                "write or acquire it first"
            ),
            Self::SendsUnwritten { descriptor, address } => explanation!(
                Failed,
                "descriptor {descriptor} sends VMEM at {address:#x}, which nothing has written",
                "fill the whole tile first"
            ),
            Self::NotArrived { descriptor, address } => explanation!(
                Failed,
                "VMEM at {address:#x} is used while descriptor {descriptor} is still filling it",
                "sync or acquire first"
            ),
            Self::InUse { descriptor, address } => explanation!(
                Failed,
                "VMEM at {address:#x} is overwritten while descriptor {descriptor}'s tile is in use",
                "sync or release it first"
            ),
            Self::Unfinished { descriptor, left } => explanation!(
                Failed,
                "the kernel returned with {left} tile(s) of descriptor {descriptor} unfinished",
                "run and close every dataflow"
            ),
            Self::Deadlock { descriptor, why } => {
                explanation!(Failed, "the kernel would wait for descriptor {descriptor} for ever: {why}")
            }
            Self::Outside { address } => explanation!(
                Failed,
                "{address:#x} is outside the program's VMEM or tile",
                "use the addresses that the builder and the tiles give"
            ),
            Self::Misuse(reason) => explanation!(Failed, "{reason}"),
            Self::Rule(error) => error.explain(),
            Self::Panicked(message) => explanation!(Failed, "the kernel panicked: {message}"),
            Self::Overran(time) => explanation!(
                Timeout,
                "the kernel ran past its deadline of {time:?} of host time",
                "mend it, or allow more"
            ),
            Self::NeedsBarrier => explanation!(
                Failed,
                "it reads a surface that an unordered program of its batch writes",
                "put a barrier between them"
            ),
        }
    }
}

display_explanation!(Fault);

impl From<CompileError> for Fault {
    fn from(error: CompileError) -> Self {
        Self::Rule(error.into())
    }
}
