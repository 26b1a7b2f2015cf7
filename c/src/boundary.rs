//! What every function does with its arguments and its panics.

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use planeflow_pipelines::{Error, ErrorKind};

use crate::planeflow_status;

pub(crate) type Outcome = Result<planeflow_status, Error>;
pub(crate) const OK: Outcome = Ok(planeflow_status::PLANEFLOW_OK);

pub(crate) fn guarded(work: impl FnOnce() -> Outcome) -> planeflow_status {
    let panicked = |_| {
        let help = "that is a fault in planeflow; please report it, with what it printed";
        Err(Error::new("the call panicked", help).with_kind(ErrorKind::Internal))
    };
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(panicked)
        .unwrap_or_else(|error| planeflow_status::report(&error))
}

pub(crate) fn null(name: &str) -> Error {
    Error::new(format!("`{name}` is NULL"), "planeflow.h says what it must point to")
}

/// A handle that we made, and that says what it is.
#[repr(C)]
pub(crate) struct Handle<T> {
    mark: u64,
    value: T,
}

pub(crate) trait Marked: Sized {
    const MARK: u64;

    fn into_handle<Opaque>(self) -> *mut Opaque {
        Box::into_raw(Box::new(Handle { mark: Self::MARK, value: self })).cast()
    }

    /// # Safety
    ///
    /// `handle` is null, or a handle of any kind that has not been freed.
    unsafe fn of<'a, Opaque>(handle: *const Opaque, name: &str) -> Result<&'a Self, Error> {
        if handle.is_null() {
            return Err(null(name));
        }
        // SAFETY: every handle starts with its mark, and that says what follows.
        unsafe {
            if handle.cast::<u64>().read_unaligned() != Self::MARK {
                return Err(Error::new(format!("`{name}` is no {name}"), "give one that this library made"));
            }
            Ok(&(*handle.cast::<Handle<Self>>()).value)
        }
    }

    /// # Safety
    ///
    /// As for `of`, and nothing else uses it.
    unsafe fn free<Opaque>(handle: *mut Opaque) {
        // SAFETY: as our caller promises, and `of` finds that it is a box of ours.
        guarded(|| unsafe {
            if Self::of(handle, "handle").is_ok() {
                drop(Box::from_raw(handle.cast::<Handle<Self>>()));
            }
            OK
        });
    }
}

/// Where a result goes. It is null until there is one.
///
/// # Safety
///
/// `place` is null, or can be written.
pub(crate) unsafe fn cleared<'a, T>(place: *mut *mut T, name: &str) -> Result<&'a mut *mut T, Error> {
    if place.is_null() {
        return Err(null(name));
    }
    // SAFETY: as our caller promises.
    unsafe {
        place.write(std::ptr::null_mut());
        Ok(&mut *place)
    }
}

/// # Safety
///
/// `text` is null, or ends with a zero.
pub(crate) unsafe fn optional<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>, Error> {
    // SAFETY: as our caller promises.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str());
    text.transpose().map_err(|_| Error::new(format!("`{name}` is not UTF-8"), "convert it"))
}

/// # Safety
///
/// As for [`optional`].
pub(crate) unsafe fn required<'a>(text: *const c_char, name: &str) -> Result<&'a str, Error> {
    // SAFETY: as our caller promises.
    unsafe { optional(text, name) }?.ok_or_else(|| null(name))
}

/// # Safety
///
/// `first` is null, or points to `count` values.
pub(crate) unsafe fn list<'a, T>(first: *const T, count: usize, name: &str) -> Result<&'a [T], Error> {
    const MOST: usize = 1 << 16;
    match count {
        0 => Ok(&[]),
        _ if first.is_null() => Err(null(name)),
        // SAFETY: as our caller promises.
        1..=MOST => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
        _ => Err(Error::new(format!("there cannot be {count} `{name}`"), "give their true count")),
    }
}

pub(crate) fn timeout(milliseconds: i64) -> Duration {
    u64::try_from(milliseconds).map_or(Duration::MAX, Duration::from_millis)
}

pub(crate) fn timestamp(nanoseconds: i64) -> Option<Duration> {
    u64::try_from(nanoseconds).ok().map(Duration::from_nanos)
}
