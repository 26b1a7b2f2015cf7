//! The trait that every stage implements.

use super::{Channel, Lowering, StageError};
use crate::FrameSpec;
use crate::surface::{Format, Layout, LayoutError};

impl From<LayoutError> for StageError {
    fn from(error: LayoutError) -> Self {
        Self::new("the output cannot be laid out", error.to_string())
    }
}

impl FrameSpec {
    /// Whether surfaces of `layout` hold pictures of this spec.
    pub(crate) fn check(&self, layout: &Layout) -> Result<(), StageError> {
        if (self.format, self.size) == (layout.format(), layout.size()) && self.format != Format::Bytes {
            return Ok(());
        }
        let message = format!("a layout of {layout} does not hold pictures of {} {}", self.format, self.size);
        Err(StageError::new(message, "build the layout from the same pixel format and size"))
    }
}

/// An operation's input or result, while it is being described.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Picture {
    /// Format, size and camera.
    pub spec: FrameSpec,
    /// One for each of [`Format::components`](crate::surface::Format::components), at that component's size.
    pub channels: Vec<Channel>,
}

impl Picture {
    /// A picture of `spec` made of `channels`.
    pub fn new(spec: FrameSpec, channels: Vec<Channel>) -> Self {
        Self { spec, channels }
    }
}

/// What a stage does in a frame that one of its inputs skips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Absent {
    /// It takes that input's last frame, or an empty one before the first.
    Hold,
    /// It takes a list with no items, or a frame of zeros.
    Empty,
    /// It skips the frame too.
    Skip,
}

/// An image operation. It is asked once, when it joins a graph, and takes no part in running frames.
pub trait Operation {
    /// What plans and messages call this kind of stage.
    fn name(&self) -> &'static str;

    /// How many pictures it reads, from 1 to 64. One pass reads at most 4.
    fn inputs(&self) -> usize {
        1
    }

    /// How many it may be given, if it can also read more than [`inputs`](Self::inputs).
    fn most_inputs(&self) -> usize {
        self.inputs()
    }

    /// Whether input number `input` may hold [`Content`](crate::Content). Otherwise only a picture reaches `lower`.
    fn takes_content(&self, _input: usize) -> bool {
        false
    }

    /// What it does where input number `input` has no frame and another has. By default the user must say.
    fn when_absent(&self, _input: usize) -> Option<Absent> {
        None
    }

    /// The name of a further output that it reads in place of its input number `input`, if that stage has one.
    #[doc(hidden)]
    fn prefers_output(&self, _input: usize) -> Option<&'static str> {
        None
    }

    /// Checks the parameters against the inputs, and builds the result from primitives.
    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError>;

    /// How the result lies in memory, if it is stored.
    fn layout(&self, spec: &FrameSpec) -> Result<Layout, StageError> {
        Ok(Layout::packed(spec.format, spec.size)?)
    }
}
