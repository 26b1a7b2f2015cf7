//! The steps that carry pictures from one frame to the next.

use super::Router;
use crate::graph::NodeId;
use crate::plan::group::Fused;
use crate::plan::{Cut, Step};

impl Router<'_> {
    /// Gives `node` a buffer if it has none yet. It is then a recall, or what one needs in the first frame.
    pub(super) fn prime(&mut self, node: NodeId, readers: &[Vec<NodeId>]) {
        if self.homes.contains_key(&node) {
            return;
        }
        let Some(group) = self.first_groups.remove(&node) else { return };
        group.inputs.iter().for_each(|&input| self.prime(input, readers));
        self.group(group, readers);
        self.prepare();
    }

    /// If `group` would only copy a picture to keep it, keeps that picture itself. True if it does.
    pub(super) fn keep_in_place(&mut self, group: &Fused, readers: &[Vec<NodeId>]) -> bool {
        let Fused { last, engine, program, inputs, .. } = group;
        let is_unread = group.group.cut == Cut::Kept && readers[last.0].is_empty();
        let copied = is_unread.then(|| program.copied_input(self.graph.node(*last).spec.format)).flatten();
        let Some(input) = copied.map(|input| inputs[input]) else { return false };
        let buffer = self.reachable(input, *engine);
        // A source's surface goes back to its owner.
        let is_ours = self.routes.sources.iter().all(|source| source.buffer != buffer);
        let can_keep = is_ours && self.graph.have_one_rate(input, *last);
        self.homes.extend(can_keep.then_some((*last, buffer)));
        can_keep
    }

    /// Tells each recall where its kept picture lies. That may be written later in the frame, so this comes last.
    pub(super) fn close_loops(&mut self) {
        for index in 0..self.routes.steps.len() {
            let Step { output, lane, ref group, .. } = self.routes.steps[index];
            if let Some(kept) = group.as_ref().and(self.graph.kept(self.routes.buffers[output].node)) {
                self.routes.steps[index].recalls = Some(self.reachable(kept, lane.engine()));
            }
        }
    }
}
