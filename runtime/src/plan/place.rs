//! Which engine runs each stage, and what the planner has had to change about that.

use std::collections::{HashMap, HashSet};

use super::{GpuMemory, PlanError, PlanOptions};
use crate::engine::cuda;
use crate::graph::{Graph, NodeId, Role};
use crate::primitive::Computation;
use crate::timings::Choices;
use crate::{EngineError, EngineKind};

pub(super) struct Placement {
    pub(super) default: EngineKind,
    /// Why, if the choice was the planner's.
    pub(super) reason: Option<String>,
    pub(super) gpu_memory: GpuMemory,
    /// Stages whose group did not fit the PVA, and which are each to be tried alone.
    pub(super) apart: HashSet<NodeId>,
    /// Stages that did not fit it alone either, with the reason. They run on the CPU.
    pub(super) evicted: HashMap<NodeId, String>,
    pub(super) choices: Choices,
}

/// `wanted`, or for a routine that lacks it, the engine that it has. The CPU comes first, as it is always there.
fn nearest_engine(graph: &Graph, pass: NodeId, wanted: EngineKind) -> EngineKind {
    let Some(Computation::Routine(routine)) = graph.node(pass).work() else { return wanted };
    [wanted, EngineKind::Cpu].into_iter().find(|&engine| routine.runs_on(engine)).unwrap_or(EngineKind::Gpu)
}

/// Whether `pass` has only CPU code, and gives or reads a result. Results end up on the host, so that is no detour.
fn belongs_on_cpu(graph: &Graph, pass: NodeId) -> bool {
    let has_content = |&id: &NodeId| graph.node(id).spec.content().is_some();
    let is_about_results = has_content(&pass) || graph.node(pass).inputs.iter().any(has_content);
    is_about_results && nearest_engine(graph, pass, EngineKind::Gpu) == EngineKind::Cpu
}

impl Placement {
    /// Refuses an engine that was asked for and is missing. `auto` never picks the PVA, which is only a model.
    pub(super) fn new(graph: &Graph, options: &PlanOptions) -> Result<Self, PlanError> {
        let gpu = || match options.gpu_memory {
            Some(memory) => Ok(memory),
            None => {
                cuda::probe().map(|is_integrated| if is_integrated { GpuMemory::Shared } else { GpuMemory::Separate })
            }
        };
        let (default, reason) = match options.engine.ok_or_else(gpu) {
            Ok(engine) => (engine, None),
            Err(Ok(_)) => (EngineKind::Gpu, Some("a CUDA GPU is there".into())),
            Err(Err(EngineError::Unavailable { reason, .. })) => (EngineKind::Cpu, Some(reason)),
            Err(Err(other)) => (EngineKind::Cpu, Some(other.to_string())),
        };
        // `Some(None)` if the whole run asks for the engine, else the first stage that does.
        let asker = |engine| {
            if default == engine {
                Some(None)
            } else {
                let asks = |&id: &NodeId| {
                    let wanted = graph.node(id).engine.unwrap_or(default);
                    graph.node(id).engine == Some(engine) || nearest_engine(graph, id, wanted) == engine
                };
                graph.ids().find(asks).map(|id| Some(graph.stage_of(id)))
            }
        };
        if let (Some(node), None) = (asker(EngineKind::Pva), options.pva) {
            let (reason, cure) =
                ("the board has no PVA".into(), "use the cpu or gpu engine, or plan for a board that has one");
            return Err(PlanError::Engine {
                node,
                cause: EngineError::Unavailable { engine: EngineKind::Pva, reason, cure },
            });
        }
        let gpu_memory = asker(EngineKind::Gpu).map(|node| gpu().map_err(|cause| PlanError::Engine { node, cause }));
        let (gpu_memory, (apart, evicted)) =
            (gpu_memory.transpose()?.unwrap_or(GpuMemory::Separate), Default::default());
        Ok(Self { default, reason, gpu_memory, apart, evicted, choices: Choices::default() })
    }

    /// Follows what tuning found.
    pub(super) fn adopt(&mut self, graph: &Graph, choices: &Choices) {
        self.choices = choices.clone();
        // Only a choice that was left to the planner, with a GPU at hand, was tuned.
        let may_place = self.reason.is_some() && self.default == EngineKind::Gpu;
        self.choices.engines.retain(|_, engine| may_place && *engine != EngineKind::Pva);
        let is_free =
            |&id: &NodeId| matches!(graph.node(id).role, Role::Stage { .. }) && graph.node(id).engine.is_none();
        if !self.choices.engines.is_empty()
            && graph.ids().filter(is_free).all(|id| self.engine(graph, id) == EngineKind::Cpu)
        {
            (self.default, self.reason) = (EngineKind::Cpu, Some("it was measured to be faster than the GPU".into()));
        }
    }

    fn wanted(&self, graph: &Graph, stage: NodeId) -> EngineKind {
        graph.node(stage).engine.or(self.choices.engines.get(&stage.0).copied()).unwrap_or(self.default)
    }

    pub(super) fn engine(&self, graph: &Graph, stage: NodeId) -> EngineKind {
        let is_evicted = self.evicted.contains_key(&stage);
        nearest_engine(graph, stage, if is_evicted { EngineKind::Cpu } else { self.wanted(graph, stage) })
    }

    /// Takes note that these stages do not fit the PVA together.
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
            let evicted =
                self.evicted.get(&id).map(|reason| format!("it runs on the CPU, as the PVA cannot: {reason}"));
            let (wanted, engine) = (self.wanted(graph, id), self.engine(graph, id));
            let lacking = (wanted != engine && !belongs_on_cpu(graph, id))
                .then(|| format!("it runs on the {engine}, as it has no code for the {wanted}"));
            own.into_iter()
                .chain(evicted.or(lacking))
                .map(move |warning| format!("stage {:?}: {warning}", graph.node(id).name))
        };
        graph.ids().flat_map(of_node).collect()
    }
}
