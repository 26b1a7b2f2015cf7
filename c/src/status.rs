//! How a call ended.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use planeflow_pipelines::{Error, ErrorKind};

/// How a call ended. Below zero is an error, and `planeflow_error` then says more.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum planeflow_status {
    /// It did what was asked.
    PLANEFLOW_OK = 0,
    /// The run has ended well, and has no more frames.
    PLANEFLOW_END = 1,
    /// That sink skipped or dropped this frame.
    PLANEFLOW_ABSENT = 2,
    /// A file, a parameter or an argument is wrong.
    PLANEFLOW_INVALID = -1,
    /// An engine, a library, a program or a device is not there.
    PLANEFLOW_UNAVAILABLE = -2,
    /// It needs more memory, or more of anything else, than there is.
    PLANEFLOW_LIMIT = -3,
    /// A file or a device could not be read or written, or ended inside a frame.
    PLANEFLOW_IO = -4,
    /// The time that was allowed has passed. Nothing is lost, and the call can be repeated.
    PLANEFLOW_TIMEOUT = -5,
    /// The source or the run takes no more.
    PLANEFLOW_CLOSED = -6,
    /// Work on a frame did not complete.
    PLANEFLOW_FAILED = -7,
    /// A fault in planeflow.
    PLANEFLOW_INTERNAL = -8,
}

thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());

impl planeflow_status {
    /// Keeps the error's text for `planeflow_error`.
    pub(crate) fn report(error: &Error) -> Self {
        let text = CString::new(error.to_string().replace('\0', "\\0")).unwrap_or_default();
        // A destructor of the thread's may call in after ours has run.
        let _ = MESSAGE.try_with(|message| message.replace(text));
        match error.kind() {
            ErrorKind::Invalid => Self::PLANEFLOW_INVALID,
            ErrorKind::Unavailable => Self::PLANEFLOW_UNAVAILABLE,
            ErrorKind::Limit => Self::PLANEFLOW_LIMIT,
            ErrorKind::Io | ErrorKind::Truncated => Self::PLANEFLOW_IO,
            ErrorKind::Timeout => Self::PLANEFLOW_TIMEOUT,
            ErrorKind::Closed => Self::PLANEFLOW_CLOSED,
            ErrorKind::Failed => Self::PLANEFLOW_FAILED,
            _ => Self::PLANEFLOW_INTERNAL,
        }
    }
}

/// The cause and the cure of this thread's last error, as UTF-8, or "" if it has had none.
///
/// The library owns the text. It is valid until the thread's next error.
#[unsafe(no_mangle)]
pub extern "C" fn planeflow_error() -> *const c_char {
    MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's release, such as "0.1.0". The library owns the text, which is always valid.
#[unsafe(no_mangle)]
pub extern "C" fn planeflow_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
