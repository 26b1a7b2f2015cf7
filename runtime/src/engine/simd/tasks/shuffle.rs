//! A plane whose samples are just an input's in another order, with some dropped, repeated or constant.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::load::Load;
use super::{Row, Shape, Task, Transfer};
use crate::Size;
use crate::engine::simd::isa::with_simd;
use crate::primitive::formula::Term;
use crate::primitive::{Channel, Node, Primitive, Program};
use crate::surface::Layout;
use crate::surface::rows::RowsMut;

const VECTOR: usize = 16;

struct Shuffle {
    shape: Shape,
    plane: usize,
    /// The bytes of a pixel in the input and in the output.
    cells: [usize; 2],
    /// For each byte of as many pixels as fit a vector: the input's byte, whether that is taken, and else a constant.
    picks: [u8; VECTOR],
    masks: [u8; VECTOR],
    constants: [u8; VECTOR],
}

fn constant(program: &Program, channel: Channel) -> Option<u32> {
    let Primitive::Formula(expression) = &program.nodes[channel.node].primitive else { return None };
    let step = expression.steps[expression.results[channel.lane]];
    if let (Term::Constant(bits), Some(_)) = (step.term, step.range) { Some(bits) } else { None }
}

/// If `plane` is such a one: a task that loads the input's rows whole, and one that reads it and stores the plane.
pub(in crate::engine::simd) fn shuffle(program: &Program, output: &Layout, plane: usize) -> Option<[Box<dyn Task>; 2]> {
    let parts =
        || output.format().components().zip(program.outputs.iter().copied()).filter(|(part, _)| part.plane == plane);
    let source = parts().find(|&(_, channel)| constant(program, channel).is_none())?.1.node;
    let (node, lanes) = (&program.nodes[source], parts().count());
    let Primitive::Load { input, plane: from } = node.primitive else { return None };
    if lanes * node.lanes == 1 || parts().any(|(part, _)| part.lanes != lanes) {
        return None;
    }
    let (bytes, stored) = (node.element.bytes(), output.planes()[plane]);
    let mut task = Shuffle {
        shape: Shape { rows: stored.rows, lanes: 0, bytes: 0, spare: stored.row_bytes },
        plane,
        cells: [node.lanes * bytes, lanes * bytes],
        picks: [0; VECTOR],
        masks: [0; VECTOR],
        constants: [0; VECTOR],
    };
    for (part, channel) in parts() {
        for (pixel, byte) in (0..task.pixels()).flat_map(|pixel| (0..bytes).map(move |byte| (pixel, byte))) {
            let at = pixel * task.cells[1] + part.lane * bytes + byte;
            if channel.node == source {
                (task.picks[at], task.masks[at]) = ((pixel * task.cells[0] + channel.lane * bytes + byte) as u8, 255);
            } else {
                task.constants[at] = constant(program, channel)?.to_le_bytes()[byte];
            }
        }
    }
    let (format, size) = (program.inputs[input].0, Size::new(node.size.width * node.lanes as u32, node.size.height));
    let load = Load::new(format, &Node { size, lanes: 1, ..node.clone() }, input, from);
    // The last pair of an odd row of packed 4:2:2 is longer than its luma.
    (format.padded_mosaic().is_none() && format.components().all(|part| part.plane != from || part.lanes == node.lanes))
        .then(|| [Box::new(load) as _, Box::new(task) as _])
}

impl Shuffle {
    fn pixels(&self) -> usize {
        VECTOR / self.cells[0].max(self.cells[1])
    }

    /// Each vector's last bytes may be of no use, and are overwritten by the next.
    #[inline(always)]
    fn compute<S: Simd>(&self, simd: S, source: &[u8], row: &mut [u8]) {
        let [picks, masks, constants] =
            [&self.picks, &self.masks, &self.constants].map(|bytes| u8x16::load_array_ref(simd, bytes));
        let (width, [from, to]) = (row.len() / self.cells[1], self.cells.map(|cell| cell * self.pixels()));
        let source = &source[..width * self.cells[0]];
        let whole = |bytes: usize, step: usize| (bytes + step).saturating_sub(VECTOR) / step;
        let vectors = whole(source.len(), from).min(whole(row.len(), to));
        for index in 0..vectors {
            // SAFETY: that many vectors lie inside both.
            unsafe {
                let bytes = u8x16::from_slice(simd, source.get_unchecked(index * from..index * from + VECTOR));
                let result = bytes.swizzle_dyn_within_blocks(picks) & masks | constants;
                result.store_slice(row.get_unchecked_mut(index * to..index * to + VECTOR));
            }
        }
        let pixels = source[vectors * from..].chunks_exact(self.cells[0]);
        for (result, pixel) in row[vectors * to..].chunks_exact_mut(self.cells[1]).zip(pixels) {
            for (at, byte) in result.iter_mut().enumerate() {
                *byte = pixel[usize::from(self.picks[at])] & self.masks[at] | self.constants[at];
            }
        }
    }
}

impl Task for Shuffle {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn transfer(&self) -> Option<Transfer> {
        Some(Transfer { input: None, plane: self.plane, bytes: self.shape.spare })
    }

    fn reads_in_place(&self, _input: usize) -> bool {
        true
    }

    fn run(&self, Row { isa, y, inputs, earlier, spare, operands, .. }: &mut Row) {
        let source = inputs[0].line(*y, earlier, operands);
        // SAFETY: the schedule gives each row of the output to one band.
        let mut rows = unsafe { RowsMut::band(operands.output.start, operands.output.planes[self.plane], *y..*y + 1) };
        rows.write(*y, spare, |row| with_simd!(*isa, simd => self.compute(simd, source, row)));
    }
}
