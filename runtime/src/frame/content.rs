//! Results that lie in a surface and are no picture.

use std::any::Any;
use std::fmt::Display;
use std::sync::Arc;

use super::FrameSpec;
use crate::Size;
use crate::surface::Format;

/// What a surface of floats means, if not a picture: a list of boxes, say. `Display` gives that noun for messages.
pub trait Content: Any + Display + Send + Sync {}

impl FrameSpec {
    /// `size` floats that hold `content`. Any places in it are in this picture's coordinates.
    pub fn holding(&self, content: impl Content, size: Size) -> Self {
        let source_size = Some(self.source_size());
        Self { format: Format::F32, size, source_size, content: Some(Arc::new(content)), ..self.clone() }
    }

    /// What it holds, unless it is a picture.
    pub fn content(&self) -> Option<&dyn Content> {
        self.content.as_deref()
    }

    /// What it holds, if that is a `T`.
    pub fn content_as<T: Content>(&self) -> Option<&T> {
        (self.content()? as &dyn Any).downcast_ref()
    }
}

/// What its frames are, for people: a picture's format and size, or what it holds instead.
impl std::fmt::Display for super::FrameSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.content() {
            Some(content) => write!(f, "{content}"),
            None => write!(f, "{} {}", self.format, self.size),
        }
    }
}
