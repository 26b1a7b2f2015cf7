//! What every error says.

/// A stage's parameters or inputs cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {help}")]
#[non_exhaustive]
pub struct StageError {
    /// The cause.
    pub message: String,
    /// The cure.
    pub help: String,
    /// The parameter at fault, if it is one in particular.
    pub key: Option<&'static str>,
}

impl StageError {
    /// An error with its cause and its cure.
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into(), key: None }
    }

    /// Blames a parameter, so that a pipeline file's error points at its line.
    pub fn at(self, key: &'static str) -> Self {
        Self { key: Some(key), ..self }
    }
}
