//! Joins stages into groups, each of which is one pass over memory.

use std::fmt;

use super::place::Placement;
use crate::EngineKind;
use crate::graph::{Graph, NodeId, Role};
use crate::hal::FusionLimits;
use crate::primitive::{Absent, Channel, Computation, MAX_INPUTS, Primitive, Program};

/// Why a group's result is stored, and not computed where it is read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Cut {
    Sink,
    FusionOff,
    FanOut { readers: usize },
    OtherEngine(EngineKind),
    Recomputed { times: usize },
    Halo { pixels: usize },
    TooLarge,
    Unfit(EngineKind),
    Measured,
    Routine,
    ReadWhole,
    Kept,
    Recalled,
    OtherRate,
    Live,
    Slot,
}

impl fmt::Display for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sink => write!(f, "a sink takes it"),
            Self::FusionOff => write!(f, "fusion is off"),
            Self::FanOut { readers } => write!(f, "it has {readers} readers, and each would compute it again"),
            Self::OtherEngine(engine) => write!(f, "the next stage runs on the {engine}"),
            Self::Recomputed { times } => {
                write!(f, "the next stage would compute its inputs up to {times} times a pixel")
            }
            Self::Halo { pixels } => {
                write!(f, "with the next stage, each tile would recompute a margin of {pixels} pixels")
            }
            Self::Unfit(engine) => {
                write!(f, "fused, the stages would not fit the {}'s memory or channels", engine.title())
            }
            Self::Measured => write!(f, "that was measured to be faster than fusing it"),
            Self::Routine => write!(f, "it is a routine, which fuses with nothing"),
            Self::ReadWhole => write!(f, "the next pass reads it as a whole"),
            Self::Kept => write!(f, "it is kept for the next frame"),
            Self::Recalled => write!(f, "it is a copy of what the frame before kept"),
            Self::OtherRate => write!(f, "the next stage joins it to frames of another rate"),
            Self::Live => write!(f, "fused, a change of a live key would compute a large warp's map again"),
            Self::Slot => write!(f, "it is written straight into its slot of a batch"),
            Self::TooLarge => write!(f, "with the next stage, the kernel would have too many steps or inputs"),
        }
    }
}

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

pub(super) struct Fused {
    pub(super) group: Group,
    pub(super) engine: EngineKind,
    /// The stage whose result is stored.
    pub(super) last: NodeId,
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
    fn new(graph: &Graph, id: NodeId, engine: EngineKind, producers: &[&Self]) -> Self {
        let node = graph.node(id);
        let stages = producers.iter().flat_map(|producer| producer.group.stages.clone()).collect();
        let owners = producers.iter().flat_map(|producer| producer.group.owners.clone()).collect();
        let group = Group { stages, owners, cut: Cut::Sink };
        let own = node.inputs.iter().zip(&node.stand_ins).filter_map(|(&input, rule)| Some((input, (*rule)?)));
        let stand_ins = producers.iter().flat_map(|producer| producer.stand_ins.clone()).chain(own).collect();
        let revisions = producers.iter().flat_map(|producer| producer.revisions.clone()).collect();
        let mut fused =
            Self { group, engine, last: id, inputs: Vec::new(), stand_ins, revisions, program: Program::default() };
        let Role::Stage { operation, work, revision, .. } = &node.role else { return fused };
        fused.revisions.push(*revision);
        fused.group.stages.push((node.name.clone(), operation));
        fused.group.owners.push(graph.node(graph.stage_of(id)).name.clone());
        let Computation::Program(program) = work else { return Self { inputs: node.inputs.clone(), ..fused } };
        let (mut loaded, mut computed) = (Vec::new(), Vec::new());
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

    /// Whether it may run when `producer` does not, or would take something else for an input that they share.
    fn joins(&self, producer: &Self) -> bool {
        let differs = |&(node, rule): &(NodeId, Absent)| {
            node == producer.last || producer.stand_ins.iter().any(|&(other, its)| other == node && its != rule)
        };
        self.stand_ins.iter().any(differs)
    }

    /// The limit of its engine that it breaks, if any.
    fn excess(&self, limits: FusionLimits) -> Option<Cut> {
        let nodes = &self.program.nodes;
        // For each node: its readers' total radius, and how often a sampling reader evaluates it, if one does.
        let mut demands: Vec<(usize, Option<usize>)> = vec![(0, None); nodes.len()];
        for (index, node) in nodes.iter().enumerate().rev() {
            let ((halo, samples), taps) = (demands[index], node.primitive.taps());
            let (halo, samples) = match &node.primitive {
                Primitive::Resample(_) | Primitive::Gather(_) | Primitive::Pad { .. } => (halo, samples.or(Some(1))),
                other => {
                    (halo + other.neighbourhood().map_or(0, |around| around.radius[0].max(around.radius[1])), samples)
                }
            };
            for input in node.read_and_fetched().0 {
                let known = &mut demands[input.node];
                *known = (known.0.max(halo), known.1.max(samples.map(|samples| samples.saturating_mul(taps))));
            }
        }
        let pixels = demands.iter().map(|&(halo, _)| halo).max().unwrap_or(0);
        let times = demands.iter().filter_map(|&(_, samples)| samples).max().unwrap_or(1);
        if nodes.len() > limits.nodes || self.inputs.len() > MAX_INPUTS {
            Some(Cut::TooLarge)
        } else if pixels > limits.halo {
            Some(Cut::Halo { pixels })
        } else {
            (times > limits.samples).then_some(Cut::Recomputed { times })
        }
    }
}

/// Whether `reader` needs all of `input` in memory.
fn reads_whole(graph: &Graph, reader: NodeId, input: NodeId) -> bool {
    let node = graph.node(reader);
    let Some(Computation::Program(program)) = node.work() else { return true };
    node.inputs.iter().enumerate().any(|(index, &read)| read == input && program.fetches(index))
}

/// Takes the stages in order, and lets each absorb the groups that only it reads. Returns the groups in order.
pub(super) fn fuse(graph: &Graph, readers: &[Vec<NodeId>], placement: &Placement, is_on: bool) -> Vec<Fused> {
    let mut ending_at: Vec<Option<Fused>> = graph.ids().map(|_| None).collect();
    let kept: Vec<NodeId> = graph.ids().filter_map(|id| graph.kept(id)).collect();
    let own_cut = |id: NodeId| match graph.node(id).work() {
        Some(Computation::Routine(_)) => Some(Cut::Routine),
        Some(Computation::Recall { .. }) => Some(Cut::Recalled),
        Some(Computation::Join(_)) => Some(Cut::Slot),
        _ => kept.contains(&id).then_some(Cut::Kept),
    };
    for id in graph.ids().filter(|&id| graph.node(id).work().is_some_and(|work| !matches!(work, Computation::Beside))) {
        let engine = placement.engine(graph, id);
        let (mut fused, mut absorbed) = (Fused::new(graph, id, engine, &[]), Vec::new());
        for input in graph.node(id).inputs.iter().filter(|&&input| own_cut(input).is_none()) {
            let Some(mut producer) = ending_at[input.0].take() else { continue };
            producer.group.cut = match readers[input.0].len() {
                _ if !is_on => Cut::FusionOff,
                readers @ 2.. => Cut::FanOut { readers },
                _ if reads_whole(graph, id, *input) => Cut::ReadWhole,
                _ if fused.joins(&producer) => Cut::OtherRate,
                _ if producer.engine != engine => Cut::OtherEngine(engine),
                _ if placement.boundaries.contains(&id) => Cut::Live,
                _ if placement.apart.contains(&id) => Cut::Unfit(engine),
                _ if placement.choices.cuts.contains(&input.0) => Cut::Measured,
                _ => {
                    let joined = Fused::new(graph, id, engine, &absorbed.iter().chain([&producer]).collect::<Vec<_>>());
                    let Some(cut) = joined.excess(placement.target(engine).limits()) else {
                        fused = joined;
                        absorbed.push(producer);
                        continue;
                    };
                    cut
                }
            };
            ending_at[input.0] = Some(producer);
        }
        fused.group.cut = own_cut(id).unwrap_or(Cut::Sink);
        ending_at[id.0] = Some(fused);
    }
    ending_at.into_iter().flatten().collect()
}
