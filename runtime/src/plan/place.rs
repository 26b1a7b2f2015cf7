//! Which engine runs each stage, and what the planner has had to change about that.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{GpuMemory, PlanError, PlanOptions};
use crate::EngineKind;
use crate::graph::{Graph, NodeId, Role};
use crate::hal::{Needs, Target};
use crate::primitive::Computation;
use crate::routine::{GpuUse, Routine};
use crate::timings::Choices;

pub(super) struct Placement {
    pub(super) default: EngineKind,
    /// Why, if the choice was the planner's.
    pub(super) reason: Option<String>,
    pub(super) gpu_memory: GpuMemory,
    pub(super) is_elsewhere: bool,
    has_budget: bool,
    /// Of each network that has a GPU to choose.
    gpu_uses: HashMap<NodeId, GpuUse>,
    /// The host, and each other engine that a stage may run on.
    targets: HashMap<EngineKind, (Arc<dyn Target>, Needs)>,
    /// Stages whose group did not fit their engine, and which are each to be tried alone.
    pub(super) apart: HashSet<NodeId>,
    /// Stages that did not fit it alone either, with the reason. They run on the CPU.
    pub(super) evicted: HashMap<NodeId, String>,
    /// Passes that start a kernel, for a live stage's sake.
    pub(super) boundaries: HashSet<NodeId>,
    pub(super) choices: Choices,
}

/// `wanted`, or for a routine that lacks it, the engine that it has. The CPU comes first, as it is always there.
fn nearest_engine(graph: &Graph, pass: NodeId, wanted: EngineKind) -> EngineKind {
    let can_run = |&engine: &EngineKind| match graph.node(pass).work() {
        Some(Computation::Routine(routine)) => routine.runs_on(engine),
        Some(Computation::Program(program)) if !program.only_measures() => true,
        Some(Computation::Join(_) | Computation::Program(_)) => {
            [EngineKind::HOST, EngineKind::DEVICE].contains(&engine)
        }
        _ => true,
    };
    [wanted, EngineKind::HOST].into_iter().find(can_run).unwrap_or(EngineKind::DEVICE)
}

fn routine_of(graph: &Graph, pass: NodeId) -> Option<&Routine> {
    if let Some(Computation::Routine(routine)) = graph.node(pass).work() { Some(routine) } else { None }
}

/// Whether `pass` is a gate, or has only CPU code and gives or reads a result. Results end up on the host, so that is no detour.
fn belongs_on_cpu(graph: &Graph, pass: NodeId) -> bool {
    let is_batch = matches!(graph.node(pass).work(), Some(Computation::Join(_)));
    if is_batch || graph.gate_of(pass).is_some() || routine_of(graph, pass).is_some_and(|own| own.follows_input) {
        return true;
    }
    let has_content = |&id: &NodeId| graph.node(id).spec.content().is_some();
    let is_about_results = has_content(&pass) || graph.node(pass).inputs.iter().any(has_content);
    is_about_results && nearest_engine(graph, pass, EngineKind::DEVICE) == EngineKind::HOST
}

impl Placement {
    /// Refuses an engine that was asked for and is missing.
    pub(super) fn new(graph: &Graph, options: &PlanOptions) -> Result<Self, PlanError> {
        let board = options.targets();
        let (default, reason) = match options.engine {
            Some(engine) => (engine, None),
            None => {
                let (engine, reason) = board.automatic().map_err(|cause| PlanError::Engine { node: None, cause })?;
                (engine, Some(reason))
            }
        };
        let of_pass = |id: NodeId| {
            let wanted = graph.node(id).engine.unwrap_or(default);
            [wanted, nearest_engine(graph, id, wanted)].map(|engine| (engine, Some(graph.stage_of(id))))
        };
        let mut targets = HashMap::new();
        // With each engine, the first stage that asks for it, unless the whole run does.
        for (engine, node) in
            [(EngineKind::HOST, None), (default, None)].into_iter().chain(graph.ids().flat_map(of_pass))
        {
            if let Entry::Vacant(entry) = targets.entry(engine) {
                let blame = |cause| PlanError::Engine { node, cause };
                let target = board.get(engine).map_err(blame)?;
                let needs = target.needs().map_err(blame)?;
                entry.insert((target, needs));
            }
        }
        let mut gpu_uses = HashMap::new();
        for (id, network) in graph.ids().filter_map(|id| Some((id, routine_of(graph, id)?.network.as_ref()?))) {
            let is_wanted = graph.node(id).engine.unwrap_or(default) == EngineKind::DEVICE;
            // Asking whether its library can use a GPU is slow, so that is left until one is at hand.
            if is_wanted || network.gpu_use(true) == GpuUse::Always {
                let target = board.get(EngineKind::DEVICE).ok();
                let Some((needs, target)) = target.and_then(|target| Some((target.needs().ok()?, target))) else {
                    continue;
                };
                targets.insert(EngineKind::DEVICE, (target, needs));
                gpu_uses.insert(id, network.gpu_use(options.is_for_board));
            }
        }
        let gpu_memory = targets.values().find_map(|(_, needs)| needs.device).unwrap_or(GpuMemory::Separate);
        Ok(Self {
            default,
            reason,
            gpu_memory,
            is_elsewhere: options.is_for_board,
            has_budget: options.memory_budget.is_some(),
            gpu_uses,
            targets,
            apart: HashSet::new(),
            evicted: HashMap::new(),
            boundaries: HashSet::new(),
            choices: Choices::default(),
        })
    }

    pub(super) fn target(&self, engine: EngineKind) -> &dyn Target {
        &*self.targets[&engine].0
    }

    pub(super) fn needs(&self, engine: EngineKind) -> Needs {
        self.targets[&engine].1
    }

    /// Follows what tuning found.
    pub(super) fn adopt(&mut self, graph: &Graph, choices: &Choices) {
        self.choices = choices.clone();
        self.gpu_memory = choices.gpu_memory.unwrap_or(self.gpu_memory);
        // Only a choice that was left to the planner, with a GPU at hand, was tuned.
        let may_place = self.reason.is_some() && self.default == EngineKind::DEVICE;
        self.choices.engines.retain(|_, engine| may_place && self.targets.contains_key(engine));
        let is_free =
            |&id: &NodeId| matches!(graph.node(id).role, Role::Stage { .. }) && graph.node(id).engine.is_none();
        if !self.choices.engines.is_empty()
            && graph.ids().filter(is_free).all(|id| self.engine(graph, id) == EngineKind::HOST)
        {
            (self.default, self.reason) = (EngineKind::HOST, Some("it was measured to be faster than the GPU".into()));
        }
    }

    fn wanted(&self, graph: &Graph, stage: NodeId) -> EngineKind {
        graph.node(stage).engine.or(self.choices.engines.get(&stage.0).copied()).unwrap_or(self.default)
    }

    pub(super) fn engine(&self, graph: &Graph, stage: NodeId) -> EngineKind {
        let wanted = if self.evicted.contains_key(&stage) { EngineKind::HOST } else { self.wanted(graph, stage) };
        match self.gpu_uses.get(&stage) {
            Some(GpuUse::Always) => EngineKind::DEVICE,
            Some(GpuUse::Able) if wanted == EngineKind::DEVICE => wanted,
            _ if self.stays_with_input(graph, stage) => nearest_engine(graph, stage, EngineKind::HOST),
            _ => nearest_engine(graph, stage, wanted),
        }
    }

    /// Whether `pass` follows an input that another engine than the GPU makes.
    fn stays_with_input(&self, graph: &Graph, pass: NodeId) -> bool {
        let node = graph.node(pass);
        let is_free = || node.engine.is_none() || graph.stage_of(node.inputs[0]) == graph.stage_of(pass);
        routine_of(graph, pass).is_some_and(|routine| routine.follows_input)
            && is_free()
            && self.engine(graph, node.inputs[0]) != EngineKind::DEVICE
    }

    /// What a routine keeps on `engine` beside its surfaces.
    pub(super) fn memory_of(&self, routine: &Routine, engine: EngineKind) -> usize {
        let Some(network) = &routine.network else { return routine.bytes(engine) };
        // Counting takes a run on this CPU, which a board should not spend at every start.
        let workload = (self.is_elsewhere || self.has_budget).then(|| network.workload());
        network.weight_bytes() + workload.and_then(Result::ok).map_or(0, |workload| workload.working_bytes)
    }

    /// Takes note that these stages do not fit their engine together.
    pub(super) fn retreat(&mut self, stages: Vec<NodeId>, reason: impl ToString) {
        match stages[..] {
            [stage] => drop(self.evicted.insert(stage, reason.to_string())),
            _ => self.apart.extend(stages),
        }
    }

    /// Each stage's own warnings, and the planner's about it.
    pub(super) fn warnings(&self, graph: &Graph) -> Vec<String> {
        let of_node = |id: NodeId| {
            let own =
                if let Role::Stage { warnings, .. } = &graph.node(id).role { warnings.clone() } else { Vec::new() };
            let wanted = self.wanted(graph, id);
            let engine = self.engine(graph, id);
            let evicted = self
                .evicted
                .get(&id)
                .map(|reason| format!("it runs on the CPU, as the {} cannot: {reason}", wanted.title()));
            let lacking = (wanted != engine && !belongs_on_cpu(graph, id))
                .then(|| format!("it runs on the {engine}, as it has no code for the {wanted}"));
            let idle = match self.gpu_uses.get(&id) {
                Some(GpuUse::Lacking(reason)) => Some(format!("it runs on the CPU, as {reason}")),
                _ => None,
            };
            own.into_iter()
                .chain(evicted.or(idle).or(lacking))
                .map(move |warning| format!("stage {:?}: {warning}", graph.node(id).name))
        };
        graph.ids().flat_map(of_node).collect()
    }
}
