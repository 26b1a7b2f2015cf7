//! What a pipeline computes, apart from how.

mod excerpt;
mod gate;
mod queue;
mod rate;
mod route;
mod stage;

use std::collections::HashMap;
use std::sync::Arc;

pub(crate) use gate::is_open;
pub use queue::{Policy, Queue, Stamping};
pub(crate) use rate::Rate;
pub use rate::StageOptions;
pub use route::Route;

use crate::error::{Explain, Explanation, display_explanation};
use crate::primitive::{Absent, Computation, Program, StageError};
use crate::surface::Layout;
use crate::{EngineKind, FrameSpec};

/// The most stages in a graph. Its sources and sinks together have the same limit.
pub const MAX_STAGES: usize = 1024;

/// A source, stage or sink of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub(crate) usize);

/// Something that cannot join a graph. The graph is left as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct GraphError {
    /// "source", "stage" or "sink".
    pub role: &'static str,
    /// The name that it was to have.
    pub name: String,
    /// What is wrong, and the cure.
    pub cause: StageError,
}

impl Explain for GraphError {
    fn explain(&self) -> Explanation {
        self.cause.explain().about(format_args!("{} {:?}", self.role, self.name))
    }
}

display_explanation!(GraphError);

#[derive(Clone)]
pub(crate) enum Role {
    Source,
    /// One pass of a stage. The last has the stage's name and warnings, and is the only one that others read.
    Stage {
        operation: &'static str,
        work: Computation,
        is_last: bool,
        warnings: Vec<String>,
        /// No other lowering of any stage has this number, so code for it can be kept.
        revision: u64,
    },
    Sink,
}

impl Role {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Stage { .. } => "stage",
            Self::Sink => "sink",
        }
    }
}

#[derive(Clone)]
pub(crate) struct GraphNode {
    pub(crate) name: String,
    pub(crate) role: Role,
    /// Always earlier nodes, so a graph has no cycles.
    pub(crate) inputs: Vec<NodeId>,
    pub(crate) spec: Arc<FrameSpec>,
    /// How its frames are stored, if they are.
    pub(crate) layout: Layout,
    pub(crate) engine: Option<EngineKind>,
    pub(crate) stays_on_engine: bool,
    pub(crate) is_given_away: bool,
    pub(crate) queue: Queue,
    pub(crate) stamping: Stamping,
    pub(crate) has_own_memory: bool,
    pub(crate) route: Option<Route>,
    pub(crate) rate: Rate,
    /// For each input that may have no frame when it runs, what it takes instead.
    pub(crate) stand_ins: Vec<Option<Absent>>,
    /// For a stage's last pass: what the stage reads, and how it was added.
    declared: Option<(Vec<NodeId>, StageOptions)>,
}

impl GraphNode {
    fn new(name: String, role: Role, inputs: Vec<NodeId>, spec: Arc<FrameSpec>, layout: Layout) -> Self {
        Self {
            name,
            role,
            stand_ins: vec![None; inputs.len()],
            inputs,
            spec,
            layout,
            engine: None,
            stays_on_engine: false,
            is_given_away: false,
            queue: Queue::default(),
            stamping: Stamping::default(),
            has_own_memory: false,
            route: None,
            rate: Rate::default(),
            declared: None,
        }
    }

    pub(crate) fn work(&self) -> Option<&Computation> {
        if let Role::Stage { work, .. } = &self.role { Some(work) } else { None }
    }

    /// Whether it is a pass before its stage's last.
    fn is_inner(&self) -> bool {
        matches!(self.role, Role::Stage { is_last: false, .. })
    }
}

/// Sources, stages and sinks. Each is checked as it is added, so a mistake shows where it is made.
#[derive(Clone, Default)]
pub struct Graph {
    pub(crate) nodes: Vec<GraphNode>,
    names: HashMap<String, NodeId>,
    /// For each node that gates a stage, the pass that judges it.
    gates: HashMap<NodeId, NodeId>,
    stages: usize,
    /// Sources and sinks.
    ports: usize,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a place to push frames of `spec`, which usually come in `layout`.
    pub fn source(&mut self, name: &str, spec: FrameSpec, layout: Layout) -> Result<NodeId, GraphError> {
        self.add("source", name, &[], |_| {
            spec.check(&layout)?;
            Ok(vec![GraphNode::new(name.into(), Role::Source, Vec::new(), Arc::new(spec), layout)])
        })
    }

    /// Adds a place to pull the frames of `input`: packed, unless that is a stage that says otherwise.
    pub fn sink(&mut self, name: &str, input: NodeId) -> Result<NodeId, GraphError> {
        self.add("sink", name, &[input], |inputs| {
            let GraphNode { role, spec, layout, rate, .. } = inputs[0];
            let layout =
                if matches!(role, Role::Source) { Layout::packed(spec.format, spec.size)? } else { layout.clone() };
            let sink = GraphNode::new(name.into(), Role::Sink, vec![input], spec.clone(), layout);
            Ok(vec![GraphNode { rate: rate.clone(), ..sink }])
        })
    }

    fn add(
        &mut self,
        role: &'static str,
        name: &str,
        inputs: &[NodeId],
        make: impl FnOnce(&[&GraphNode]) -> Result<Vec<GraphNode>, StageError>,
    ) -> Result<NodeId, GraphError> {
        let blame = |cause| GraphError { role, name: name.into(), cause };
        let is_stage = role == "stage";
        if MAX_STAGES == if is_stage { self.stages } else { self.ports } {
            let message = format!("a graph holds at most {MAX_STAGES} stages, and as many sources and sinks");
            return Err(blame(StageError::new(message, "split the pipeline")));
        }
        let is_state = |id: NodeId| self.node(id).is_inner() && self.state(NodeId(id.0 + 1)) == Some(id);
        let readable = |&input: &NodeId| {
            self.nodes.get(input.0).filter(|node| !matches!(node.role, Role::Sink) && !is_state(input))
        };
        let read: Option<Vec<&GraphNode>> = inputs.iter().map(readable).collect();
        let unreadable = || {
            StageError::new(
                "it reads a sink, a routine's state, or a node of another graph",
                "read a source or a stage",
            )
        };
        let nodes = read.ok_or_else(|| unreadable().at("input")).and_then(|read| make(&read)).map_err(blame)?;
        if let Some(node) = nodes.iter().find(|node| self.names.contains_key(&node.name)) {
            let message = format!("the name {:?} is already taken", node.name);
            return Err(blame(StageError::new(message, "give it another `name`").at("name")));
        }
        for node in nodes {
            self.names.insert(node.name.clone(), NodeId(self.nodes.len()));
            self.nodes.push(node);
        }
        *if is_stage { &mut self.stages } else { &mut self.ports } += 1;
        Ok(NodeId(self.nodes.len() - 1))
    }

    #[track_caller]
    fn node_mut(&mut self, id: NodeId) -> &mut GraphNode {
        self.nodes.get_mut(id.0).expect("that node is of another graph")
    }

    /// Runs `stage` on `engine`, whatever the plan's engine is. A pass that has no code for it still runs elsewhere.
    ///
    /// Like the other setters, it panics if the node is not this graph's.
    pub fn place(&mut self, stage: NodeId, engine: EngineKind) {
        self.node_mut(stage).engine = Some(engine);
        for pass in self.passes(stage).chain(self.gates.get(&stage).map(|gate| gate.0)) {
            self.nodes[pass].engine = Some(engine);
        }
    }

    /// Keeps the frames of a source or a sink in the memory of the engine that reads or writes them, and not the
    /// host's. On a discrete GPU that saves the copy, and gives surfaces with a device address.
    pub fn keep_on_engine(&mut self, node: NodeId) {
        self.node_mut(node).stays_on_engine = true;
    }

    /// Lets whoever pulls from `sink` write into its frames, by their addresses, with no harm to any other frame.
    #[doc(hidden)]
    pub fn give_away(&mut self, sink: NodeId) {
        self.node_mut(sink).is_given_away = true;
    }

    /// Says that the frames of `source` come in host memory of its own, as a camera's do, and not in surfaces that the
    /// session lends. Where its readers cannot reach that, the plan has a step that copies them.
    pub fn expect_own_memory(&mut self, source: NodeId) {
        self.node_mut(source).has_own_memory = true;
    }

    /// Says how the frames of a source or a sink cross, for the plan and the profile to show.
    #[doc(hidden)]
    pub fn set_route(&mut self, end: NodeId, route: Route) {
        self.node_mut(end).route = Some(route);
    }

    /// Sets the queue of a source or a sink. Steps that serve only a sink which drops frames never hold back another.
    pub fn set_queue(&mut self, node: NodeId, queue: Queue) {
        self.node_mut(node).queue = queue;
    }

    /// Says what the stamps of `source` are good for.
    pub fn set_stamping(&mut self, source: NodeId, stamping: Stamping) {
        self.node_mut(source).stamping = stamping;
    }

    /// Whether `node` is one of a stage's passes before its last.
    #[doc(hidden)]
    pub fn is_inner(&self, node: NodeId) -> bool {
        self.node(node).is_inner()
    }

    /// The further outputs of `stage`, which other stages and sinks can read, with their names.
    pub fn outputs(&self, stage: NodeId) -> impl Iterator<Item = (&str, NodeId)> {
        let readable = move |pass| self.beside(pass).filter(move |&output| Some(output) != self.state(pass));
        let outputs = self.passes(stage).map(NodeId).flat_map(readable);
        outputs.map(|output| (self.node(output).name.as_str(), output))
    }

    /// The most frames from one of `node`'s to its next, if no gate is shut.
    #[doc(hidden)]
    pub fn period(&self, node: NodeId) -> u64 {
        self.node(node).rate.period
    }

    /// Whether a gate decides which frames `node` has.
    #[doc(hidden)]
    pub fn is_gated(&self, node: NodeId) -> bool {
        !self.node(node).rate.gates.is_empty()
    }

    /// Whether two nodes have the same frames.
    #[doc(hidden)]
    pub fn have_one_rate(&self, one: NodeId, other: NodeId) -> bool {
        self.node(one).rate == self.node(other).rate
    }

    /// The node of that name.
    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.names.get(name).copied()
    }

    /// What holds for every frame of `node`, if it is this graph's.
    pub fn spec(&self, node: NodeId) -> Option<&FrameSpec> {
        self.nodes.get(node.0).map(|node| &*node.spec)
    }

    /// The sources, in the order in which they were added.
    pub fn sources(&self) -> impl Iterator<Item = NodeId> {
        self.ids().filter(|&id| matches!(self.node(id).role, Role::Source))
    }

    /// The sinks, in the order in which they were added.
    pub fn sinks(&self) -> impl Iterator<Item = NodeId> {
        self.ids().filter(|&id| matches!(self.node(id).role, Role::Sink))
    }

    /// The sources that `node`'s frames are computed from. The first is the one whose stamps they carry.
    pub fn sources_of(&self, node: NodeId) -> Vec<NodeId> {
        let (mut pending, mut sources, mut is_seen) = (vec![node], Vec::new(), vec![false; self.nodes.len()]);
        while let Some(id) = pending.pop() {
            if is_seen.get_mut(id.0).is_some_and(|is_seen| !std::mem::replace(is_seen, true)) {
                pending.extend(self.node(id).rate.gates.iter().chain(self.node(id).inputs.iter().rev()));
                sources.extend(self.node(id).inputs.is_empty().then_some(id));
            }
        }
        sources
    }

    /// Whether what `stage` gives depends on earlier frames too.
    #[doc(hidden)]
    pub fn keeps_state(&self, stage: NodeId) -> bool {
        self.passes(stage).map(NodeId).any(|pass| self.is_recall(pass) || self.state(pass).is_some())
    }

    /// The stage that `pass` is part of.
    pub(crate) fn stage_of(&self, pass: NodeId) -> NodeId {
        NodeId(pass.0 + self.nodes[pass.0..].iter().take_while(|node| node.is_inner()).count())
    }

    /// The places of a stage's passes.
    fn passes(&self, stage: NodeId) -> std::ops::Range<usize> {
        let earlier = self.nodes[..stage.0].iter().rev().take_while(|node| node.is_inner()).count();
        stage.0 - earlier..stage.0 + 1
    }

    /// The node that `pass` judges, if it is a gate's.
    pub(crate) fn gate_of(&self, pass: NodeId) -> Option<NodeId> {
        let judged = *self.node(pass).inputs.first()?;
        (self.gates.get(&judged) == Some(&pass)).then_some(judged)
    }

    /// The further outputs that `pass` writes.
    pub(crate) fn beside(&self, pass: NodeId) -> impl Iterator<Item = NodeId> + use<> {
        let count = if let Some(Computation::Routine(routine)) = self.node(pass).work() { routine.beside } else { 0 };
        (pass.0 - count..pass.0).map(NodeId)
    }

    /// The further output that `pass` keeps its state in, if it has any.
    pub(crate) fn state(&self, pass: NodeId) -> Option<NodeId> {
        let Computation::Routine(routine) = self.node(pass).work()? else { return None };
        (routine.state_bytes > 0).then(|| NodeId(pass.0 - 1))
    }

    /// The primitives of `pass`, if it is made of those.
    pub(crate) fn program(&self, pass: NodeId) -> Option<&Program> {
        if let Computation::Program(program) = self.node(pass).work()? { Some(program) } else { None }
    }

    /// The pass whose picture `id` gives a frame later, if it recalls one.
    pub(crate) fn kept(&self, id: NodeId) -> Option<NodeId> {
        let Computation::Recall { kept } = self.node(id).work()? else { return None };
        Some(NodeId(id.0.wrapping_add_signed((*kept)?)))
    }

    pub(crate) fn is_recall(&self, id: NodeId) -> bool {
        self.kept(id).is_some()
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    pub(crate) fn node(&self, id: NodeId) -> &GraphNode {
        &self.nodes[id.0]
    }
}
