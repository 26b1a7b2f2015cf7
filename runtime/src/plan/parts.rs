//! What a plan is made of.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Group;
use crate::graph::Rate;
use crate::hal::{Bound, Prepared, Shape};
use crate::memory::MemoryKind;
use crate::primitive::{Absent, Padding};
use crate::routine::{DEVICE_ROW_ALIGNMENT, Network, Site};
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
    /// Copies out of a source's own memory, to where its readers can reach.
    Ingest,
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
        match self {
            Self::Compute(engine) => engine,
            Self::Ingest => EngineKind::HOST,
            Self::Upload | Self::Download => EngineKind::DEVICE,
        }
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compute(engine) => engine.fmt(f),
            Self::Ingest => f.pad("ingest"),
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
    /// Whether its surfaces are handed to the user or to another region, and so come back in no fixed order.
    pub(crate) is_lent: bool,
    /// Whether its last surface is never written, and stands in for a frame that is absent.
    pub(crate) has_blank: bool,
    /// For a recall's: the buffer whose surface of the frame before is read in its place, once there is one.
    pub(crate) swapped_for: Option<usize>,
    /// Written once, when the pool is made.
    pub(crate) padding: Option<Padding>,
    /// The parts that steps write one by one, if it is a batch.
    pub(crate) slots: Vec<Slot>,
}

/// One picture's place in a batch.
#[derive(Clone, PartialEq)]
pub(crate) struct Slot {
    pub(crate) origin: usize,
    pub(crate) layout: Layout,
    pub(crate) padding: Option<Padding>,
}

impl Buffer {
    /// Each part of its surfaces that has constant padding: the byte where it starts, its layout, and that padding.
    pub(crate) fn paddings(&self) -> impl Iterator<Item = (usize, &Layout, &Padding)> {
        let slots = self.slots.iter().filter_map(|slot| Some((slot.origin, &slot.layout, slot.padding.as_ref()?)));
        self.padding.iter().map(|padding| (0, &self.layout, padding)).chain(slots)
    }

    /// The memory of all its surfaces.
    pub fn bytes(&self) -> usize {
        self.count * self.layout.bytes().next_multiple_of(DEVICE_ROW_ALIGNMENT)
    }
}

/// One kernel or copy.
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
    /// The part of that which it writes, if that is a batch. A batch's steps follow each other.
    pub slot: Option<usize>,
    /// Which streams it runs on: 0 before any network, 1 for the first network, 2 after that, and so on.
    pub section: usize,
    /// The buffers of its further outputs: a routine's, or the means of a picture.
    pub beside: Vec<usize>,
    /// For each input that may have no frame when it runs, what it takes instead.
    pub stand_ins: Vec<Option<Absent>>,
    /// The buffers whose verdicts must all be to run it.
    pub gates: Vec<usize>,
    /// For a copy that carries state: the buffer whose picture of the frame before it reads, once there is one.
    pub recalls: Option<usize>,
    /// Whether it runs only while state has yet to be kept: in the first frame, and after one that failed.
    pub primes: bool,
    /// What wrote each input.
    pub origins: Vec<Place>,
    /// The rows of its inputs that it needs, at most. A step that shrinks a picture skips some.
    pub bytes_read: usize,
    /// The samples of its output, less constant padding, which is written only once.
    pub bytes_written: usize,
    /// At most this much of maps, weights and lookups is kept for it, or a network's memory.
    pub table_bytes: usize,
    /// `None` for a copy.
    pub(crate) kernel: Option<Bound>,
    /// What its engine worked out when it was asked whether the step fits.
    pub(crate) prepared: Option<Prepared>,
    /// The stage whose result it stores.
    pub(crate) last: Option<NodeId>,
    pub(crate) revisions: Vec<u64>,
    pub(crate) rate: Rate,
    /// Whether it was planned for a board, and not for this machine.
    pub(crate) is_elsewhere: bool,
    pub(crate) flow: usize,
    /// The source whose stamps its frames carry, by its place in the plan.
    pub(crate) clock: usize,
    /// The first source of its flow, if that flow's trunk has streams of its own.
    pub(crate) camera: Option<usize>,
    /// The same for neighbouring steps that run or are left out together.
    pub(crate) region: usize,
}

/// What tells one of a session's streams from the others.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Track {
    pub(crate) lane: Lane,
    pub(crate) branch: Option<usize>,
    pub(crate) camera: Option<usize>,
    pub(crate) section: usize,
}

impl Track {
    /// That of the first flow's trunk.
    pub(crate) const fn main(lane: Lane) -> Self {
        Self { lane, branch: None, camera: None, section: 0 }
    }
}

impl Step {
    pub(crate) fn track(&self) -> Track {
        Track { lane: self.lane, branch: self.branch, camera: self.camera, section: self.section }
    }

    /// Whether it is submitted together with `next`, which follows it.
    pub(crate) fn is_batched_with(&self, next: &Self) -> bool {
        (self.track(), self.region, self.primes) == (next.track(), next.region, next.primes)
    }

    /// Whether it recalls a picture, or is a routine that has state.
    #[doc(hidden)]
    pub fn has_state(&self) -> bool {
        self.recalls.is_some()
            || self.kernel.iter().flat_map(|bound| &bound.routine).any(|routine| routine.state_bytes > 0)
    }

    pub(crate) fn is_delegated(&self) -> bool {
        self.kernel.as_ref().and_then(|bound| bound.routine.as_ref()).is_some_and(|routine| routine.delegate.is_some())
    }

    pub(crate) fn network(&self) -> Option<(&dyn Network, Site)> {
        let network = self.kernel.as_ref()?.routine.as_ref()?.network.as_deref()?;
        Some((network, Site { engine: self.lane.engine(), is_elsewhere: self.is_elsewhere }))
    }

    /// What runs it, if it is a network.
    pub fn runner(&self) -> Option<String> {
        self.network().map(|(network, site)| network.runner(site))
    }

    /// It runs on the frames whose number is a multiple of this.
    pub fn every(&self) -> u64 {
        self.rate.period
    }

    /// All buffers that it writes, in the order in which its kernel takes them.
    pub(crate) fn outputs(&self) -> impl Iterator<Item = usize> + Clone {
        self.beside.iter().copied().chain([self.output])
    }

    /// All buffers that must be there before it can run or be left out.
    pub(crate) fn prerequisites(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().chain(&self.gates).copied()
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
    pub(crate) period: u64,
    pub(crate) stamping: Stamping,
    /// The same for all nodes that are connected. Such a flow takes a frame from each of its sources at a time.
    pub flow: usize,
    /// The source whose stamps its frames carry, by its place among the sources.
    pub(crate) clock: usize,
    pub(crate) spec: std::sync::Arc<crate::FrameSpec>,
    pub(crate) is_given_away: bool,
    pub(crate) route: Option<crate::Route>,
}
