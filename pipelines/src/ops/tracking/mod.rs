//! Corners, and following them from frame to frame.

use super::catalog::Entry;

pub(super) const CATALOG: &[Entry] = &[];
