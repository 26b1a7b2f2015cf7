use std::time::Duration;

use crate::memory::MemoryError;
use crate::surface::{AccessError, Layout, Surface};
use crate::{CommandError, EngineError, WaitError};

/// Why a session cannot start, or cannot take or give a frame.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SessionError {
    /// Nothing was lost, and the call can be repeated.
    #[error("no progress after {0:?}; push to every source, and pull and drop the frames of every sink")]
    TimedOut(Duration),
    #[error("that node is not a {0} of this session's graph")]
    NoSuchPort(&'static str),
    #[error("source {name:?} takes {expected}, not {found}; convert the frame, or plan for it")]
    WrongPicture { name: String, expected: Box<Layout>, found: Box<Layout> },
    #[error("source {0:?} was given no surface; give one for each source")]
    MissingInput(String),
    #[error("source {0:?} takes no more frames, because it or a source that it is paired with was closed")]
    Closed(String),
    #[error(
        "the new plan differs in more than parameters: in a stage, format, size, padding or queue; start again with it"
    )]
    OtherPlan,
    #[error("the session is not profiled; start it with `Session::start_profiled`")]
    NotProfiled,
    #[error("{bytes} bytes are more than can be copied at once; use at most {limit}")]
    TooLarge { bytes: usize, limit: usize },
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Memory(#[from] MemoryError),
    #[error(transparent)]
    Command(#[from] CommandError),
    #[error(transparent)]
    Access(#[from] AccessError),
    #[error(transparent)]
    Wait(#[from] WaitError),
}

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
