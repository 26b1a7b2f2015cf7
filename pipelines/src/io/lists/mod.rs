//! Lists as JSON Lines, one line a frame.

mod columns;
mod read;
mod write;

pub(super) use read::open;
pub(super) use write::create;
pub(super) use write::holds_statistics;
pub(crate) use write::{Composer, items_json};

const VERSION: u32 = 1;
