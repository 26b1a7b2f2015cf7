//! Running a network, and making lists of what it gives.

use super::catalog::Entry;

pub(super) const CATALOG: &[Entry] = &[];
