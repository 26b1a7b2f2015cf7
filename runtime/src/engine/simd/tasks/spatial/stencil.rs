//! Stencils: in two passes where they are separable and fit 16 bits, else in one.

use super::{LineFilter, Row, Shape, Window};
use crate::engine::simd::ring::MARGIN;
use crate::engine::simd::tasks::sum::{Sum, Tap};
use crate::primitive::{Filter, Stencil};
use crate::surface::Element;

enum Passes {
    /// For even and for odd rows: each tap's offset, and its weights at even and at odd pixels.
    Dense([Vec<([isize; 2], [i16; 2])>; 2]),
    Separable {
        across: Vec<i16>,
        down: Vec<i16>,
    },
}

pub(super) struct StencilFilter {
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

impl StencilFilter {
    pub(super) fn new(stencil: &Stencil, window: &Window) -> Self {
        let passes = |filter: &Filter| {
            let narrow_offset = narrow_offset(stencil, filter, window.input);
            let Stencil { shift, absolute, .. } = *stencil;
            let sum = Sum { input: window.input, output: window.output, shift, absolute, narrow_offset };
            let is_plain_sum = (window.input, window.output, shift) == (Element::U8, Element::U16, 0)
                && matches!(stencil.sum_range(filter, (0, 255)), (0.., ..=65535));
            let sum = if is_plain_sum { Sum::FIRST_PASS } else { sum };
            // Up to 3x3, a second pass costs more in loads and stores than it saves in multiplies.
            let factors = narrow_offset
                .filter(|_| stencil.width() * stencil.height() > 9)
                .and_then(|_| filter.factors(stencil.width()));
            if let Some((across, down)) = factors {
                return (Passes::Separable { across, down }, Sum { input: Element::I16, narrow_offset, ..sum });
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
        Self { passes: stencil.filters.iter().map(passes).collect() }
    }
}

impl LineFilter for StencilFilter {
    fn shape(&self, window: &Window, plain: Shape) -> Shape {
        Shape { spare: 2 * window.samples + 2 * MARGIN, ..plain }
    }

    fn run(&self, window: &Window, Row { isa, y, inputs, earlier, ring, own, spare, taps, .. }: &mut Row) {
        let Window { surround, radius, .. } = window;
        let is_dense = self.passes.iter().any(|(passes, _)| matches!(passes, Passes::Dense(_)));
        for (index, input) in inputs.iter().enumerate() {
            if is_dense {
                window.extend(earlier, input, *y);
            }
            let mut lines = heapless::Vec::<_, { Stencil::MAX_LENGTH }>::new();
            lines.extend(surround.rows(*y).map(|row| row.map(|row| input.at(row))));
            let line = |dy: isize| lines[(dy + radius) as usize];
            for (filter, (passes, sum)) in self.passes.iter().enumerate() {
                let output = window.result(own, ring, *y, index * self.passes.len() + filter);
                let shifted = |start: usize, dx: isize| {
                    start.wrapping_add_signed(dx * (surround.step * sum.input.bytes()) as isize)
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
                        Sum::FIRST_PASS.run(*isa, earlier, taps, &mut spare[MARGIN..][..2 * window.samples]);
                        surround.extend(spare, MARGIN, 2);
                        taps.clear();
                        taps.extend(centered(across).map(|(dx, weights)| Tap { at: shifted(MARGIN, dx), weights }));
                        sum.run(*isa, spare, taps, output);
                    }
                }
            }
        }
    }
}
