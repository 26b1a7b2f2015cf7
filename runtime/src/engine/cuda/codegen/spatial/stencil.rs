//! Stencils: from a window in two passes and four bytes at a time where they can, else tap by tap.

use std::collections::BTreeMap;

use super::{Site, lanes};
use crate::engine::cuda::codegen::access::Cells;
use crate::engine::cuda::codegen::emitter::{Emitter, Value};
use crate::engine::cuda::codegen::evaluate::{At, Evaluator, by_phase};
use crate::engine::cuda::codegen::tiling::Window;
use crate::primitive::{Filter, Node, Stencil};
use crate::surface::Element;

/// One channel of a window: `lane`, or else the one that the variable `turn` holds.
#[derive(Clone, Copy)]
struct Source<'a> {
    window: &'a Window,
    lane: usize,
    turn: Option<&'a str>,
}

/// `start` plus the weighted terms. Terms of one weight are added first, which filters and phases often share.
fn weighted_sum(emitter: &mut Emitter, start: &str, terms: impl Iterator<Item = (i16, String)>) -> String {
    let mut by_weight: BTreeMap<i16, Vec<String>> = BTreeMap::new();
    terms.filter(|(weight, _)| *weight != 0).for_each(|(weight, term)| by_weight.entry(weight).or_default().push(term));
    by_weight.into_iter().fold(start.into(), |sum, (weight, terms)| {
        let total = emitter.int(terms.join(" + "));
        // Unsigned, since two sums may fill the word.
        emitter.int(format!("{sum} + {weight} * (u32){total}"))
    })
}

impl Evaluator<'_> {
    pub(super) fn stencil(&mut self, site: Site, stencil: &Stencil) -> Vec<Value> {
        let Site { node, window, at, .. } = site;
        let lane = |lane: usize| {
            let (input, filter) = (lane / stencil.filters.len(), &stencil.filters[lane % stencil.filters.len()]);
            let Some(range) = self.bound.program.feeder(node).element.range() else {
                let taps = self.neighbours(node, stencil, window, at, input);
                return float_sum(self.emitter, stencil, filter, &taps);
            };
            let blurred = window.filter(|_| node.element == Element::U8 && site.turn.is_none());
            if let Some(value) = blurred.and_then(|window| blur_in_pairs(self.emitter, stencil, filter, window, at)) {
                return value;
            }
            let half = stencil.half().to_string();
            let sum = if let Some(window) = window.filter(|_| !filter.is_phased()) {
                window_sum(self.emitter, stencil, filter, Source { window, lane: input, turn: site.turn }, at)
            } else {
                let taps = self.neighbours(node, stencil, window, at, input);
                by_phase(self.emitter, at, |emitter, [x, y]| {
                    weighted_sum(emitter, &half, filter.at(x, y).iter().copied().zip(taps.iter().cloned()))
                })
            };
            let (sum, (low, high)) = (self.emitter.int(sum), stencil.sum_range(filter, range));
            if !stencil.absolute {
                return self.emitter.saturated(&sum, (low, high), stencil.shift, node.element);
            }
            let magnitude = self.emitter.int(format!("abs({sum} >> {})", stencil.shift));
            self.emitter.saturated(
                &magnitude,
                (0, (high >> stencil.shift).max(-(low >> stencil.shift))),
                0,
                node.element,
            )
        };
        (0..site.lanes()).map(lane).collect()
    }

    /// Every tap of one input, row by row, with the border applied.
    fn neighbours(
        &mut self,
        node: &Node,
        stencil: &Stencil,
        window: Option<&Window>,
        at: At,
        input: usize,
    ) -> Vec<String> {
        let tap = |offset| self.neighbour(node, window, at, offset).swap_remove(input).name;
        stencil.neighbourhood().offsets().map(tap).collect()
    }
}

fn float_sum(emitter: &mut Emitter, stencil: &Stencil, filter: &Filter, taps: &[String]) -> Value {
    let sum = filter.at(0, 0).iter().zip(taps).fold("0".into(), |sum, (weight, tap)| {
        emitter.int(format!("add_weighted({sum}, {tap}, {weight}, {})", stencil.shift))
    });
    emitter.value(format!("canonical({sum}{})", if stencil.absolute { " & 0x7fffffff" } else { "" }), Element::F32)
}

/// A filter's rounded sum. Each row's part of a separable one is shared by the patch's rows.
fn window_sum(emitter: &mut Emitter, stencil: &Stencil, filter: &Filter, source: Source, [x, y]: At) -> String {
    let (half, rows) = (stencil.half().to_string(), (-(stencil.radius[1] as i32)..).map(|dy| y.plus(dy)));
    let Some((across, down)) = filter.factors(stencil.width()) else {
        let rows = filter.at(0, 0).chunks(stencil.width()).zip(rows);
        return rows.fold(half, |sum, (weights, y)| row_sum(emitter, &sum, weights, source, [x, &y]));
    };
    let terms: Vec<_> = down
        .into_iter()
        .zip(rows)
        .map(|(weight, y)| (weight, row_sum(emitter, "0", &across, source, [x, &y])))
        .collect();
    weighted_sum(emitter, &half, terms.into_iter())
}

/// A blur of one channel of bytes whose sums fit 16 bits. Two pixels then share a word for the pass down.
fn blur_in_pairs(
    emitter: &mut Emitter,
    stencil: &Stencil,
    filter: &Filter,
    window: &Window,
    [x, y]: At,
) -> Option<Value> {
    let (across, down) = filter.factors(stencil.width())?;
    // Scaled up to a shift of 8, each result is a byte of the word.
    let scale = 8_u32.checked_sub(stencil.shift)?;
    let is_blur = across.iter().chain(&down).all(|&weight| weight >= 0)
        && stencil.sum_range(filter, (0, 255)).1 << scale <= 65535;
    if !is_blur || window.cell_bytes > 1 || Cells::Window(window).piece_bytes(x) < 4 {
        return None;
    }
    let (source, width) = (Source { window, lane: 0, turn: None }, window.phase.patch[0] as i32);
    // The columns that a thread computes on the left of its patch pair with those on the right.
    let is_beside = window.held_reach.is_some() && !(0..width).contains(&x.offset);
    let partner = if is_beside { width - 1 - x.offset } else { x.offset ^ 2 };
    let pair = [x.offset.min(partner), x.offset.max(partner)].map(|offset| x.plus(offset - x.offset));
    // Each row's sum starts from its share of the rounding, which costs nothing.
    let (half, total) = (stencil.half(), down.iter().map(|&weight| i32::from(weight)).sum::<i32>().max(1));
    let (share, rest) = ((half / total).to_string(), format!("{}u", ((half % total) << scale) * 0x1_0001));
    let row = |(weight, dy): (i16, i32)| {
        let [first, second] = pair.each_ref().map(|x| row_sum(emitter, &share, &across, source, [x, &y.plus(dy)]));
        (weight << scale, format!("(u32){}", emitter.int(format!("{first} + ((u32){second} << 16)"))))
    };
    let terms: Vec<_> = down.into_iter().zip(-(stencil.radius[1] as i32)..).map(row).collect();
    let sums = match &terms[..] {
        // Neighbouring rows share the binomial's sums of three.
        [(1, a), (4, b), (6, c), (4, d), (1, e)] => {
            let [above, level, below] =
                [[a, b, c], [b, c, d], [c, d, e]].map(|[a, b, c]| emitter.int(format!("add_three({a}, {b}, {c})")));
            emitter.int(format!("{rest} + 3 * (u32){level} + add_three({above}, {below}, {c})"))
        }
        _ => weighted_sum(emitter, &rest, terms.into_iter()),
    };
    Some(emitter.byte(&sums, if x.offset < partner { 1 } else { 3 }))
}

/// `start` plus one row of `weights`, centred on `x`.
fn row_sum(emitter: &mut Emitter, start: &str, weights: &[i16], source: Source, [x, y]: At) -> String {
    let Source { window, lane, turn } = source;
    let (cells, taps) = (Cells::Window(window), (-(weights.len() as i32 / 2)..).zip(weights.iter().copied()));
    let are_bytes = weights.iter().all(|&weight| i8::try_from(weight).is_ok());
    if turn.is_none() && (window.cell_bytes > 1 || cells.piece_bytes(x) < 4 || !are_bytes && weights.len() < 5) {
        let sample = |(dx, weight)| (weight, cells.sample(emitter, [&x.plus(dx), y], lane, window.element).name);
        let terms: Vec<_> = taps.map(sample).collect();
        return weighted_sum(emitter, start, terms.into_iter());
    }
    // The weights are shifted to meet aligned words, which costs nothing; shifting the samples would.
    let mut by_word: BTreeMap<i32, [i16; 4]> = BTreeMap::new();
    for (dx, weight) in taps.filter(|&(_, weight)| weight != 0) {
        let byte = x.offset + dx;
        by_word.entry(byte.div_euclid(4)).or_default()[byte.rem_euclid(4) as usize] = weight;
    }
    by_word.into_iter().fold(start.into(), |sum, (word, weights)| {
        let word = match turn {
            Some(lane) => lanes::quad(emitter, window, [&x.plus(4 * word - x.offset), y], lane),
            None => cells.word(emitter, [x, y], 4 * word).0,
        };
        if are_bytes {
            return emitter
                .int(format!("dot4({word}, {}, {sum})", i32::from_le_bytes(weights.map(|weight| weight as u8))));
        }
        let halves = bytemuck::cast::<_, [i32; 2]>(weights).into_iter().enumerate().filter(|&(_, pair)| pair != 0);
        halves.fold(sum, |sum, (half, pair)| emitter.int(format!("signed_dot2<{half}>({pair}, {word}, {sum})")))
    })
}
