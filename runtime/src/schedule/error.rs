use std::time::Duration;

use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::memory::MemoryError;
use crate::surface::{AccessError, Layout, Surface};
use crate::{CommandError, EngineError, WaitError};

/// Why a session cannot start, or cannot take or give a frame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SessionError {
    /// Nothing was lost, and the call can be repeated.
    TimedOut(Duration),
    NoSuchPort(&'static str),
    WrongPicture {
        name: String,
        expected: Box<Layout>,
        found: Box<Layout>,
    },
    MissingInput(String),
    Closed(String),
    OtherPlan,
    NotProfiled,
    TooLarge {
        bytes: usize,
        limit: usize,
    },
    Engine(#[from] EngineError),
    Memory(#[from] MemoryError),
    Command(#[from] CommandError),
    Access(#[from] AccessError),
    Wait(#[from] WaitError),
}

impl Explain for SessionError {
    fn explain(&self) -> Explanation {
        match self {
            Self::TimedOut(time) => explanation!(
                Timeout,
                "no progress after {time:?}",
                "push to every source, and pull and drop the frames of every sink"
            ),
            Self::NoSuchPort(role) => explanation!(Invalid, "that node is not a {role} of this session's graph"),
            Self::WrongPicture { name, expected, found } => explanation!(
                Invalid,
                "source {name:?} takes {expected}, not {found}",
                "convert the frame, or plan for it"
            ),
            Self::MissingInput(source) => {
                explanation!(Invalid, "source {source:?} was given no surface", "give one for each source")
            }
            Self::Closed(source) => explanation!(
                Closed,
                "source {source:?} takes no more frames, because it or a source that it is paired with was closed"
            ),
            Self::OtherPlan => explanation!(
                Invalid,
                "the new plan differs in more than parameters: in a stage, format, size, padding, rate or queue",
                "start again with it"
            ),
            Self::NotProfiled => {
                explanation!(Invalid, "the session is not profiled", "start it with `Session::start_profiled`")
            }
            Self::TooLarge { bytes, limit } => {
                explanation!(Limit, "{bytes} bytes are more than can be copied at once", "use at most {limit}")
            }
            Self::Engine(error) => error.explain(),
            Self::Memory(error) => error.explain(),
            Self::Command(error) => error.explain(),
            Self::Access(error) => error.explain(),
            Self::Wait(error) => error.explain(),
        }
    }
}

display_explanation!(SessionError);

impl SessionError {
    pub(crate) fn check_picture(source: &str, expected: &Layout, surface: &Surface) -> Result<(), Self> {
        if expected.same_picture(surface.layout()) {
            return Ok(());
        }
        Err(Self::WrongPicture {
            name: source.into(),
            expected: expected.clone().into(),
            found: surface.layout().clone().into(),
        })
    }
}
