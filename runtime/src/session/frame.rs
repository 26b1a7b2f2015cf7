//! What a sink gives.

use std::sync::Arc;

use crate::profile::Receipt;
use crate::surface::Surface;
use crate::{Fence, FrameSpec, NodeId, Stamp};

/// A result, perhaps still being computed. Its surface goes back to its pool when the frame is dropped.
#[derive(Clone, Debug)]
pub struct Frame {
    pub(crate) surface: Surface,
    pub(crate) spec: Arc<FrameSpec>,
    pub(crate) stamp: Stamp,
    pub(crate) source: NodeId,
    pub(crate) generation: u64,
    /// Its number in its flow.
    pub(crate) turn: u64,
    pub(crate) fence: Fence,
    pub(crate) receipt: Receipt,
}

impl Frame {
    /// The pixels, read-only. [`Surface::read`] waits for them.
    pub fn surface(&self) -> &Surface {
        &self.surface
    }

    /// Format, colour, camera model, and the way back to source pixels.
    pub fn spec(&self) -> &FrameSpec {
        &self.spec
    }

    /// The sequence number, the timestamp and the sensor's settings.
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// The camera that it is of: the source whose stamp it carries.
    pub fn source(&self) -> NodeId {
        self.source
    }

    /// The [generation](crate::Session::generation) of the parameters that all its stages had.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Passes when the pixels are there. Wait for it before using [`Surface::device_address`].
    pub fn fence(&self) -> &Fence {
        &self.fence
    }
}
