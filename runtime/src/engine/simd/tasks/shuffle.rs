//! A plane whose samples are just an input's in another order, with some dropped, repeated or constant.

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32};

use super::load::Load;
use super::store::fill_row;
use super::{Row, Shape, Task, Transfer};
use crate::Size;
use crate::engine::simd::arch::Arch;
use crate::engine::simd::streaming;
use crate::isa::with_simd;
use crate::primitive::formula::Term;
use crate::primitive::{Channel, Node, Primitive, Program};
use crate::surface::Layout;
use crate::surface::rows::prefetch;

const VECTOR: usize = 16;
/// Bytes of the output that hold whole pixels of any format, and whole vectors.
const BLOCK: usize = 96;
/// A pixel's samples lie at most this many times further apart in the input than in the output.
const MOST_LOADS: usize = 4;

struct Shuffle {
    shape: Shape,
    plane: usize,
    /// The bytes of a pixel in the input and in the output.
    cells: [usize; 2],
    /// For each byte of an output pixel, the input pixel's byte that it is, unless it is a constant.
    sources: Vec<Option<usize>>,
    constants: [u8; BLOCK],
    /// Each vector of a block is picked from this many of the input's, which follow each other from its start.
    loads: usize,
    starts: [usize; BLOCK / VECTOR],
    picks: [[u8; BLOCK]; MOST_LOADS],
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
    let (mut sources, mut constants) = (vec![None; lanes * bytes], vec![0; lanes * bytes]);
    for ((part, channel), byte) in parts().flat_map(|part| (0..bytes).map(move |byte| (part, byte))) {
        match channel.node == source {
            true => sources[part.lane * bytes + byte] = Some(channel.lane * bytes + byte),
            false => constants[part.lane * bytes + byte] = constant(program, channel)?.to_le_bytes()[byte],
        }
    }
    let shape = Shape { rows: stored.rows, lanes: 0, bytes: 0, spare: stored.row_bytes };
    let task = Shuffle::new(shape, plane, node.lanes * bytes, sources, &constants);
    let (format, size) = (program.inputs[input].0, Size::new(node.size.width * node.lanes as u32, node.size.height));
    let load = Load::new(format, &Node { size, lanes: 1, ..node.clone() }, input, from);
    // Loading changes some mosaics' samples, and packed 4:2:2 has pixels of two sizes.
    (format.padded_mosaic().is_none()
        && format.packing().is_none()
        && format.components().all(|part| part.plane != from || part.lanes == node.lanes))
    .then(|| [Box::new(load) as _, Box::new(task) as _])
}

impl Shuffle {
    fn new(shape: Shape, plane: usize, from: usize, sources: Vec<Option<usize>>, constants: &[u8]) -> Self {
        let to = sources.len();
        let source = |at: usize| sources[at % to].map(|byte| at / to * from + byte);
        let starts =
            std::array::from_fn(|vector| (vector * VECTOR..).take(VECTOR).filter_map(source).min().unwrap_or(0));
        let (mut picks, mut loads) = ([[u8::MAX; BLOCK]; MOST_LOADS], 1);
        for (at, place) in (0..BLOCK).filter_map(|at| Some((at, source(at)? - starts[at / VECTOR]))) {
            picks[place / VECTOR][at] = (place % VECTOR) as u8;
            loads = loads.max(place / VECTOR + 1);
        }
        let constants = std::array::from_fn(|at| constants[at % to]);
        Self { shape, plane, cells: [from, to], sources, constants, loads, starts, picks }
    }

    /// Returns the blocks that it has done, which are those whose loads lie inside `source`.
    #[inline(always)]
    fn blocks<S: Arch, const LOADS: usize>(&self, simd: S, source: &[u8], row: &mut [u8], streams: bool) -> usize {
        let Self { starts, picks, constants, cells, .. } = *self;
        let (step, reach) = (BLOCK / cells[1] * cells[0], starts.into_iter().fold(0, usize::max) + LOADS * VECTOR);
        let (count, mut blocks) = (row.len() / BLOCK, streaming::Blocks::new(simd, row.as_chunks_mut().0, streams));
        for bytes in source.windows(reach).step_by(step).take(count) {
            (0..LOADS + 1).for_each(|line| prefetch(bytes.as_ptr().wrapping_add(streaming::AHEAD + 64 * line)));
            let mut block = [u8x32::splat(simd, 0); 3];
            for (at, result) in [0, 32, 64].into_iter().zip(&mut block) {
                *result = u8x32::from_slice(simd, &constants[at..at + 32]);
                for (load, picks) in picks[..LOADS].iter().enumerate() {
                    let [low, high] = [at / VECTOR, at / VECTOR + 1].map(|vector| starts[vector] + load * VECTOR);
                    // SAFETY: the window reaches as far as the last load.
                    let (low, high) =
                        unsafe { (bytes.get_unchecked(low..low + VECTOR), bytes.get_unchecked(high..high + VECTOR)) };
                    let both = u8x16::from_slice(simd, low).combine(u8x16::from_slice(simd, high));
                    *result = simd.pick_more(*result, both, u8x32::from_slice(simd, &picks[at..at + 32]));
                }
            }
            blocks.push(block);
        }
        blocks.finish()
    }

    #[inline(always)]
    fn compute<S: Arch>(&self, simd: S, mut source: &[u8], mut row: &mut [u8], streams: bool) {
        let [from, to] = self.cells;
        let done = simd.shuffle_cells(from, &self.sources, self.constants[3], source, row);
        source = &source[done * from..];
        row = &mut row[done * to..];
        if row.is_empty() {
            return;
        }
        let mut padded = [0; 3 * MOST_LOADS * BLOCK];
        // The last blocks' loads would pass the row's end, so they are taken from a copy.
        for is_last in [false, true] {
            let bytes = if is_last { &padded[..] } else { source };
            let pixels = BLOCK / to
                * match self.loads {
                    1 => self.blocks::<S, 1>(simd, bytes, row, streams),
                    2 => self.blocks::<S, 2>(simd, bytes, row, streams),
                    3 => self.blocks::<S, 3>(simd, bytes, row, streams),
                    _ => self.blocks::<S, 4>(simd, bytes, row, streams),
                };
            (source, row) = (&source[pixels * from..], &mut row[pixels * to..]);
            if !is_last {
                let rest = &source[..row.len() / to * from];
                padded[..rest.len()].copy_from_slice(rest);
            }
        }
        for (result, pixel) in row.chunks_exact_mut(to).zip(source.chunks_exact(from)) {
            for ((byte, source), constant) in result.iter_mut().zip(&self.sources).zip(self.constants) {
                *byte = source.map_or(constant, |source| pixel[source]);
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
        fill_row(
            operands,
            self.plane,
            *y,
            spare,
            |row, streams| with_simd!(*isa, simd => self.compute(simd, source, row, streams)),
        );
    }
}
