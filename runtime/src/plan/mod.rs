//! From a graph to what runs: check, place, fuse, insert copies, size the pools.

mod branches;
mod copies;
mod cut;
mod fuse;
mod group;
mod keys;
mod live;
mod order;
mod parts;
mod place;
mod pools;
mod priming;
mod rates;
mod route;
mod sections;

pub use cut::Cut;
pub use group::Group;
pub(crate) use parts::Track;
pub use parts::{Buffer, Lane, Place, Port, Step};

pub use crate::hal::GpuMemory;
pub use crate::options::PlanOptions;

use fuse::{Frames, Fuser};

use crate::error::{Explain, Explanation, display_explanation, explanation};
use crate::graph::{Graph, GraphNode, NodeId, Role};
use crate::memory::{MemoryError, MemoryKind, check_physical};
use crate::primitive::Computation;
use crate::timings::{Choices, Goal, Key, Tuning};
use crate::{EngineError, EngineKind};

const MAX_FRAMES_IN_FLIGHT: usize = 64;

/// Why a graph cannot be planned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum PlanError {
    NoSink,
    Unused {
        node: NodeId,
        role: &'static str,
        name: String,
    },
    FramesInFlight(usize),
    QueueDepth {
        node: NodeId,
        name: String,
        depth: usize,
    },
    OverBudget {
        node: NodeId,
        name: String,
        budget: usize,
        needed: usize,
    },
    /// `node` is the stage that asked for the engine, if it was not the whole run.
    Engine {
        node: Option<NodeId>,
        cause: EngineError,
    },
}

impl Explain for PlanError {
    fn explain(&self) -> Explanation {
        match self {
            Self::NoSink => explanation!(Invalid, "the pipeline has no sink, so nothing would come out", "add one"),
            Self::Unused { role, name, .. } => {
                explanation!(Invalid, "nothing reads {role} {name:?}", "name it as an input, or remove it")
            }
            Self::FramesInFlight(frames) => {
                explanation!(Limit, "{frames} frames in flight are not possible", "use 1 to {MAX_FRAMES_IN_FLIGHT}")
            }
            Self::QueueDepth { name, depth, .. } => {
                explanation!(Limit, "the queue of {name:?} cannot be {depth} deep", "use 1 to {MAX_FRAMES_IN_FLIGHT}")
            }
            Self::OverBudget { name, budget, needed, .. } => explanation!(
                Limit,
                "{name:?} takes the memory past the budget of {budget} bytes",
                "the plan needs {needed}, so raise the budget or keep fewer frames in flight"
            ),
            Self::Engine { cause, .. } => cause.explain(),
        }
    }
}

display_explanation!(PlanError);

impl PlanError {
    /// The node at fault, if there is one.
    pub fn node(&self) -> Option<NodeId> {
        match self {
            Self::Unused { node, .. } | Self::OverBudget { node, .. } | Self::QueueDepth { node, .. } => Some(*node),
            Self::Engine { node, .. } => *node,
            Self::NoSink | Self::FramesInFlight(_) => None,
        }
    }
}

/// How a graph will run. It can be read before any frame flows, and holds no engine and no surface.
#[derive(Clone)]
pub struct Plan {
    engine: EngineKind,
    engine_reason: Option<String>,
    warnings: Vec<String>,
    pub(crate) frames_in_flight: usize,
    pub(crate) options: PlanOptions,
    choices: Option<Choices>,
    /// The default engine and the GPU's memory, before any tuning.
    pub(crate) found: (EngineKind, GpuMemory),
    goal: Option<Goal>,
    routes: route::Routes,
}

impl Plan {
    /// Plans `graph`. Looks for a GPU only if one might be used.
    pub fn new(graph: &Graph, options: &PlanOptions) -> Result<Self, PlanError> {
        let Some(Tuning { cache, cpu, goal }) =
            options.tuning.as_ref().filter(|tuning| tuning.cache.entries().len() > 0)
        else {
            return Self::with_choices(graph, options, None);
        };
        let placement = check(graph, options).and_then(|_| place::Placement::new(graph, options))?;
        let key = |goal| Key::of_plan(graph, options, (placement.default, placement.gpu_memory), cpu, goal);
        let goals = [Goal::Throughput, Goal::Latency].into_iter().filter(|&any| goal.is_none_or(|goal| goal == any));
        // The tuned plan may be past a memory budget that the default one is within.
        for choices in goals.filter_map(|goal| cache.query(&key(goal))?.choices()) {
            match Self::with_choices(graph, options, Some(choices)) {
                Err(PlanError::OverBudget { .. }) => log::info!("the tuned plan is past the memory budget"),
                tuned => return tuned,
            }
        }
        // Its kernels may have been tuned in another graph.
        let mut plan = Self::with_choices(graph, options, None)?;
        for index in 0..plan.steps().len() {
            let shape = Key::of_kernel(&plan, index, cpu).and_then(|key| cache.query(&key)?.shape());
            plan.routes.steps[index].kernel.iter_mut().for_each(|bound| bound.shape = shape.unwrap_or_default());
        }
        Ok(plan)
    }

    /// The plan of `graph`, which is this plan's graph with other parameters. It keeps the engines, cuts and shapes.
    pub fn revised(&self, graph: &Graph) -> Result<Self, PlanError> {
        let mut plan = Self::with_choices(graph, &self.options, self.choices.as_ref())?;
        for (step, earlier) in plan.routes.steps.iter_mut().zip(self.steps()) {
            if let Some(bound) = step.kernel.as_mut().filter(|_| step.lane == earlier.lane) {
                bound.shape = earlier.shape().unwrap_or_default();
            }
        }
        Ok(plan)
    }

    /// What tuning chose in place of an integrated GPU's mapped memory.
    #[doc(hidden)]
    pub fn tuned_memory(&self) -> Option<GpuMemory> {
        self.choices.as_ref()?.gpu_memory
    }

    /// The same plan, with every step run on every frame.
    pub(crate) fn at_full_rate(&self) -> Self {
        let mut plan = self.clone();
        for step in &mut plan.routes.steps {
            step.rate = Default::default();
            step.gates.clear();
        }
        plan.routes.sinks.iter_mut().for_each(|sink| sink.period = 1);
        plan
    }

    /// The frames that run at once in a trunk or a branch where some may be dropped, and how many of those are there
    /// only to wait behind a slow step.
    pub(crate) fn most_running(&self) -> (usize, usize) {
        (self.routes.most_running, self.routes.slack())
    }

    pub(crate) fn with_choices(
        graph: &Graph,
        options: &PlanOptions,
        choices: Option<&Choices>,
    ) -> Result<Self, PlanError> {
        let readers = check(graph, options)?;
        let mut placement = place::Placement::new(graph, options)?;
        let found = (placement.default, placement.gpu_memory);
        choices.into_iter().for_each(|choices| placement.adopt(graph, choices));
        // Whether a group fits its engine shows only when that is asked. Each round gives up on those that do not.
        let mut routes = loop {
            let [first, later] = [Frames::First, Frames::Later]
                .map(|frames| Fuser::new(graph, &readers, &placement, frames).groups(options.fuse));
            let (routes, unfit) = route::route(graph, [first, order::sorted(graph, later)], &readers, &placement);
            let known = placement.boundaries.len();
            placement.boundaries.extend(live::boundaries(graph, &routes));
            if unfit.is_empty() && placement.boundaries.len() == known {
                break routes;
            }
            unfit.into_iter().for_each(|(stages, reason)| placement.retreat(stages, reason));
        };
        if placement.gpu_memory == GpuMemory::Managed {
            pools::manage(&mut routes);
        }
        pools::size(&mut routes, options.frames_in_flight);
        for step in routes.steps.iter_mut().filter(|step| !step.primes) {
            let shape = choices.zip(step.last).and_then(|(choices, last)| choices.shapes.get(&last.0).copied());
            step.kernel.iter_mut().for_each(|bound| bound.shape = shape.unwrap_or_default());
        }
        let (warnings, frames_in_flight) = (placement.warnings(graph), options.frames_in_flight);
        let plan = Self {
            engine: placement.default,
            engine_reason: placement.reason,
            warnings,
            frames_in_flight,
            options: options.clone(),
            choices: choices.cloned(),
            found,
            goal: choices.map(|choices| choices.goal),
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

    /// As [`PlanOptions::frames_in_flight`].
    pub fn frames_in_flight(&self) -> usize {
        self.frames_in_flight
    }

    /// What the whole plan was tuned for, if it was.
    pub fn goal(&self) -> Option<Goal> {
        self.goal
    }

    /// The streams that its steps run on, in order of first use.
    pub(crate) fn tracks(&self) -> Vec<Track> {
        let mut tracks = Vec::new();
        self.steps()
            .iter()
            .map(Step::track)
            .for_each(|track| tracks.extend((!tracks.contains(&track)).then_some(track)));
        tracks
    }

    /// Whether a session of one could run the other's kernels.
    pub(crate) fn is_laid_out_like(&self, other: &Self) -> bool {
        let step = |step: &Step| {
            let buffers = (step.inputs.clone(), step.beside.clone(), step.output, step.recalls, step.primes);
            (step.track(), buffers, step.rate.clone(), step.stand_ins.clone(), step.is_copy(), step.group.clone())
        };
        let port = |port: &Port| (port.node, port.buffer, port.queue, port.depth, port.stamping);
        self.buffers() == other.buffers()
            && self.steps().iter().map(step).eq(other.steps().iter().map(step))
            && self.sources().iter().chain(self.sinks()).map(port).eq(other
                .sources()
                .iter()
                .chain(other.sinks())
                .map(port))
    }

    /// A plan of step number `index` alone, whose inputs are sources, for a [`Bench`](crate::Bench).
    pub(crate) fn only(&self, index: usize) -> Self {
        let mut step = self.steps()[index].clone();
        let mut buffers: Vec<Buffer> =
            step.inputs.iter().copied().chain(step.outputs()).map(|buffer| self.buffers()[buffer].clone()).collect();
        let inputs = step.inputs.len();
        step.inputs = (0..inputs).collect();
        step.output = buffers.len() - 1;
        step.beside = (inputs..step.output).collect();
        step.recalls = None;
        step.primes = false;
        buffers.iter_mut().for_each(|buffer| buffer.swapped_for = None);
        // A bench brings its own inputs.
        for buffer in &mut buffers[..inputs] {
            buffer.count = 0;
            buffer.padding = None;
            buffer.slots.clear();
        }
        let sources = (0..inputs).map(|buffer| Port { buffer, ..self.sources()[0].clone() }).collect();
        Self { routes: route::Routes { buffers, steps: vec![step], sources, ..Default::default() }, ..self.clone() }
    }

    /// What tells two plans of one graph apart, shapes aside.
    pub(crate) fn structure(&self) -> Vec<(Lane, Option<NodeId>)> {
        self.steps().iter().map(|step| (step.lane, step.last)).collect()
    }

    /// What a timing cache calls step number `index`.
    pub(crate) fn describe_step(&self, index: usize) -> String {
        let step = &self.steps()[index];
        format!("{} on the {}, to {}", step.title(), step.lane, self.buffers()[step.output].layout)
    }

    /// What is allowed but probably not meant.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The work of the first frame, in order.
    pub fn steps(&self) -> &[Step] {
        &self.routes.steps
    }

    /// The work of each later frame, which leaves out the steps that [prime](Step::primes) state.
    pub fn steady_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps().iter().filter(|step| !step.primes)
    }

    /// All that writes what `origin` does: itself, or the steps of each slot of its batch.
    #[doc(hidden)]
    pub fn writers(&self, origin: Place) -> impl Iterator<Item = Place> + use<> {
        let last = if let Place::Step(index) = origin { index } else { 0 };
        let earlier = self.steps().get(last).filter(|_| origin == Place::Step(last)).and_then(|step| step.slot);
        (last - earlier.unwrap_or(0)..last).map(Place::Step).chain([origin])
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

    /// For each [branch](Step::branch), the sinks that it serves. A sink's own branch has that sink's number.
    pub fn branches(&self) -> &[Vec<usize>] {
        &self.routes.branches
    }

    /// The memory of all pools, tables and networks, which is taken at the start and does not grow. It leaves out the
    /// rows that each CPU thread works on, and what libraries take for themselves. A network's working memory is in it
    /// if the plan is for a board or has a budget.
    pub fn peak_bytes(&self) -> usize {
        self.charges().map(|(_, bytes)| bytes).sum()
    }

    /// Refuses a plan whose pools and tables this process cannot have. [`Session::start`](crate::Session::start) does
    /// that too, so call it only before work that should not be done in vain.
    #[doc(hidden)]
    pub fn check_host_memory(&self) -> Result<(), MemoryError> {
        let on_host = self.charges().filter(|(buffer, _)| buffer.memory != MemoryKind::Device);
        check_physical(on_host.map(|(_, bytes)| bytes).sum())
    }
}

/// Checks what a single node cannot show, and returns each node's readers, without repeats.
fn check(graph: &Graph, options: &PlanOptions) -> Result<Vec<Vec<NodeId>>, PlanError> {
    if !(1..=MAX_FRAMES_IN_FLIGHT).contains(&options.frames_in_flight) {
        return Err(PlanError::FramesInFlight(options.frames_in_flight));
    }
    for (node, GraphNode { name, queue, .. }) in graph.ids().zip(&graph.nodes) {
        if let Some(depth) = queue.depth.filter(|depth| !(1..=MAX_FRAMES_IN_FLIGHT).contains(depth)) {
            return Err(PlanError::QueueDepth { node, name: name.clone(), depth });
        }
    }
    graph.sinks().next().ok_or(PlanError::NoSink)?;
    let mut readers = vec![Vec::new(); graph.nodes.len()];
    for id in graph.ids() {
        let GraphNode { inputs, rate, .. } = graph.node(id);
        inputs.iter().chain(&rate.gates).for_each(|input| readers[input.0].push(id));
    }
    readers.iter_mut().for_each(Vec::dedup);
    let kept: Vec<NodeId> =
        graph.ids().filter_map(|id| graph.kept(id)).filter(|&id| graph.stage_of(id) != id).collect();
    let is_end = |id: NodeId| {
        matches!(graph.node(id).role, Role::Sink | Role::Stage { work: Computation::Beside, .. })
            || matches!(graph.node(id).work(), Some(Computation::Routine(routine)) if routine.is_reporting)
            || kept.contains(&id)
            || graph.beside(id).any(|beside| !readers[beside.0].is_empty())
    };
    match graph.ids().find(|&id| readers[id.0].is_empty() && !is_end(id)) {
        Some(node) => {
            Err(PlanError::Unused { node, role: graph.node(node).role.name(), name: graph.node(node).name.clone() })
        }
        None => Ok(readers),
    }
}
