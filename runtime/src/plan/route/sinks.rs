//! The buffers that sinks take their frames from.

use super::Router;
use super::reach::copier_of;
use crate::EngineKind;
use crate::graph::{GraphNode, NodeId, Role};
use crate::plan::{Lane, Step};
use crate::surface::{Layout, Tiling};

impl Router<'_> {
    fn sinks_of(&self, node: NodeId) -> impl Iterator<Item = &GraphNode> {
        self.graph.sinks().map(|sink| self.graph.node(sink)).filter(move |sink| sink.inputs[0] == node)
    }

    /// Whether the padding of `node`'s frames must be written each time. Of frames that are given away, a session mends
    /// only plain rows in the host's memory.
    pub(super) fn rewrites_padding(&self, node: NodeId, engine: EngineKind, layout: &Layout) -> bool {
        let is_tiled = layout.planes()[0].tiling() != Tiling::PitchLinear;
        (is_tiled || self.placement.needs(engine).device.is_some()) && self.sinks_of(node).any(|it| it.is_given_away)
    }

    /// Whether `buffer` lies as `sink` promises, and nothing else depends on what is in it.
    fn is_only_for(&self, buffer: usize, sink: &GraphNode) -> bool {
        let reads = |step: &Step| step.inputs.contains(&buffer) || step.recalls == Some(buffer);
        let own = &self.routes.buffers[buffer];
        own.layout == sink.layout
            && own.slots.is_empty()
            && self.sinks_of(sink.inputs[0]).count() == 1
            && !self.routes.steps.iter().any(reads)
            && !self.verdicts.values().any(|&verdict| verdict == buffer)
    }

    pub(super) fn sink(&mut self, id: NodeId) {
        let sink = self.graph.node(id);
        let input = sink.inputs[0];
        let promised = (sink.stays_on_engine && sink.is_given_away).then_some(self.placement.default);
        let mut buffer = match promised {
            None if sink.stays_on_engine => self.homes[&input],
            _ => self.reachable(input, promised.unwrap_or(EngineKind::HOST)),
        };
        if matches!(self.graph.node(input).role, Role::Source) || sink.is_given_away && !self.is_only_for(buffer, sink)
        {
            // The copy packs the rows, and lets a source's surface go back to it.
            let engine = promised.unwrap_or(copier_of(self.routes.buffers[buffer].memory));
            let packed = self.buffer(id, sink.layout.clone(), self.placement.needs(engine).memory());
            self.step(Lane::Compute(engine), vec![buffer], packed);
            buffer = packed;
        }
        let port = self.port(id, buffer);
        self.routes.sinks.push(port);
    }
}
