//! From a graph to what runs: check, place, fuse, insert copies, size the pools.

mod fuse;
mod place;
mod pools;
mod route;

use std::fmt;

pub use fuse::{Cut, Group};

use crate::engine::{Bound, cuda, pva};
use crate::graph::{Graph, NodeId, Role};
use crate::memory::MemoryKind;
use crate::primitive::Padding;
use crate::surface::Layout;
use crate::{EngineError, EngineKind};

const MAX_FRAMES_IN_FLIGHT: usize = 64;

/// How a GPU and the host share frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuMemory {
    /// By copies between pinned and device memory, as a discrete GPU needs.
    Separate,
    /// In place, in mapped memory, as suits an integrated GPU.
    Shared,
}

/// What the planner may do. None of it changes a byte of output.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PlanOptions {
    /// The engine of stages that name none. By default the GPU if it can be used, else the CPU.
    pub engine: Option<EngineKind>,
    /// Whether stages may share a kernel. True by default.
    pub fuse: bool,
    /// Frames that may be between push and release at once, from 1 to 64. The default, 3, lets an upload, a kernel
    /// and a download overlap.
    pub frames_in_flight: usize,
    /// The most that [`Plan::peak_bytes`] may be.
    pub memory_budget: Option<usize>,
    /// Plans for such a GPU without looking for one. By default the device says which it is.
    pub gpu_memory: Option<GpuMemory>,
    /// The PVA to model, or `None` for a board that has none. By default AGX Orin's.
    pub pva: Option<pva::Machine>,
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self {
            engine: None,
            fuse: true,
            frames_in_flight: 3,
            memory_budget: None,
            gpu_memory: None,
            pva: Some(pva::Machine::default()),
        }
    }
}

/// Why a graph cannot be planned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum PlanError {
    #[error("the pipeline has no sink, so nothing would come out; add one")]
    NoSink,
    #[error("nothing reads {role} {name:?}; name it as an input, or remove it")]
    Unused { node: NodeId, role: &'static str, name: String },
    #[error("{0} frames in flight are not possible; use 1 to {MAX_FRAMES_IN_FLIGHT}")]
    FramesInFlight(usize),
    #[error(
        "{name:?} takes the memory past the budget of {budget} bytes; the plan needs {needed}, so raise the budget or \
         keep fewer frames in flight"
    )]
    OverBudget { node: NodeId, name: String, budget: usize, needed: usize },
    /// `node` is the stage that asked for the engine, if it was not the whole run.
    #[error("{cause}")]
    Engine { node: Option<NodeId>, cause: EngineError },
}

impl PlanError {
    /// The node at fault, if there is one.
    pub fn node(&self) -> Option<NodeId> {
        match self {
            Self::Unused { node, .. } | Self::OverBudget { node, .. } => Some(*node),
            Self::Engine { node, .. } => *node,
            Self::NoSink | Self::FramesInFlight(_) => None,
        }
    }
}

/// One of a session's streams. Steps on different lanes overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lane {
    /// An engine's kernels, and its copies within its own memory.
    Compute(EngineKind),
    /// Copies to the GPU.
    Upload,
    /// Copies from the GPU.
    Download,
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
#[derive(Clone)]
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
    /// Whether its surfaces are handed to the user.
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
    /// The stages that it computes, or `None` for a copy that the planner inserted.
    pub group: Option<Group>,
    /// The buffers that it reads, by their place in [`Plan::buffers`].
    pub inputs: Vec<usize>,
    /// The buffer that it writes.
    pub output: usize,
    /// The samples of its inputs. A step that shrinks a picture skips some.
    pub bytes_read: usize,
    /// The samples of its output, less constant padding, which is written only once.
    pub bytes_written: usize,
    /// At most this much of maps, weights and lookups is kept for it.
    pub table_bytes: usize,
    /// `None` for a copy.
    pub(crate) kernel: Option<Bound>,
    dma: Option<pva::Report>,
    pub(crate) flow: usize,
}

impl Step {
    /// Whether it only moves bytes.
    pub fn is_copy(&self) -> bool {
        self.kernel.is_none()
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
    /// Its place in [`Plan::buffers`].
    pub buffer: usize,
    /// Nodes that are connected form a flow, which takes a frame from each of its sources at a time.
    pub(crate) flow: usize,
    /// The source whose stamps its frames carry, by its place among the sources.
    pub(crate) clock: usize,
    pub(crate) spec: std::sync::Arc<crate::FrameSpec>,
}

/// How a graph will run. It can be read before any frame flows, and holds no engine and no surface.
#[derive(Clone)]
pub struct Plan {
    engine: EngineKind,
    engine_reason: Option<String>,
    warnings: Vec<String>,
    pub(crate) frames_in_flight: usize,
    pub(crate) machine: pva::Machine,
    routes: route::Routes,
}

impl Plan {
    /// Plans `graph`. Looks for a GPU only if one might be used.
    pub fn new(graph: &Graph, options: &PlanOptions) -> Result<Self, PlanError> {
        let readers = check(graph, options)?;
        let (mut placement, machine) = (place::Placement::new(graph, options)?, options.pva.unwrap_or_default());
        // Whether a group fits the PVA shows only when its tiles are derived. Each round gives up on those that do not.
        let mut routes = loop {
            let groups = fuse::fuse(graph, &readers, &placement, options.fuse);
            let (routes, unfit) = route::route(graph, groups, &readers, placement.gpu_memory, &machine);
            if unfit.is_empty() {
                break routes;
            }
            unfit.into_iter().for_each(|(stages, reason)| placement.retreat(stages, reason));
        };
        pools::size(&mut routes, options.frames_in_flight);
        let (warnings, frames_in_flight) = (placement.warnings(graph), options.frames_in_flight);
        let plan = Self {
            engine: placement.default,
            engine_reason: placement.reason,
            warnings,
            frames_in_flight,
            machine,
            routes,
        };
        options.memory_budget.map_or(Ok(()), |budget| plan.check_budget(budget))?;
        Ok(plan)
    }

    /// Everything that takes memory, with the buffer that it is charged to.
    fn charges(&self) -> impl Iterator<Item = (&Buffer, usize)> {
        let tables = self.steps().iter().map(|step| (&self.buffers()[step.output], step.table_bytes));
        self.buffers().iter().map(|buffer| (buffer, buffer.bytes())).chain(tables)
    }

    fn check_budget(&self, budget: usize) -> Result<(), PlanError> {
        let mut charges: Vec<_> = self.charges().collect();
        charges.sort_by_key(|(buffer, _)| buffer.node);
        let mut total = 0;
        let over = charges.into_iter().find(|(_, bytes)| {
            total += bytes;
            total > budget
        });
        over.map_or(Ok(()), |(Buffer { node, name, .. }, _)| {
            Err(PlanError::OverBudget { node: *node, name: name.clone(), budget, needed: self.peak_bytes() })
        })
    }

    /// The engine of the stages that name none.
    pub fn engine(&self) -> EngineKind {
        self.engine
    }

    /// Why that engine was chosen, if the choice was left to the planner.
    pub fn engine_reason(&self) -> Option<&str> {
        self.engine_reason.as_deref()
    }

    /// What is allowed but probably not meant.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The work of one frame, in order.
    pub fn steps(&self) -> &[Step] {
        &self.routes.steps
    }

    /// The pools.
    pub fn buffers(&self) -> &[Buffer] {
        &self.routes.buffers
    }

    /// In the order of [`Graph::sources`].
    pub fn sources(&self) -> &[Port] {
        &self.routes.sources
    }

    /// In the order of [`Graph::sinks`].
    pub fn sinks(&self) -> &[Port] {
        &self.routes.sinks
    }

    /// The memory of all pools and tables, which is taken at the start and does not grow. It leaves out the rows that
    /// each CPU thread works on, and what the CUDA driver takes.
    pub fn peak_bytes(&self) -> usize {
        self.charges().map(|(_, bytes)| bytes).sum()
    }

    /// The CUDA source of every kernel that the GPU would run, for [`Nvrtc`](cuda::Nvrtc) or to read.
    pub fn cuda_sources(&self) -> Vec<String> {
        let is_tiled = |&buffer: &usize| self.buffers()[buffer].layout.planes()[0].is_tiled();
        let on_gpu = self.steps().iter().filter(|step| step.lane == Lane::Compute(EngineKind::Gpu));
        let kernels = on_gpu.filter(|step| !step.is_copy() || is_tiled(&step.inputs[0]) || is_tiled(&step.output));
        kernels.map(|step| cuda::source(step.kernel.as_ref())).collect()
    }
}

/// Checks what a single node cannot show, and returns each node's readers, without repeats.
fn check(graph: &Graph, options: &PlanOptions) -> Result<Vec<Vec<NodeId>>, PlanError> {
    if !(1..=MAX_FRAMES_IN_FLIGHT).contains(&options.frames_in_flight) {
        return Err(PlanError::FramesInFlight(options.frames_in_flight));
    }
    graph.sinks().next().ok_or(PlanError::NoSink)?;
    let mut readers = vec![Vec::new(); graph.nodes.len()];
    for id in graph.ids() {
        graph.node(id).inputs.iter().for_each(|input| readers[input.0].push(id));
    }
    readers.iter_mut().for_each(Vec::dedup);
    match graph.ids().find(|&id| readers[id.0].is_empty() && !matches!(graph.node(id).role, Role::Sink)) {
        Some(node) => {
            Err(PlanError::Unused { node, role: graph.node(node).role.name(), name: graph.node(node).name.clone() })
        }
        None => Ok(readers),
    }
}
