//! What is refused before a program runs, and what stops it while it does.

use std::fmt::{self, Display};
use std::time::Duration;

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

    pub(super) fn fault(&self) -> String {
        let place = self.descriptor.map(|descriptor| format!("descriptor {descriptor}: ")).unwrap_or_default();
        format!("{place}{}, but {} is {}", self.rule, self.field, self.value)
    }

    pub(super) fn cure(&self) -> String {
        format!("it must be {}", self.limit)
    }

    pub(super) fn of(self, descriptor: usize) -> Self {
        Self { descriptor: Some(descriptor), ..self }
    }
}

impl Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.fault(), self.cure())
    }
}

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
    #[error(
        "VMEM at {address:#x} is read, but nothing has written it, or its tile was released; write or acquire it first"
    )]
    Unwritten { address: usize },
    #[error("descriptor {descriptor} sends VMEM at {address:#x}, which nothing has written; fill the whole tile first")]
    SendsUnwritten { descriptor: usize, address: usize },
    #[error("VMEM at {address:#x} is used while descriptor {descriptor} is still filling it; sync or acquire first")]
    NotArrived { descriptor: usize, address: usize },
    #[error(
        "VMEM at {address:#x} is overwritten while descriptor {descriptor}'s tile is in use; sync or release it first"
    )]
    InUse { descriptor: usize, address: usize },
    #[error(
        "the kernel returned with {left} tile(s) of descriptor {descriptor} unfinished; run and close every dataflow"
    )]
    Unfinished { descriptor: usize, left: usize },
    #[error("the kernel would wait for descriptor {descriptor} for ever: {why}")]
    Deadlock { descriptor: usize, why: &'static str },
    #[error(
        "{address:#x} is outside the program's VMEM or tile; use the addresses that the builder and the tiles give"
    )]
    Outside { address: usize },
    #[error("{0}")]
    Misuse(String),
    /// A transfer that was set up while running breaks a rule.
    #[error(transparent)]
    Rule(Box<CompileError>),
    #[error("the kernel panicked: {0}")]
    Panicked(String),
    #[error("the kernel ran past its deadline of {0:?} of host time; mend it, or allow more")]
    Overran(Duration),
    #[error("it reads a surface that an unordered program of its batch writes; put a barrier between them")]
    NeedsBarrier,
}

impl From<CompileError> for Fault {
    fn from(error: CompileError) -> Self {
        Self::Rule(error.into())
    }
}
