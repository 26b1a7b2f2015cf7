//! Stencils: in two passes where they are separable and fit 16 bits, else in one.

use crate::engine::simd::ring::{MARGIN, padded_bytes};
use crate::engine::simd::tasks::sum::{Sum, Tap};
use crate::engine::simd::tasks::surround::Surround;
use crate::engine::simd::tasks::{Row, Shape, Task};
use crate::primitive::{Filter, Node, Stencil};
use crate::surface::Element;

enum Passes {
    /// For even and for odd rows: each tap's offset, and its weights at even and at odd pixels.
    Dense([Vec<([isize; 2], [i16; 2])>; 2]),
    Separable {
        across: Vec<i16>,
        down: Vec<i16>,
    },
}

pub(super) struct StencilTask {
    shape: Shape,
    width: usize,
    stencil: Stencil,
    surround: Surround,
    /// For each filter.
    passes: Vec<(Passes, Sum)>,
}

/// What to take off a sum so that it fits 16 signed bits, before and after its shift.
fn narrow_offset(stencil: &Stencil, filter: &Filter, input: Element) -> Option<i32> {
    match stencil.sum_range(filter, (0, 255)) {
        _ if input != Element::U8 => None,
        (-32767.., ..=32767) => Some(0),
        (0.., ..=65535) if stencil.shift > 0 => Some(32768),
        _ => None,
    }
}

/// The nonzero weights of a row or column, by their offset from its middle.
fn centered(weights: &[i16]) -> impl Iterator<Item = (isize, [i16; 2])> {
    (-(weights.len() as isize / 2)..)
        .zip(weights)
        .filter(|(_, weight)| **weight != 0)
        .map(|(at, &weight)| (at, [weight; 2]))
}

impl StencilTask {
    pub(super) fn new(stencil: &Stencil, surround: Surround, feeder: &Node, node: &Node) -> Self {
        let passes = |filter: &Filter| {
            let narrow_offset = narrow_offset(stencil, filter, feeder.element);
            let Stencil { shift, absolute, .. } = *stencil;
            let sum = Sum { input: feeder.element, output: node.element, shift, absolute, narrow_offset };
            // Up to 3x3, a second pass costs more in loads and stores than it saves in multiplies.
            let factors =
                narrow_offset.filter(|_| node.primitive.taps() > 9).and_then(|_| filter.factors(stencil.width()));
            if let Some((across, down)) = factors {
                return (Passes::Separable { across, down }, Sum { input: Element::I16, ..sum });
            }
            let taps = |y| {
                stencil
                    .neighbourhood()
                    .offsets()
                    .enumerate()
                    .map(move |(tap, offset)| (offset, [0, 1].map(|x| filter.at(x, y)[tap])))
            };
            (Passes::Dense([0, 1].map(|y| taps(y).filter(|(_, weights)| *weights != [0; 2]).collect())), sum)
        };
        let width = node.size.width as usize;
        let shape = Shape { spare: padded_bytes(width, 2) + 2 * MARGIN, ..Shape::of(node) };
        Self { shape, width, surround, stencil: stencil.clone(), passes: stencil.filters.iter().map(passes).collect() }
    }
}

impl Task for StencilTask {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.surround.rows(row).flatten().for_each(visit);
    }

    fn run(&self, Row { isa, y, inputs, earlier, ring, own, spare, taps, .. }: &mut Row) {
        let radius = self.stencil.radius[1] as isize;
        let is_dense = self.passes.iter().find_map(|(passes, sum)| matches!(passes, Passes::Dense(_)).then_some(sum));
        for (index, input) in inputs.iter().enumerate() {
            let mut lines = [None; Stencil::MAX_SIDE];
            for (line, row) in lines.iter_mut().zip(self.surround.rows(*y)) {
                *line = row.map(|row| input.at(row));
                if let Some((start, sum)) = line.zip(is_dense) {
                    self.surround.extend(earlier, start, sum.input.bytes());
                }
            }
            let line = |dy: isize| lines[(dy + radius) as usize];
            for (filter, (passes, sum)) in self.passes.iter().enumerate() {
                let output = &mut own[ring.offset(*y, index * self.passes.len() + filter)..][..self.shape.bytes];
                let shifted = |start: usize, dx: isize| {
                    start.wrapping_add_signed(dx * (self.surround.step * sum.input.bytes()) as isize)
                };
                taps.clear();
                match passes {
                    Passes::Dense(by_row) => {
                        let tap =
                            |&([dx, dy], weights): &([isize; 2], _)| Some(Tap { at: shifted(line(dy)?, dx), weights });
                        taps.extend(by_row[*y % 2].iter().filter_map(tap));
                        sum.run(*isa, earlier, taps, output);
                    }
                    Passes::Separable { across, down } => {
                        taps.extend(centered(down).filter_map(|(dy, weights)| Some(Tap { at: line(dy)?, weights })));
                        Sum::FIRST_PASS.run(*isa, earlier, taps, &mut spare[MARGIN..][..padded_bytes(self.width, 2)]);
                        self.surround.extend(spare, MARGIN, 2);
                        taps.clear();
                        taps.extend(centered(across).map(|(dx, weights)| Tap { at: shifted(MARGIN, dx), weights }));
                        sum.run(*isa, spare, taps, output);
                    }
                }
            }
        }
    }
}
