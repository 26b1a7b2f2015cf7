//! Rows that tasks read or write where they lie in a surface, which saves copying them through a ring.

use std::ptr::NonNull;

use super::code::Stage;
use super::lookahead::Transfer;
use super::operands::Operands;
use super::ring::Ring;
use crate::primitive::{Primitive, Program};
use crate::surface::Element;

/// A plane whose rows are just what a ring's lines would be: one lane, and whole chunks.
#[derive(Clone, Copy)]
pub(super) struct InPlace {
    transfer: Transfer,
    element: Element,
    /// Rows that are taken as one.
    count: usize,
}

impl InPlace {
    pub(super) fn joining(self, count: usize) -> Self {
        Self { count, ..self }
    }

    /// The rows from `y` on, unless this frame's surface is tiled, misaligned, or has gaps between them.
    #[inline]
    pub(super) fn row(&self, operands: &Operands, y: usize) -> Option<NonNull<[u8]>> {
        let operand = self.transfer.input.map_or(operands.output, |input| operands.inputs[input]);
        let plane = Some(&operand.planes[self.transfer.plane]).filter(|plane| !plane.is_tiled())?;
        let start = NonNull::new(operand.start.as_ptr().wrapping_add(plane.address(0, y)))?;
        let is_aligned = start.addr().get() & (self.element.bytes() - 1) == 0;
        let is_whole = self.count == 1 || plane.pitch == self.transfer.bytes;
        (is_aligned && is_whole).then(|| NonNull::slice_from_raw_parts(start, self.count * self.transfer.bytes))
    }
}

/// A ring whose only line is all of its memory.
pub(super) fn ring(bytes: usize) -> Ring {
    let mut ring = Ring::default();
    (ring.rows, ring.lanes, ring.line) = (1, 1, bytes);
    ring
}

/// The only task that computes, if all that it reads and writes is in place and a pixel's place does not matter.
/// It can then take a whole band as one line.
pub(super) fn only_task(program: &Program, stages: &[Stage]) -> Option<usize> {
    let mut computing = program.nodes.iter().filter(|node| !matches!(node.primitive, Primitive::Load { .. }));
    let is_alone = computing.next()?.primitive.is_placeless() && computing.next().is_none();
    let is_in_place = stages.iter().all(|stage| stage.in_place.is_some()) && stages.len() == program.nodes.len() + 1;
    stages.iter().position(|stage| stage.copies.is_none()).filter(|_| is_alone && is_in_place)
}

/// Marks each load and store that only copies, if the tasks on its other side can do without it.
pub(super) fn mark(stages: &mut [Stage]) {
    let readers = |stages: &[Stage], task: usize| -> Vec<(usize, usize)> {
        let uses = stages.iter().enumerate().flat_map(|(reader, stage)| {
            stage.channels.iter().enumerate().map(move |(input, channel)| (channel.node, (reader, input)))
        });
        uses.filter_map(|(source, reader)| (source == task).then_some(reader)).collect()
    };
    for index in 0..stages.len() {
        let (Some(element), Some(transfer)) = (stages[index].copies, stages[index].task.transfer()) else { continue };
        let (source, is_able) = match stages[index].channels.first() {
            None => {
                (index, readers(stages, index).iter().all(|&(reader, input)| stages[reader].task.reads_in_place(input)))
            }
            Some(channel) => {
                (channel.node, stages[channel.node].task.writes_in_place() && readers(stages, channel.node).len() == 1)
            }
        };
        let shape = stages[source].task.shape();
        if is_able && (shape.lanes, shape.bytes) == (1, transfer.bytes) {
            [source, index]
                .into_iter()
                .for_each(|task| stages[task].in_place = Some(InPlace { transfer, element, count: 1 }));
        }
    }
}
