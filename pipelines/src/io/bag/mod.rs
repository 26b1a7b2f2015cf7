//! ROS bags, and our own recordings, which are ROS 2 bags too.

mod depth;
mod encoding;
mod frames;
mod messages;
mod notes;
mod parts;
mod read;
mod storage;
mod topics;
mod video;
mod write;

use std::sync::Arc;

pub(super) use parts::{INDEX, files, has_parts, is_part};
pub(super) use read::open;
pub(crate) use write::{Recording, Shape};

/// The pipeline's file, as it was from some frame on.
#[derive(Clone)]
pub(crate) struct Change {
    /// 0 is the file that the run began with.
    pub(crate) number: u32,
    pub(crate) text: Arc<str>,
}
