//! Locking.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A thread's panic is reported where it is caught, so it does not spread to those that share its data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
