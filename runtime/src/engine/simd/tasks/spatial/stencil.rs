//! Stencils: in two passes where they are separable and fit 16 bits, else in one.

use super::nine::{self, Nine};
use super::two_passes::{self, Across, TwoPasses};
use super::{LineFilter, Row, Shape, Window};
use crate::engine::simd::ring::MARGIN;
use crate::engine::simd::tasks::sum::{Line, Sum};
use crate::isa::Token;
use crate::primitive::{Filter, Stencil};
use crate::surface::Element;

/// A tap's offset, and its weights at even and at odd pixels.
type Weight = ([isize; 2], [i16; 2]);

/// The ways to compute one filter.
struct Passes {
    sum: Sum,
    /// Of the output, if it is of integers.
    range: (i32, i32),
    /// For even and for odd rows.
    dense: [Vec<Weight>; 2],
    /// Down, then across.
    separable: Option<[Vec<Weight>; 2]>,
    /// The pass across, if it can share a loop with the pass down.
    in_one_loop: Option<Vec<Across>>,
}

pub(super) struct StencilFilter {
    sides: [usize; 2],
    passes: Vec<Passes>,
}

/// What to take off a sum so that it fits 16 signed bits, before and after its shift.
fn narrow_offset(stencil: &Stencil, filter: &Filter, input: Element) -> Option<i32> {
    match stencil.sum_range(filter, (0, 255)) {
        _ if input != Element::U8 || stencil.shift > 15 => None,
        (-32767.., ..=32767) => Some(0),
        (0.., ..=65535) if stencil.shift > 0 => Some(32768),
        _ => None,
    }
}

/// The nonzero weights of a row or column, by their offset from its middle.
fn centered(weights: &[i16], axis: usize) -> Vec<Weight> {
    let offset = |at: isize| if axis == 0 { [at, 0] } else { [0, at] };
    paired((-(weights.len() as isize / 2)..).zip(weights).map(|(at, &weight)| (offset(at), [weight; 2])).collect())
}

/// The nonzero weights, each large one beside a small one: two share a multiply if their total is small.
fn paired(mut weights: Vec<Weight>) -> Vec<Weight> {
    weights.retain(|(_, weights)| *weights != [0; 2]);
    weights.sort_by_key(|(_, weights)| weights[0].unsigned_abs());
    let alone = (weights.len() % 2 == 1).then(|| weights.pop()).flatten();
    let (small, large) = weights.split_at(weights.len() / 2);
    small.iter().zip(large.iter().rev()).flat_map(|(&small, &large)| [small, large]).chain(alone).collect()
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
            let factors = narrow_offset.and_then(|_| filter.factors(stencil.width()));
            let dense = |y| {
                let weight = |(tap, offset)| (offset, [0, 1].map(|x| filter.at(x, y)[tap]));
                let weights = stencil.neighbourhood().offsets().enumerate().map(weight);
                // Floats are added in a fixed order.
                if window.input == Element::F32 {
                    weights.filter(|(_, it)| *it != [0; 2]).collect()
                } else {
                    paired(weights.collect())
                }
            };
            let separable = factors.map(|(across, down)| [centered(&down, 1), centered(&across, 0)]);
            let in_one_loop = separable.as_ref().and_then(|[down, across]| {
                let down: Vec<i16> = down.iter().map(|(_, weights)| weights[0]).collect();
                let mut across: Vec<Across> = across.iter().map(|&([dx, _], [weight, _])| (dx, weight)).collect();
                across.sort_unstable();
                let is_blur = window.output == Element::U8 && shift > 0 && two_passes::is_blur(&down, &across);
                ((sum == Sum::FIRST_PASS || is_blur) && two_passes::suits(&down, across.len())).then_some(across)
            });
            let range = window.output.range().unwrap_or_default();
            Passes { sum, range, dense: [0, 1].map(dense), separable, in_one_loop }
        };
        Self { sides: stencil.neighbourhood().sides(), passes: stencil.filters.iter().map(passes).collect() }
    }
}

impl Nine for Passes {
    #[inline]
    fn of_lines(&self, isa: Token, lines: [&[u8]; 3], step: usize, output: &mut [u8]) {
        let (mut taps, weights) = ([Line { samples: &[], weights: [0; 2] }; 9], &self.dense[0]);
        for (tap, &([dx, dy], weights)) in taps.iter_mut().zip(weights) {
            *tap = Line { samples: &lines[(dy + 1) as usize][(dx + 1) as usize * step..], weights };
        }
        self.sum.of_lines(isa, &taps[..weights.len()], output);
    }

    #[inline]
    fn of_columns(&self, columns: [[u8; 3]; 3]) -> i32 {
        let term = |&([dx, dy], [weight, _]): &Weight| {
            i32::from(weight) * i32::from(columns[(dx + 1) as usize][(dy + 1) as usize])
        };
        let sum = (self.dense[0].iter().map(term).sum::<i32>() + (1 << self.sum.shift >> 1)) >> self.sum.shift;
        let (low, high) = self.range;
        if self.sum.absolute { sum.abs() } else { sum }.clamp(low, high)
    }
}

impl LineFilter for StencilFilter {
    fn shape(&self, window: &Window, plain: Shape) -> Shape {
        Shape { spare: 2 * window.samples + 2 * MARGIN, ..plain }
    }

    fn starts_down(&self) -> bool {
        self.sides[0] == 1 || matches!(self.passes[..], [Passes { separable: Some(_), .. }])
    }

    fn run(&self, window: &Window, row: &mut Row) {
        let are_in_one_loop = self.passes.iter().all(|passes| passes.in_one_loop.is_some());
        if !are_in_one_loop && nine::run(&self.passes[0], window, row) {
            return;
        }
        let Row { isa, y, inputs, earlier, ring, own, spare, operands, streams, .. } = row;
        let (y, step, radius) = (*y, window.surround.step as isize, window.radius);
        for (index, input) in inputs.iter().enumerate() {
            // Up to 3x3, a second pass costs more than it saves, but a row that is read in place has no border.
            let may_separate = self.sides[0] * self.sides[1] > 9 || input.in_place.is_some() || are_in_one_loop;
            if !(may_separate && self.passes.iter().all(|passes| passes.separable.is_some())) {
                window.extend(earlier, input, y);
            }
            for (filter, Passes { sum, dense, separable, in_one_loop, .. }) in self.passes.iter().enumerate() {
                let output = window.result(own, ring, y, index * self.passes.len() + filter);
                let mut taps = heapless::Vec::<Line, { Stencil::MAX_SIDE.pow(2) }>::new();
                let in_column = |&([_, dy], weights): &Weight| Line {
                    samples: window.row(earlier, operands, input, y, dy),
                    weights,
                };
                match separable.as_ref().filter(|_| may_separate) {
                    Some([down, across]) => {
                        taps.extend(down.iter().map(in_column));
                        if let Some(across) = in_one_loop {
                            let shift = (window.output == Element::U8).then_some(sum.shift);
                            TwoPasses { window, down: &taps, across, shift, streams: *streams }
                                .run(*isa, spare, output);
                            continue;
                        }
                        Sum::FIRST_PASS.of_lines(*isa, &taps, &mut spare[MARGIN..][..2 * window.samples]);
                        window.surround.extend(spare, MARGIN, 2);
                        taps.clear();
                        let from = |dx: isize| &spare[MARGIN.wrapping_add_signed(2 * step * dx)..];
                        taps.extend(across.iter().map(|&([dx, _], weights)| Line { samples: from(dx), weights }));
                        Sum { input: Element::I16, ..*sum }.of_lines(*isa, &taps, output);
                        continue;
                    }
                    None if self.sides[0] == 1 => taps.extend(dense[y % 2].iter().map(in_column)),
                    None => {
                        let mut lines = heapless::Vec::<_, { Stencil::MAX_SIDE }>::new();
                        lines.extend(window.lines(earlier, input, y));
                        let from = |[dx, dy]: [isize; 2]| &lines[(dy + radius) as usize][window.place(dx)..];
                        taps.extend(
                            dense[y % 2].iter().map(|&(offset, weights)| Line { samples: from(offset), weights }),
                        );
                    }
                }
                sum.of_lines(*isa, &taps, output);
            }
        }
    }
}
