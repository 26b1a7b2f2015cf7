//! Separable resampling. Positions and weights are formulas where they can be, which saves waiting for a load.

mod facts;

pub(super) use facts::AxisFacts;

use super::access::{extract, vector_type};
use super::coord::Coord;
use super::emitter::Value;
use super::evaluate::{At, Evaluator};
use super::tiling::Window;
use crate::primitive::{Axis, Node, Primitive, Resample, WEIGHT_BITS};
use crate::surface::Element;

/// More taps than this on an axis become a loop.
const MOST_UNROLLED: usize = 6;

/// One output's taps on an axis.
struct Run {
    start: Coord,
    weights: Weights,
}

enum Weights {
    Each(Vec<String>),
    /// A pointer to this many.
    Looped(String, usize),
}

#[derive(Clone, Copy)]
struct Blend {
    lanes: usize,
    element: Element,
    shift: u32,
    overshoots: bool,
}

impl Evaluator<'_> {
    fn run(&mut self, axis: &Axis, output: &Coord, is_staged: bool) -> Run {
        let (inside, facts) = (output.clamped(self.emitter, axis.len() as u32), self.tiler.facts(axis));
        let start = match facts.formula {
            // A window holds only what outputs inside the picture read.
            Some((factor, addend, shift)) => {
                let is_near = output.low() >= -64 && output.high() < axis.len() as i32 + 64;
                if is_staged || !is_near { &inside } else { output }.affine(self.emitter, factor, addend, shift)
            }
            None => {
                let starts = self.tables.once(axis, "int", || axis.starts.clone());
                Coord::new(self.emitter.int(format!("__ldg({starts} + {inside})")), (0, (axis.from - axis.taps) as i32))
            }
        };
        let (taps, slots) = (axis.taps, axis.taps.next_power_of_two());
        let weights = if taps > MOST_UNROLLED {
            let all = self.tables.once(axis, "short", || facts.weights(axis, taps));
            Weights::Looped(format!("{all} + {inside} * {taps}"), taps)
        } else if facts.is_uniform {
            Weights::Each(axis.weights[..taps].iter().map(i16::to_string).collect())
        } else {
            // One load fetches them all. Its type is not that of the starts, which are told apart by it.
            let kind = if slots == 2 { "u32" } else { vector_type(2 * slots) };
            let all = self.tables.once(axis, kind, || facts.weights(axis, slots));
            let words = self.emitter.typed(kind, format!("__ldg({all} + {inside})"));
            let word = |tap: usize| format!("{words}{}", if slots == 2 { "" } else { [".x", ".y", ".z"][tap / 2] });
            Weights::Each(
                (0..taps).map(|tap| extract(self.emitter, &word(tap), tap % 2 * 2, Element::I16).name).collect(),
            )
        };
        Run { start, weights }
    }

    /// Blends the values that `tap` gives at each of the run's coordinates.
    fn blend(
        &mut self,
        run: &Run,
        Blend { lanes, element, shift, overshoots }: Blend,
        mut tap: impl FnMut(&mut Self, &Coord) -> Vec<Value>,
    ) -> Vec<Value> {
        let is_float = element == Element::F32;
        let sums: Vec<String> =
            (0..lanes).map(|_| self.emitter.variable(if is_float { 0 } else { 1 << shift >> 1 })).collect();
        let mut add = |this: &mut Self, coord: &Coord, weight: &str| {
            for (sum, Value { name, .. }) in sums.iter().zip(tap(this, coord)) {
                this.emitter.line(match is_float {
                    true => format!("{sum} = add_weighted({sum}, {name}, {weight}, {WEIGHT_BITS});"),
                    false => format!("{sum} += {weight} * {name};"),
                });
            }
        };
        match &run.weights {
            Weights::Looped(weights, taps) => {
                let (index, known) = (self.emitter.variable(0), self.known.clone());
                let scope = self.emitter.open(format!("for (; {index} < {taps}; ++{index})"));
                let base = self.emitter.int(format!("{} + {index}", run.start));
                let weight = self.emitter.int(format!("__ldg({weights} + {index})"));
                add(self, &Coord::new(base, (run.start.low(), run.start.high() + *taps as i32 - 1)), &weight);
                self.emitter.close(scope);
                self.known = known;
            }
            Weights::Each(weights) => {
                (0..).zip(weights).for_each(|(tap, weight)| add(self, &run.start.plus(tap), weight))
            }
        }
        let (low, high) = element.range().unwrap_or_default();
        let range = if overshoots {
            (i32::MIN.into(), i32::MAX.into())
        } else {
            (i64::from(low) << shift, i64::from(high) << shift)
        };
        let finish = |sum: &String| match is_float {
            true => self.emitter.value(format!("canonical({sum})"), element),
            false => self.emitter.saturated(sum, range, shift, element),
        };
        sums.iter().map(finish).collect()
    }

    /// A pick whose columns are mostly one run, as with a border. Neighbours that are all in it share their loads.
    fn pick_from_run(&mut self, node: &Node, axis: &Axis, [x, y]: At, row: &Coord) -> Option<Vec<Value>> {
        let (facts, nodes) = (self.tiler.facts(axis), &self.bound.program.nodes);
        // Both ways are written out, so what they read must be short.
        let is_loaded = node.inputs.iter().all(|input| matches!(nodes[input.node].primitive, Primitive::Load { .. }));
        let ([first, end], shift) =
            facts.long_run.filter(|_| is_loaded && facts.formula.is_none() && x.alignment > 1)?;
        let (index, count) = (nodes.iter().position(|other| std::ptr::eq(other, node))?, x.alignment as i32);
        let key = |x: &Coord| (index, [x.clone(), y.clone()], false);
        if !self.known.contains_key(&key(x)) {
            let group: Vec<Coord> = (0..count).map(|at| x.plus(at - x.offset.rem_euclid(count))).collect();
            let names: Vec<String> = (0..group.len() * node.lanes).map(|_| self.emitter.variable(0)).collect();
            let is_in_run = format!("if ({0} >= {first} && {0} + {count} <= {end})", group[0]);
            for (header, is_in_run) in [(is_in_run, true), ("else".into(), false)] {
                let (known, scope) = (self.known.clone(), self.emitter.open(header));
                for (x, names) in group.iter().zip(names.chunks(node.lanes)) {
                    let column = if is_in_run { x.plus(shift) } else { self.run(axis, x, false).start };
                    for (name, value) in names.iter().zip(self.tap(node, None, [&column, row])) {
                        self.emitter.line(format!("{name} = {};", value.name));
                    }
                }
                self.emitter.close(scope);
                self.known = known;
            }
            for (x, names) in group.iter().zip(names.chunks(node.lanes)) {
                self.known.insert(key(x), names.iter().map(|name| Value::new(name.clone(), node.element)).collect());
            }
        }
        self.known.get(&key(x)).cloned()
    }

    pub(super) fn resample(
        &mut self,
        node: &Node,
        resample: &Resample,
        window: Option<&Window>,
        [x, y]: At,
    ) -> Vec<Value> {
        let down = self.run(&resample.down, y, window.is_some());
        if let Some(values) =
            resample.is_pick().then(|| self.pick_from_run(node, &resample.across, [x, y], &down.start)).flatten()
        {
            return values;
        }
        let across = self.run(&resample.across, x, window.is_some());
        if resample.is_pick() {
            return self.tap(node, window, [&across.start, &down.start]);
        }
        let [first, second] = Resample::shifts(node.element);
        let overshoots = self.tiler.facts(&resample.across).overshoots || self.tiler.facts(&resample.down).overshoots;
        let between = Blend { lanes: node.lanes, element: Resample::between(node.element), shift: first, overshoots };
        self.blend(&across, Blend { element: node.element, shift: second, ..between }, |this, x| {
            this.blend(&down, between, |this, y| this.tap(node, window, [x, y]))
        })
    }
}
