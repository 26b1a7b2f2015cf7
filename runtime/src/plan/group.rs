//! Passes that are fused, as one program.

use super::Cut;
use crate::EngineKind;
use crate::graph::{Graph, NodeId, Role};
use crate::hal::FusionLimits;
use crate::primitive::{Absent, Channel, Computation, MAX_INPUTS, MAX_MEANS, Program};

/// Stages that run as one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// Each stage's name and operation, in order.
    pub stages: Vec<(String, &'static str)>,
    /// For each of those, the name of the stage that it is a pass of, which for most is its own.
    pub owners: Vec<String>,
    /// Why the group ends there.
    pub cut: Cut,
}

#[derive(Clone)]
pub(super) struct Fused {
    pub(super) group: Group,
    pub(super) engine: EngineKind,
    /// The stage whose result is stored.
    pub(super) last: NodeId,
    /// The passes of means that it gives beside that.
    pub(super) beside: Vec<NodeId>,
    /// The stored nodes that the program's inputs are.
    pub(super) inputs: Vec<NodeId>,
    /// Those of them that may have no frame, with what is taken instead.
    pub(super) stand_ins: Vec<(NodeId, Absent)>,
    /// Of its stages.
    pub(super) revisions: Vec<u64>,
    /// Empty if `last` is a routine or a recall, which is always a group of its own.
    pub(super) program: Program,
}

impl Fused {
    /// What it takes where `input` has no frame, if that can be.
    pub(super) fn stand_in(&self, input: NodeId) -> Option<Absent> {
        self.stand_ins.iter().find(|(node, _)| *node == input).map(|&(_, rule)| rule)
    }

    /// The channels of a stored node, which becomes an input if it is not one yet.
    fn load(&mut self, graph: &Graph, node: NodeId, loaded: &mut Vec<Vec<Channel>>) -> Vec<Channel> {
        let known = self.inputs.iter().position(|&input| input == node);
        let index = known.unwrap_or_else(|| {
            let spec = &graph.node(node).spec;
            loaded.push(self.program.add_input(spec.format, spec.size));
            self.inputs.push(node);
            self.inputs.len() - 1
        });
        loaded[index].clone()
    }

    /// Stage `id`, with those of its inputs that `producers` end in computed in place.
    pub(super) fn new(graph: &Graph, id: NodeId, engine: EngineKind, producers: &[&Self]) -> Self {
        let node = graph.node(id);
        let stages = producers.iter().flat_map(|producer| producer.group.stages.clone()).collect();
        let owners = producers.iter().flat_map(|producer| producer.group.owners.clone()).collect();
        let group = Group { stages, owners, cut: Cut::Sink };
        let own = node.inputs.iter().zip(&node.stand_ins).filter_map(|(&input, rule)| Some((input, (*rule)?)));
        let stand_ins = producers.iter().flat_map(|producer| producer.stand_ins.clone()).chain(own).collect();
        let revisions = producers.iter().flat_map(|producer| producer.revisions.clone()).collect();
        let beside = producers.iter().flat_map(|producer| producer.beside.clone()).collect();
        let mut fused = Self {
            group,
            engine,
            last: id,
            beside,
            inputs: Vec::new(),
            stand_ins,
            revisions,
            program: Program::default(),
        };
        let Role::Stage { operation, work, revision, .. } = &node.role else { return fused };
        fused.revisions.push(*revision);
        fused.group.stages.push((node.name.clone(), operation));
        fused.group.owners.push(graph.node(graph.stage_of(id)).name.clone());
        let Computation::Program(program) = work else { return Self { inputs: node.inputs.clone(), ..fused } };
        let mut loaded = Vec::new();
        let mut computed = Vec::new();
        for producer in producers {
            let arguments: Vec<_> =
                producer.inputs.iter().map(|&input| fused.load(graph, input, &mut loaded)).collect();
            computed.push(fused.program.inline(&producer.program, &arguments));
        }
        let argument = |&input: &NodeId| match producers.iter().position(|producer| producer.last == input) {
            Some(index) => computed[index].clone(),
            None => fused.load(graph, input, &mut loaded),
        };
        let arguments: Vec<_> = node.inputs.iter().map(argument).collect();
        fused.program.outputs = fused.program.inline(program, &arguments);
        fused.program.prune();
        fused
    }

    /// The same, with `pass`, which gives the means of its picture.
    pub(super) fn with_means(&self, graph: &Graph, pass: NodeId, means: &Program) -> Self {
        let mut fused = self.clone();
        let own = Self::new(graph, pass, self.engine, &[]);
        let before_last = self.group.stages.len() - 1;
        fused.group.stages.splice(before_last..before_last, own.group.stages);
        fused.group.owners.splice(before_last..before_last, own.group.owners);
        fused.revisions.extend(own.revisions);
        fused.beside.push(pass);
        let column = fused.program.inline(means, std::slice::from_ref(&self.program.outputs));
        fused.program.beside.extend(column);
        fused
    }

    /// Whether it may run when `producer` does not, or would take something else for an input that they share.
    pub(super) fn joins(&self, producer: &Self) -> bool {
        let differs = |&(node, rule): &(NodeId, Absent)| {
            node == producer.last || producer.stand_ins.iter().any(|&(other, its)| other == node && its != rule)
        };
        self.stand_ins.iter().any(differs)
    }

    /// The limit of its engine that it breaks, if any.
    pub(super) fn excess(&self, limits: FusionLimits) -> Option<Cut> {
        let nodes = &self.program.nodes;
        // For each node: its readers' total radius each way, and how often a sampling reader evaluates it, if one does.
        let mut demands: Vec<([usize; 2], Option<usize>)> = vec![([0; 2], None); nodes.len()];
        for (index, node) in nodes.iter().enumerate().rev() {
            let (halo, samples) = demands[index];
            let radius = node.primitive.neighbourhood().map_or([0; 2], |around| around.radius);
            let samples = samples.or(node.primitive.moves_pixels().then_some(1));
            for input in node.read_and_fetched().0 {
                let known = &mut demands[input.node];
                known.0 = [0, 1].map(|axis| known.0[axis].max(halo[axis] + radius[axis]));
                known.1 = known.1.max(samples.map(|samples| samples.saturating_mul(node.primitive.taps())));
            }
        }
        let pixels = demands.iter().flat_map(|&(halo, _)| halo).max().unwrap_or(0);
        let times = demands.iter().filter_map(|&(_, samples)| samples).max().unwrap_or(1);
        if nodes.len() > limits.nodes || self.inputs.len() > MAX_INPUTS || self.program.means().count() > MAX_MEANS {
            Some(Cut::TooLarge)
        } else if pixels > limits.halo {
            Some(Cut::Halo { pixels })
        } else {
            (times > limits.samples).then_some(Cut::Recomputed { times })
        }
    }
}
