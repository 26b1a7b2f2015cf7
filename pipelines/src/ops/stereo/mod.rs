//! Depth from a pair of cameras.

use super::catalog::Entry;

pub(super) const CATALOG: &[Entry] = &[];
