//! What a frame holds: a picture, tensors, or a list of records.

mod column;
mod list;
mod tensors;

pub use column::{Column, Field, Mask};
pub use list::{Item, List, ListWriter};
pub use tensors::{DataType, TensorSpec, Tensors};

use crate::{Content, FrameSpec};

/// How to read a frame's surface.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Payload<'a> {
    /// By its format and size.
    Picture,
    /// As arrays of any rank.
    Tensors(&'a Tensors),
    /// As records, of which each frame has its own number.
    List(&'a List),
    /// As only the stages that made it know.
    Other(&'a dyn Content),
}

impl FrameSpec {
    /// What its frames hold.
    pub fn payload(&self) -> Payload<'_> {
        let known = self.content_as().map(Payload::List).or(self.content_as().map(Payload::Tensors));
        known.or(self.content().map(Payload::Other)).unwrap_or(Payload::Picture)
    }
}
