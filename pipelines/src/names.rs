//! The names of lists and columns that users choose.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

/// `name`, kept for as long as the process lives. Each is kept once, however often a file is read again.
pub(crate) fn intern(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    names.get(name).copied().unwrap_or_else(|| {
        let name: &str = String::leak(name.into());
        names.insert(name);
        name
    })
}
