//! What a plan is made of.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Group;
use crate::engine::{cuda, pva};
use crate::hal::{Bound, Shape};
use crate::memory::MemoryKind;
use crate::primitive::Padding;
use crate::surface::Layout;
use crate::{EngineKind, NodeId, Queue, Stamping};

/// A source, step or sink, by its place in the plan's list of those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Place {
    Source(usize),
    Step(usize),
    Sink(usize),
}

/// One of a session's streams. Steps on different lanes overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lane {
    /// Copies to the GPU.
    Upload,
    /// Copies from the GPU.
    Download,
    /// An engine's kernels, and its copies within its own memory.
    #[serde(untagged)]
    Compute(EngineKind),
}

impl Lane {
    pub(crate) fn engine(self) -> EngineKind {
        if let Self::Compute(engine) = self { engine } else { EngineKind::Gpu }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compute(engine) => engine.fmt(f),
            Self::Upload => f.pad("upload"),
            Self::Download => f.pad("download"),
        }
    }
}

/// A pool of surfaces that hold one node's frames, or several nodes' in turn.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct Buffer {
    /// The name of the first node whose frames it holds.
    pub name: String,
    /// Of each surface.
    pub layout: Layout,
    /// Where they live.
    pub memory: MemoryKind,
    /// How many there are.
    pub count: usize,
    pub(crate) node: NodeId,
    /// Whether its surfaces are handed to the user or to a branch, and so come back in no fixed order.
    pub(crate) is_lent: bool,
    /// Written once, when the pool is made.
    pub(crate) padding: Option<Padding>,
}

impl Buffer {
    /// The memory of all its surfaces.
    pub fn bytes(&self) -> usize {
        self.count * self.layout.bytes().next_multiple_of(cuda::ROW_ALIGNMENT)
    }
}

/// One kernel or copy of every frame.
#[derive(Clone)]
#[non_exhaustive]
pub struct Step {
    /// Where it runs.
    pub lane: Lane,
    /// Its place in [`Plan::branches`](super::Plan::branches), if it serves only some sinks, and those may drop frames.
    /// A branch has its own streams.
    pub branch: Option<usize>,
    /// The stages that it computes, or `None` for a copy that the planner inserted.
    pub group: Option<Group>,
    /// The buffers that it reads, by their place in [`Plan::buffers`](super::Plan::buffers).
    pub inputs: Vec<usize>,
    /// The buffer that it writes.
    pub output: usize,
    /// For a copy that carries state: the buffer whose picture of the frame before it reads, once there is one.
    pub recalls: Option<usize>,
    /// What wrote each input.
    pub origins: Vec<Place>,
    /// The rows of its inputs that it needs, at most. A step that shrinks a picture skips some.
    pub bytes_read: usize,
    /// The samples of its output, less constant padding, which is written only once.
    pub bytes_written: usize,
    /// At most this much of maps, weights and lookups is kept for it.
    pub table_bytes: usize,
    /// `None` for a copy.
    pub(crate) kernel: Option<Bound>,
    pub(super) dma: Option<pva::Report>,
    /// The stage whose result it stores.
    pub(crate) last: Option<NodeId>,
    pub(crate) flow: usize,
}

/// A stream's lane, and its branch.
pub(crate) type Track = (Lane, Option<usize>);

impl Step {
    pub(crate) fn track(&self) -> Track {
        (self.lane, self.branch)
    }

    /// Whether it only moves bytes.
    pub fn is_copy(&self) -> bool {
        self.kernel.is_none()
    }

    /// The names of its stages, in order.
    pub fn stages(&self) -> impl Iterator<Item = &str> {
        self.group.iter().flat_map(|group| &group.stages).map(|(name, _)| name.as_str())
    }

    /// Its stages on one line, with any control characters escaped, or "copy".
    pub fn title(&self) -> String {
        let stages: Vec<String> = self.stages().map(|name| name.escape_debug().to_string()).collect();
        if stages.is_empty() { "copy".into() } else { stages.join(" + ") }
    }

    /// How it divides its work, if measurements have said.
    pub fn shape(&self) -> Option<Shape> {
        self.kernel.as_ref().map(|bound| bound.shape).filter(|&shape| shape != Shape::default())
    }

    /// Its programs, if it runs on the PVA.
    pub fn dma(&self) -> Option<&pva::Report> {
        self.dma.as_ref()
    }
}

/// Where a source's frames go in, or a sink's come out.
#[derive(Clone)]
#[non_exhaustive]
pub struct Port {
    /// The source or sink.
    pub node: NodeId,
    /// Its name.
    pub name: String,
    /// Its place in [`Plan::buffers`](super::Plan::buffers).
    pub buffer: usize,
    /// What writes that buffer: the source itself, or the step that a sink reads.
    pub origin: Place,
    pub(crate) queue: Queue,
    pub(crate) depth: usize,
    pub(crate) stamping: Stamping,
    /// The same for all nodes that are connected. Such a flow takes a frame from each of its sources at a time.
    pub flow: usize,
    /// The source whose stamps its frames carry, by its place among the sources.
    pub(crate) clock: usize,
    pub(crate) spec: std::sync::Arc<crate::FrameSpec>,
}
