//! Separable resampling: whole lines are blended first, then each output blends its columns.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::columns::Columns;
use super::octave::Octave;
use crate::engine::simd::ring::{MARGIN, padded_bytes};
use crate::engine::simd::tasks::sum::{Line, Sum};
use crate::engine::simd::tasks::{Blob, Row, Shape, Task};
use crate::primitive::scalar::canonical;
use crate::primitive::{Axis, Node, Resample};
use crate::surface::Element;

pub(super) struct ResampleTask {
    shape: Shape,
    resample: Arc<Resample>,
    element: Element,
    /// `None` for floats.
    columns: Option<Columns>,
    /// Takes over between the edges.
    octave: Option<Octave>,
    /// Of the line that holds blended rows.
    blended_bytes: usize,
}

impl ResampleTask {
    pub(super) fn new(resample: &Arc<Resample>, feeder: &Node, node: &Node, maps: &mut Blob) -> Self {
        let element = node.element;
        let blended_bytes = padded_bytes(feeder.size.width as usize, Resample::between(element).bytes());
        Self {
            shape: Shape { spare: blended_bytes + MARGIN, ..Shape::of(node) },
            resample: resample.clone(),
            element,
            columns: (element != Element::F32).then(|| Columns::new(&resample.across, element, maps)),
            octave: Octave::of(resample).filter(|_| element == Element::U8),
            blended_bytes,
        }
    }

    fn blend_float_columns(&self, blended: &[f32], output: &mut [u32]) {
        for (x, result) in output[..self.resample.across.len()].iter_mut().enumerate() {
            let taps = self.resample.across.run(x).filter(|&(_, weight)| weight != 0);
            *result = canonical(
                taps.fold(0.0, |sum, (column, weight)| sum + Resample::float_weight(weight) * blended[column]),
            );
        }
    }

    fn rows(&self, y: usize) -> impl Iterator<Item = (usize, i16)> {
        self.resample.down.run(y).filter(|&(_, weight)| weight != 0)
    }

    /// How to blend the rows of `y`, and how many bits to drop from their weights first.
    fn row_sum(&self, y: usize) -> (Sum, u32) {
        let (input, shift) = (self.element, Resample::shifts(self.element)[0]);
        // Simple ratios leave nothing to round, and their sums fit 16 bits.
        if input == Element::U8 && self.rows(y).all(|(_, weight)| weight.trailing_zeros() >= shift) {
            return (Sum::FIRST_PASS, shift);
        }
        (Sum { input, output: Resample::between(input), shift, absolute: false, narrow_offset: None }, 0)
    }
}

impl Task for ResampleTask {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.rows(row).for_each(|(row, _)| visit(row));
    }

    /// Where rows are skipped, the processor cannot guess the next, which a load's task asks for in time.
    fn reads_in_place(&self, _input: usize) -> bool {
        self.resample.down.taps * self.resample.down.len() >= self.resample.down.from
    }

    fn writes_in_place(&self) -> bool {
        true
    }

    fn run(&self, Row { isa, y, inputs, earlier, ring, own, spare, operands, .. }: &mut Row) {
        let (blended, (sum, dropped)) = (&mut spare[..self.shape.spare], self.row_sum(*y));
        for (lane, input) in inputs.iter().enumerate() {
            let line = |(row, weight): (usize, i16)| Line {
                samples: input.line(row, earlier, operands),
                weights: [weight >> dropped; 2],
            };
            let mut lines = heapless::Vec::<_, { Axis::MAX_TAPS }>::new();
            lines.extend(self.rows(*y).map(line));
            sum.of_lines(*isa, &lines, &mut blended[..self.blended_bytes]);
            let output = &mut own[ring.offset(*y, lane)..][..self.shape.bytes];
            match (&self.columns, &self.octave) {
                (Some(columns), Some(octave)) => {
                    octave.run(*isa, cast_slice(blended), output);
                    for edge in [0..octave.outputs.start, octave.outputs.end..output.len()] {
                        columns.run(*isa, operands.maps, blended, edge.start, &mut output[edge]);
                    }
                }
                (Some(columns), None) => columns.run(*isa, operands.maps, blended, 0, output),
                (None, _) => self.blend_float_columns(cast_slice(blended), cast_slice_mut(output)),
            }
        }
    }
}
