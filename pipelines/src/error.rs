//! One error type for loading and running a file, which keeps the kind and the cause of the error behind it.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use planeflow::error::{ErrorKind, Explain, Explanation};

use crate::secrets;

/// A place in a pipeline file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Location {
    /// The file.
    pub path: PathBuf,
    /// All its text, with comments and whatever may be a password masked.
    pub text: Arc<str>,
    /// The bytes at fault.
    pub span: Range<usize>,
}

impl Location {
    /// The line on which the fault starts, counted from 1.
    pub fn line(&self) -> usize {
        self.text.bytes().take(self.span.start).filter(|&byte| byte == b'\n').count() + 1
    }
}

/// What went wrong, how to mend it, and where.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    /// Its key counts until its table is known.
    explanation: Explanation,
    location: Option<Location>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Of the kind [`ErrorKind::Invalid`], with its cause and its cure. Passwords in the message are masked.
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::explained(Explanation::new(ErrorKind::Invalid, message.into()).with_help(help.into()))
    }

    fn explained(mut explanation: Explanation) -> Self {
        explanation.message = secrets::redact(&explanation.message);
        Self(Box::new(Details { explanation, location: None, cause: None }))
    }

    /// The same error, of another kind.
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.explanation.kind = kind;
        self
    }

    /// The same error, with `cause` as its [`source`](std::error::Error::source).
    pub fn caused_by(mut self, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.cause = Some(Arc::new(cause));
        self
    }

    pub(crate) fn no_thread(error: std::io::Error) -> Self {
        Self::new(format!("cannot start a thread: {error}"), "raise the process's limits")
            .with_kind(ErrorKind::Limit)
            .caused_by(error)
    }

    pub(crate) fn internal(message: impl fmt::Display) -> Self {
        Self::new(message.to_string(), "that is a fault in planeflow; please report it").with_kind(ErrorKind::Internal)
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.explanation.help = Some(help.into());
        self
    }

    /// Gives it a cure if it has none.
    pub(crate) fn or_help(mut self, help: impl Into<String>) -> Self {
        self.0.explanation.help.get_or_insert_with(|| help.into());
        self
    }

    pub(crate) fn io(action: &str, path: &Path, error: &std::io::Error) -> Self {
        let help = match error.kind() {
            std::io::ErrorKind::NotFound => "check the path: in a pipeline file it is relative to that file",
            std::io::ErrorKind::PermissionDenied | std::io::ErrorKind::ReadOnlyFilesystem => "check its permissions",
            std::io::ErrorKind::InvalidData => "save it as UTF-8 text",
            std::io::ErrorKind::BrokenPipe => {
                "the program that was reading it has ended; look at that program's messages"
            }
            std::io::ErrorKind::AlreadyExists | std::io::ErrorKind::NotADirectory => {
                "check the path: one of its folders is a file"
            }
            std::io::ErrorKind::FileTooLarge => "set `rotate_bytes` below the limit on a file's size",
            std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => {
                "free some space, or write elsewhere"
            }
            _ => "check that it is a file, and that its device works",
        };
        let cause = error.raw_os_error().map_or(error.kind().into(), std::io::Error::from_raw_os_error);
        Self::new(format!("cannot {action} {path:?}: {error}"), help).with_kind(ErrorKind::Io).caused_by(cause)
    }

    /// An input ended inside a frame. The frames before it are good.
    pub(crate) fn truncation(path: &Path, frames: u64, left_over: u64, frame_bytes: usize, help: &str) -> Self {
        let message = format!(
            "{path:?} ends with {left_over} bytes left over after {frames} whole frame(s) of {frame_bytes} bytes"
        );
        Self::new(message, help).after_good_frames()
    }

    /// Marks the error of an input that was cut short.
    pub(crate) fn after_good_frames(self) -> Self {
        self.with_kind(ErrorKind::Truncated)
    }

    pub(crate) fn panicked(what: &str) -> Self {
        Self::internal(format_args!("{what} panicked"))
    }

    pub(crate) fn is_truncation(&self) -> bool {
        self.kind() == ErrorKind::Truncated
    }

    pub(crate) fn at_key(mut self, key: &'static str) -> Self {
        self.0.explanation.key = self.0.explanation.key.or(Some(key));
        self
    }

    pub(crate) fn key(&self) -> Option<&'static str> {
        self.0.explanation.key
    }

    pub(crate) fn located(mut self, location: Location) -> Self {
        self.0.location.get_or_insert_with(|| Location { text: secrets::mask_file(&location.text).into(), ..location });
        self
    }

    /// Puts what it is about before its message.
    pub fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.explanation.message =
            format!("{}: {}", secrets::redact(&subject.to_string()), self.0.explanation.message);
        self
    }

    pub(crate) fn noting(mut self, note: &str) -> Self {
        self.0.explanation.message += note;
        self
    }

    /// What sort of fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.explanation.kind
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.0.explanation.message
    }

    /// The cure.
    pub fn help(&self) -> Option<&str> {
        self.0.explanation.help.as_deref()
    }

    /// The place in the pipeline file that is at fault, if one is.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }
}

impl<E: Explain> From<E> for Error {
    fn from(error: E) -> Self {
        Self::explained(error.explain()).caused_by(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location() {
            write!(f, "{}:{}: ", location.path.display(), location.line())?;
        }
        self.0.explanation.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.cause.as_deref()?)
    }
}

/// A cure for a misspelt name: the nearest of `known` if one is near, and the choices.
pub(crate) fn suggest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 24;
    let (wrong, known): (String, Vec<&str>) =
        (wrong.to_lowercase().chars().take(64).collect(), known.into_iter().collect());
    let likeness = |name: &&str| strsim::jaro_winkler(&wrong, &name.chars().take(64).collect::<String>());
    let nearest =
        known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.8);
    let listed: Vec<String> = known.iter().take(MOST_LISTED).map(|name| format!("`{}`", name.escape_debug())).collect();
    let choices =
        format!("choose from {}{}", listed.join(", "), if known.len() > MOST_LISTED { " and more" } else { "" });
    nearest.map_or(choices, |name| format!("did you mean `{}`?", name.escape_debug()))
}
