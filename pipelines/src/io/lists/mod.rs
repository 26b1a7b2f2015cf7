//! Lists as JSON Lines, one line a frame.

mod columns;
mod read;
mod write;

pub(super) use read::open;
pub(crate) use write::Composer;
pub(super) use write::create;

const VERSION: u32 = 1;
