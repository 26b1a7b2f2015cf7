//! The steps that fill a batch, each its own slot.

use super::Router;
use crate::graph::{Graph, NodeId};
use crate::plan::group::Fused;
use crate::plan::parts::Slot;
use crate::plan::{Cut, Lane, Step};
use crate::primitive::Computation;
use crate::routine::DEVICE_ROW_ALIGNMENT;

/// Whether the kernel of `part` can write its slot of `batch`, so that nothing is copied.
pub(super) fn writes_slot(graph: &Graph, part: &Fused, batch: &Fused) -> bool {
    let Some(Computation::Join(origins)) = graph.node(batch.last).work() else { return false };
    let mut slots = batch.inputs.iter().zip(origins).filter(|(input, _)| **input == part.last);
    let has_one_slot = slots.next().is_some_and(|(_, origin)| origin.is_multiple_of(DEVICE_ROW_ALIGNMENT));
    let layout = &graph.node(part.last).layout;
    has_one_slot
        && slots.next().is_none()
        && part.group.cut == Cut::ReadWhole
        && part.engine == batch.engine
        && part.program.means().next().is_none()
        && *layout == layout.packed_alike()
        && part.program.copied_input(layout.format()).is_none()
        && batch.stand_ins.iter().all(|(input, _)| *input != part.last)
}

impl Router<'_> {
    /// `kernels` are the groups that [write their slots](writes_slot).
    pub(super) fn batch(&mut self, batch: Fused, origins: &[usize], mut kernels: Vec<Fused>, readers: &[Vec<NodeId>]) {
        let engine = batch.engine;
        // All uploads come first, so that the slots are written by one submission, which fails or passes as a whole.
        let mut parts = Vec::new();
        for &node in &batch.inputs {
            let kernel = kernels.extract_if(.., |kernel| kernel.last == node).next();
            let inputs: Vec<usize> = match &kernel {
                Some(kernel) => kernel.inputs.iter().map(|&input| self.addressable(input, engine)).collect(),
                None => vec![self.reachable(node, engine)],
            };
            parts.push((node, kernel, inputs));
        }
        let output = self.home(batch.last, engine, readers);
        for (index, ((node, kernel, inputs), &origin)) in parts.into_iter().zip(origins).enumerate() {
            let layout = self.graph.node(node).layout.packed_alike();
            let mut padding = None;
            if let Some(mut kernel) = kernel {
                kernel.group.cut = Cut::Slot;
                padding = self.kernel(kernel, inputs, Vec::new(), output, layout.clone());
            } else {
                let step = self.step(Lane::Compute(engine), inputs, output);
                step.bytes_written = layout.sample_bytes();
                step.stand_ins = vec![batch.stand_in(node)];
            }
            if let Some(Step { slot, .. }) = self.routes.steps.last_mut() {
                *slot = Some(index);
            }
            self.routes.buffers[output].slots.push(Slot { origin, layout, padding });
        }
    }
}
