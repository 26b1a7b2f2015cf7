//! The names of lists and columns that users choose.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

/// As [`intern`], for a name that another process chose. `None` if it is long, or there have been too many.
pub(crate) fn intern_foreign(name: &str) -> Option<&'static str> {
    const MOST_BYTES: usize = 1024;
    const MOST_NAMES: usize = 16_384;
    let has_room = || {
        let names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        names.len() < MOST_NAMES || names.contains(name)
    };
    (name.len() <= MOST_BYTES && has_room()).then(|| intern(name))
}

/// `name`, kept for as long as the process lives. Each is kept once, however often a file is read again.
pub(crate) fn intern(name: &str) -> &'static str {
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(name).copied().unwrap_or_else(|| {
        let name: &str = String::leak(name.into());
        names.insert(name);
        name
    })
}
