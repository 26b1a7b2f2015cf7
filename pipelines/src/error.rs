//! One error type, since whoever loads or runs a file can only show what went wrong.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use planeflow::primitive::StageError;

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
    message: String,
    help: Option<String>,
    location: Option<Location>,
    /// The key at fault, until its table is known.
    key: Option<&'static str>,
    is_truncation: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        let help = Some(help.into()).filter(|help| !help.is_empty());
        let message = secrets::redact(&message.into());
        Self(Box::new(Details { message, help, location: None, key: None, is_truncation: false }))
    }

    /// From an error of the runtime, all of which read "cause; cure".
    #[doc(hidden)]
    pub fn from_runtime(error: impl fmt::Display) -> Self {
        // Before it is split, which could cut an address in two.
        let text = secrets::redact(&error.to_string());
        // A quoted name may hold a semicolon of its own.
        let (mut is_quoted, mut is_escaped) = (false, false);
        let starts_cure = |&(at, character): &(usize, char)| {
            is_quoted ^= character == '"' && !is_escaped;
            is_escaped = character == '\\' && !is_escaped;
            !is_quoted && text[at..].starts_with("; ")
        };
        match text.char_indices().find(starts_cure) {
            Some((at, _)) => Self::new(&text[..at], &text[at + 2..]),
            None => Self::new(text, ""),
        }
    }

    /// Gives it a cure if it has none.
    pub(crate) fn or_help(mut self, help: impl Into<String>) -> Self {
        self.0.help.get_or_insert_with(|| help.into());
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
            std::io::ErrorKind::FileTooLarge => "set `rotate_size` below the limit on a file's size",
            std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => {
                "free some space, or write elsewhere"
            }
            _ => "check that it is a file, and that its device works",
        };
        Self::new(format!("cannot {action} {path:?}: {error}"), help)
    }

    /// An input ended inside a frame. The frames before it are good.
    pub(crate) fn truncation(path: &Path, frames: u64, left_over: u64, frame_bytes: usize, help: &str) -> Self {
        let message = format!(
            "{path:?} ends with {left_over} bytes left over after {frames} whole frame(s) of {frame_bytes} bytes"
        );
        Self::new(message, help).after_good_frames()
    }

    /// Marks the error of an input that was cut short.
    pub(crate) fn after_good_frames(mut self) -> Self {
        self.0.is_truncation = true;
        self
    }

    pub(crate) fn panicked(what: &str) -> Self {
        Self::new(format!("{what} panicked"), "that is a fault in planeflow; please report it")
    }

    pub(crate) fn is_truncation(&self) -> bool {
        self.0.is_truncation
    }

    pub(crate) fn at_key(mut self, key: &'static str) -> Self {
        self.0.key = self.0.key.or(Some(key));
        self
    }

    pub(crate) fn key(&self) -> Option<&'static str> {
        self.0.key
    }

    pub(crate) fn located(mut self, location: Location) -> Self {
        self.0.location.get_or_insert_with(|| Location { text: secrets::mask_file(&location.text).into(), ..location });
        self
    }

    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Self {
        self.0.message = format!("{}: {}", secrets::redact(&subject.to_string()), self.0.message);
        self
    }

    pub(crate) fn noting(mut self, note: &str) -> Self {
        self.0.message += note;
        self
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The cure.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The place in the pipeline file that is at fault, if one is.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }
}

impl From<StageError> for Error {
    fn from(StageError { message, help, key, .. }: StageError) -> Self {
        let mut error = Self::new(message, help);
        error.0.key = key;
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = self.location() {
            write!(f, "{}:{}: ", location.path.display(), location.line())?;
        }
        f.write_str(self.message())?;
        self.help().iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Error {}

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
