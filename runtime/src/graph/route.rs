//! How frames cross between a pipeline and the outside.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The way that a source's frames take to their first kernel, or a sink's from their last.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Route {
    /// Such as "NVMM, through EGL".
    pub name: String,
    /// How often each frame is copied on the way.
    pub copies: u32,
}

impl Route {
    /// A way on which the source or the sink itself makes that many copies. A plan adds its own.
    pub fn new(name: &str, copies: u32) -> Self {
        Self { name: name.into(), copies }
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.copies {
            0 => write!(f, "{}, with no copy", self.name),
            1 => write!(f, "{}, with 1 copy a frame", self.name),
            copies => write!(f, "{}, with {copies} copies a frame", self.name),
        }
    }
}
