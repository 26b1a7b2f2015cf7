//! Separable resampling. Positions and weights are formulas where they can be, which saves waiting for a load.

use super::coord::Coord;
use super::emitter::Value;
use super::evaluate::{At, Evaluator};
use super::tiling::Window;
use crate::primitive::{Axis, Node, Resample, WEIGHT_BITS};
use crate::surface::Element;

/// More taps than this on an axis become a loop.
const MOST_UNROLLED: usize = 4;

/// A factor, addend and shift such that output `i` starts at `(factor * i + addend) >> shift`.
fn formula(axis: &Axis) -> Option<(i32, i32, u32)> {
    let (starts, outputs) = (&axis.starts, axis.len() as f64);
    let end_to_end = (f64::from(starts[starts.len() - 1]) - f64::from(starts[0])) / (outputs - 1.0).max(1.0);
    let slopes = [end_to_end, axis.from as f64 / outputs, 0.5];
    (0..=15).flat_map(|shift| slopes.map(|slope| ((slope * f64::from(1 << shift)).round() as i64, shift))).find_map(
        |(factor, shift)| {
            let needs = (0..).zip(starts).map(|(index, &start)| (i64::from(start) << shift) - factor * index);
            let (least, most) =
                needs.fold((i64::MAX, i64::MIN), |(least, most), need| (least.min(need), most.max(need)));
            // Patches reach a little past the picture, and the product must not overflow there.
            let fits = factor.abs() * (starts.len() as i64 + 64) + most.abs() < 1 << 30;
            (fits && most - least < 1 << shift).then_some((factor as i32, most as i32, shift))
        },
    )
}

/// What an axis allows, worked out once for all the pixels of a patch.
#[derive(Clone, Copy)]
pub(super) struct AxisFacts {
    pub(super) formula: Option<(i32, i32, u32)>,
    /// Every output has the same weights.
    is_uniform: bool,
    overshoots: bool,
}

impl AxisFacts {
    pub(super) fn of(axis: &Axis) -> Self {
        let is_uniform = axis.weights.chunks(axis.taps).all(|weights| axis.weights.starts_with(weights));
        Self { formula: formula(axis), is_uniform, overshoots: axis.weights.iter().any(|&weight| weight < 0) }
    }
}

/// One output's taps on an axis.
struct Run<'a> {
    axis: &'a Axis,
    start: Coord,
    /// A pointer to its weights, unless all outputs have the same.
    weights: Option<String>,
}

#[derive(Clone, Copy)]
struct Blend {
    lanes: usize,
    element: Element,
    shift: u32,
    overshoots: bool,
}

impl Evaluator<'_> {
    fn run<'a>(&mut self, axis: &'a Axis, output: &Coord, is_staged: bool) -> Run<'a> {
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
        let weights = (!facts.is_uniform || axis.taps > MOST_UNROLLED).then(|| {
            format!("{} + {inside} * {}", self.tables.once(axis, "short", || axis.weights.clone()), axis.taps)
        });
        Run { axis, start, weights }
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
        let mut add = |this: &mut Self, coord: &Coord, weight: String| {
            for (sum, Value { name, .. }) in sums.iter().zip(tap(this, coord)) {
                this.emitter.line(match is_float {
                    true => format!("{sum} = add_weighted({sum}, {name}, {weight}, {WEIGHT_BITS});"),
                    false => format!("{sum} += {weight} * {name};"),
                });
            }
        };
        let taps = run.axis.taps;
        match &run.weights {
            Some(weights) if taps > MOST_UNROLLED => {
                let (index, known) = (self.emitter.variable(0), self.known.clone());
                let scope = self.emitter.open(format!("for (; {index} < {taps}; ++{index})"));
                let base = self.emitter.int(format!("{} + {index}", run.start));
                let weight = self.emitter.int(format!("__ldg({weights} + {index})"));
                add(self, &Coord::new(base, (run.start.low(), run.start.high() + taps as i32 - 1)), weight);
                self.emitter.close(scope);
                self.known = known;
            }
            weights => (0..taps).for_each(|index| {
                let loaded = weights.as_ref().map(|weights| self.emitter.int(format!("__ldg({weights} + {index})")));
                add(self, &run.start.plus(index as i32), loaded.unwrap_or_else(|| run.axis.weights[index].to_string()));
            }),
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

    pub(super) fn resample(
        &mut self,
        node: &Node,
        resample: &Resample,
        window: Option<&Window>,
        [x, y]: At,
    ) -> Vec<Value> {
        let (across, down) =
            (self.run(&resample.across, x, window.is_some()), self.run(&resample.down, y, window.is_some()));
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
