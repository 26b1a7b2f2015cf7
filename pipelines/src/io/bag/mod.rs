//! ROS bags, and our own recordings, which are ROS 2 bags too.

pub(super) mod compose;
mod definitions;
mod depth;
mod detections;
pub(super) mod encoding;
mod file;
pub(super) mod frames;
pub(super) mod messages;
mod notes;
mod parts;
mod read;
mod sink;
mod storage;
mod topics;
mod video;
mod write;

use std::sync::Arc;

pub(super) use parts::{INDEX, files, has_parts, is_part};
pub(super) use read::open;
pub(super) use sink::{Bags, create};
pub(super) use storage::{Channel, Message};
pub(super) use topics::info_topic;
pub(crate) use write::{Recording, Shape};

/// The pipeline's file, as it was from some frame on.
#[derive(Clone)]
pub(crate) struct Change {
    /// 0 is the file that the run began with.
    pub(crate) number: u32,
    pub(crate) text: Arc<str>,
}
