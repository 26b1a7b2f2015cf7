//! Each byte of a line three times, which is how a mask meets interleaved RGB.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use super::{Row, Shape, Task};
use crate::engine::simd::arch::Arch;
use crate::isa::with_simd;
use crate::primitive::{Node, Primitive, Program};
use crate::surface::Element;

struct Triple(Shape);

/// The task of `node`, if it is the resample by which an interleaved program with this `step` repeats such a line.
pub(in crate::engine::simd) fn triple(program: &Program, node: &Node, step: usize) -> Option<Vec<Box<dyn Task>>> {
    (matches!(node.primitive, Primitive::Resample(_)) && (step, node.element) == (3, Element::U8)).then_some(())?;
    Some(vec![Box::new(Triple(Shape { bytes: 3 * Shape::of(program.feeder(node)).bytes, ..Shape::of(node) }))])
}

impl Task for Triple {
    fn shape(&self) -> Shape {
        self.0
    }

    fn reads_in_place(&self, _input: usize) -> bool {
        true
    }

    fn run(&self, Row { isa, y, inputs, earlier, ring, own, operands, .. }: &mut Row) {
        let samples = inputs[0].line(*y, earlier, operands).as_chunks().0;
        let results = own[ring.offset(*y, 0)..][..self.0.bytes].as_chunks_mut::<32>().0.as_chunks_mut::<3>().0;
        with_simd!(*isa, simd => for (results, samples) in results.iter_mut().zip(samples) {
            for (result, vector) in results.iter_mut().zip(simd.triples([u8x32::load_array_ref(simd, samples); 3])) {
                vector.store_array(result);
            }
        });
    }
}
