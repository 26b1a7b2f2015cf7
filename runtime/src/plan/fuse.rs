//! Joins stages into groups, each of which is one pass over memory.

use std::collections::BTreeSet;

use super::Cut;
use super::group::Fused;
use super::place::Placement;
use crate::graph::{Graph, NodeId};
use crate::primitive::{Computation, Program};

/// The frames that groups are for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Frames {
    /// State has yet to be kept, so each recall waits for what stands in for it.
    First,
    /// Recalls read nothing of their own frame, so feedback holds no stage back.
    Later,
}

pub(super) struct Fuser<'a> {
    graph: &'a Graph,
    placement: &'a Placement,
    frames: Frames,
    /// Of each node, in those frames. Means that its own group gives are not among them.
    readers: Vec<Vec<NodeId>>,
    kept: Vec<NodeId>,
    /// What the recalls give in the first frame.
    firsts: Vec<NodeId>,
    /// All that needs any means of its own frame.
    after_means: BTreeSet<NodeId>,
}

/// Whether all of the node's channels are of its own size.
fn is_one_layer(graph: &Graph, node: NodeId) -> bool {
    graph.node(node).spec.format.components().all(|component| component.shared_by == [1, 1])
}

fn moves_pixels(program: &Program) -> bool {
    program.nodes.iter().any(|node| node.primitive.moves_pixels())
}

impl<'a> Fuser<'a> {
    pub(super) fn new(graph: &'a Graph, readers: &[Vec<NodeId>], placement: &'a Placement, frames: Frames) -> Self {
        let reads = |&reader: &NodeId| frames == Frames::First || !graph.is_recall(reader);
        let readers = readers.iter().map(|all| all.iter().copied().filter(reads).collect()).collect();
        let kept = graph.ids().filter_map(|id| graph.kept(id)).collect();
        let firsts = graph.ids().filter(|&id| graph.is_recall(id)).map(|id| graph.node(id).inputs[0]).collect();
        let fuser = Self { graph, placement, frames, readers, kept, firsts, after_means: BTreeSet::new() };
        let means = graph.ids().filter(|&id| graph.program(id).is_some_and(Program::only_measures));
        Self { after_means: fuser.dependents(means.collect()), ..fuser }
    }

    /// Why `id` is stored, whatever reads it.
    fn own_cut(&self, id: NodeId) -> Option<Cut> {
        match self.graph.node(id).work() {
            Some(Computation::Routine(_)) => Some(Cut::Routine),
            Some(Computation::Recall { .. }) => Some(Cut::Recalled),
            Some(Computation::Join(_)) => Some(Cut::Slot),
            _ if self.kept.contains(&id) => Some(Cut::Kept),
            Some(Computation::Program(program)) if program.only_measures() => Some(Cut::ReadWhole),
            _ => self.readers[id.0].is_empty().then_some(Cut::First),
        }
    }

    /// All that must wait for one of `pending` within a frame.
    fn dependents(&self, mut pending: Vec<NodeId>) -> BTreeSet<NodeId> {
        let mut found = BTreeSet::new();
        while let Some(node) = pending.pop() {
            pending.extend(self.readers[node.0].iter().filter(|&&reader| found.insert(reader)));
        }
        found
    }

    /// Why the means that `producer` gives keep `reader` from absorbing it, if they do.
    fn means_cut(&self, producer: &Fused, reader: NodeId, program: &Program) -> Option<Cut> {
        producer.beside.first()?;
        let graph = self.graph;
        let waiting = self.dependents(producer.beside.clone());
        // Absorbed, the means come later. Only programs may wait for that, as only they can be computed twice.
        let can_wait = |&id: &NodeId| id > reader || graph.program(id).is_some();
        // Two groups must not wait for each other's.
        let is_free = !self.after_means.contains(&reader) && waiting.iter().all(can_wait);
        let is_alike = graph.have_one_rate(producer.last, reader)
            && graph.node(producer.last).spec.size == graph.node(reader).spec.size
            && is_one_layer(graph, reader)
            && !moves_pixels(program)
            && !program.only_measures();
        if is_free { (!is_alike).then_some(Cut::MeansApart) } else { Some(Cut::MeansNeeded) }
    }

    /// Whether tiles would compute the filters of `producer` for the state or the means, and again for `reader`.
    fn repeats_filter(&self, producer: &Fused, reader: &Program) -> bool {
        let is_shared = !producer.beside.is_empty() || self.firsts.contains(&producer.last);
        let has_tiles = !self.placement.target(producer.engine).limits().computes_whole_rows;
        is_shared && has_tiles && producer.program.has_filter() && reader.has_filter()
    }

    /// Why `reader` cannot absorb `producer`, as far as that shows without trying.
    fn cut(&self, producer: &Fused, reader: &Fused) -> Option<Cut> {
        let Self { graph, placement, .. } = self;
        let id = reader.last;
        let is_fetched = |program: &Program| {
            let mut inputs = graph.node(id).inputs.iter().enumerate();
            inputs.any(|(index, &input)| input == producer.last && program.fetches(index))
        };
        Some(match (self.readers[producer.last.0].len(), graph.program(id)) {
            (readers @ 2.., _) => Cut::FanOut { readers },
            (_, None) => Cut::ReadWhole,
            (_, Some(program)) if is_fetched(program) => Cut::ReadWhole,
            _ if reader.joins(producer) => Cut::OtherRate,
            _ if producer.engine != reader.engine => Cut::OtherEngine(reader.engine),
            _ if placement.boundaries.contains(&id) => Cut::Live,
            _ if placement.apart.contains(&id) => Cut::Unfit(reader.engine),
            _ if placement.choices.cuts.contains(&producer.last.0) => Cut::Measured,
            (_, Some(program)) if self.repeats_filter(producer, program) => Cut::Recomputed { times: 2 },
            (_, Some(program)) => self.means_cut(producer, id, program)?,
        })
    }

    /// `fused` with the means `pass`, if that measures just its picture, and its kernel can add that up as it goes.
    fn with_means(&self, fused: &Fused, pass: NodeId) -> Option<Fused> {
        let Self { graph, placement, .. } = self;
        let means = graph.program(pass).filter(|program| program.only_measures())?;
        let limits = placement.target(fused.engine).limits();
        let picture = graph.node(fused.last);
        let computes = graph.program(fused.last).is_some_and(|program| !program.only_measures())
            && fused.program.copied_input(picture.spec.format).is_none();
        let is_own = graph.node(pass).inputs == [fused.last]
            && graph.have_one_rate(pass, fused.last)
            && placement.engine(graph, pass) == fused.engine
            && !placement.choices.cuts.contains(&pass.0);
        // A tile has only its own pixels, where rows serve any reader.
        let is_at_hand = limits.computes_whole_rows || !moves_pixels(means) && is_one_layer(graph, fused.last);
        let is_stored_anyway = self.readers[fused.last.0].len() > 1 || self.kept.contains(&fused.last);
        let joined =
            (computes && is_own && is_at_hand && is_stored_anyway).then(|| fused.with_means(graph, pass, means))?;
        joined.excess(limits).is_none().then_some(joined)
    }

    /// Takes the stages in order, and lets each absorb the groups that only it reads. Returns the groups in order.
    pub(super) fn groups(mut self, fuses: bool) -> Vec<Fused> {
        let Self { graph, placement, .. } = self;
        let mut ending_at: Vec<Option<Fused>> = graph.ids().map(|_| None).collect();
        let mut beside = Vec::new();
        for id in graph.ids().filter(|&id| graph.node(id).work().is_some_and(|it| !matches!(it, Computation::Beside))) {
            if beside.contains(&id) || self.frames == Frames::Later && graph.is_recall(id) {
                continue;
            }
            let engine = placement.engine(graph, id);
            let mut fused = Fused::new(graph, id, engine, &[]);
            let mut absorbed = Vec::new();
            for input in graph.node(id).inputs.iter().filter(|&&input| self.own_cut(input).is_none()) {
                let Some(mut producer) = ending_at[input.0].take() else { continue };
                producer.group.cut = match if fuses { self.cut(&producer, &fused) } else { Some(Cut::FusionOff) } {
                    Some(cut) => cut,
                    None => {
                        let producers: Vec<&Fused> = absorbed.iter().chain([&producer]).collect();
                        let joined = Fused::new(graph, id, engine, &producers);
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
            let may_measure = fuses && self.frames == Frames::Later;
            for reader in self.readers[id.0].clone().into_iter().filter(|_| may_measure) {
                if let Some(joined) = self.with_means(&fused, reader) {
                    fused = joined;
                    beside.push(reader);
                    self.readers[id.0].retain(|&other| other != reader);
                }
            }
            fused.group.cut = self.own_cut(id).unwrap_or(Cut::Sink);
            ending_at[id.0] = Some(fused);
        }
        ending_at.into_iter().flatten().collect()
    }
}
