//! What every error says: its kind, its cause and its cure, as data.

use std::fmt;

/// What sort of fault an error is, for a program that must decide what to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, a parameter or a call is wrong.
    Invalid,
    /// An engine, a library, a program or a device is not there.
    Unavailable,
    /// It needs more memory, or more of anything else, than there is.
    Limit,
    /// A file or a device could not be read or written.
    Io,
    /// An input ended inside a frame. The frames before it are good.
    Truncated,
    /// The time that was allowed has passed.
    Timeout,
    /// The source takes no more frames.
    Closed,
    /// Work was started, and did not complete.
    Failed,
    /// A fault in planeflow.
    Internal,
}

/// An error's parts. It is shown as "message; help".
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// What sort of fault it is.
    pub kind: ErrorKind,
    /// The cause.
    pub message: String,
    /// The cure, if one is known.
    pub help: Option<String>,
    /// The parameter at fault, if it is one in particular.
    pub key: Option<&'static str>,
}

impl Explanation {
    /// With no cure yet.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string(), help: None, key: None }
    }

    /// An empty `help` is none.
    pub fn with_help(self, help: impl fmt::Display) -> Self {
        Self { help: Some(help.to_string()).filter(|help| !help.is_empty()), ..self }
    }

    /// Puts what it is about before its message.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.help {
            Some(help) => write!(f, "{}; {help}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// An error that gives its parts. All of planeflow's do, so nothing has to take a message apart.
pub trait Explain: std::error::Error + Send + Sync + 'static {
    /// Its kind, its cause and its cure.
    fn explain(&self) -> Explanation;
}

/// An [`Explanation`] from a kind, and the format strings of a message and perhaps a help.
#[doc(hidden)]
#[macro_export]
macro_rules! __explanation {
    ($kind:ident, $message:literal $(, $help:literal)? $(,)?) => {
        $crate::error::Explanation::new($crate::error::ErrorKind::$kind, format_args!($message))
            $(.with_help(format_args!($help)))?
    };
}

/// Shows an error as its explanation.
#[doc(hidden)]
#[macro_export]
macro_rules! __display_explanation {
    ($error:ty) => {
        impl std::fmt::Display for $error {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&$crate::error::Explain::explain(self), f)
            }
        }
    };
}

#[doc(hidden)]
pub use {__display_explanation as display_explanation, __explanation as explanation};

/// A stage's parameters or inputs cannot work.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct StageError {
    /// The cause.
    pub message: String,
    /// The cure.
    pub help: String,
    /// The parameter at fault, if it is one in particular.
    pub key: Option<&'static str>,
}

impl Explain for StageError {
    fn explain(&self) -> Explanation {
        Explanation { key: self.key, ..Explanation::new(ErrorKind::Invalid, &self.message).with_help(&self.help) }
    }
}

display_explanation!(StageError);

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
