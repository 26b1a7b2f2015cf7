//! What is regular about an axis.

use std::ops::Range;

use crate::primitive::Axis;

/// A factor, addend and shift such that output `i` starts at `(factor * i + addend) >> shift`.
type Formula = (i32, i32, u32);

/// The least and greatest input from which an output's taps still cover all that has weight.
fn possible_starts(axis: &Axis, output: usize) -> [i64; 2] {
    let weighed = || axis.run(output).filter(|&(_, weight)| weight != 0).map(|(input, _)| input as i64);
    [weighed().last().unwrap_or(0) + 1 - axis.taps as i64, weighed().next().unwrap_or(0)]
}

/// At the edges it may start outside the input, where the taps then have no weight. That keeps it from breaking there.
fn formula(axis: &Axis) -> Option<Formula> {
    let (starts, outputs) = (&axis.starts, axis.len() as f64);
    let end_to_end = (f64::from(starts[starts.len() - 1]) - f64::from(starts[0])) / (outputs - 1.0).max(1.0);
    let slopes = [end_to_end, axis.from as f64 / outputs, 0.5];
    let possible: Vec<[i64; 2]> = (0..axis.len()).map(|output| possible_starts(axis, output)).collect();
    (0..=15).flat_map(|shift| slopes.map(|slope| ((slope * f64::from(1 << shift)).round() as i64, shift))).find_map(
        |(factor, shift)| {
            let addends = (0..).zip(&possible).map(|(index, [first, last])| {
                [(first << shift) - factor * index, ((last + 1) << shift) - 1 - factor * index]
            });
            let [least, most] = addends.reduce(|a, b| [a[0].max(b[0]), a[1].min(b[1])])?;
            // Patches reach a little past the picture, and the product must not overflow there.
            let fits = factor.abs() * (starts.len() as i64 + 64) + least.abs() < 1 << 30;
            (fits && least <= most).then_some((factor as i32, least as i32, shift))
        },
    )
}

/// The outputs of more than half of an axis whose starts follow each other, and what is added to give those.
fn long_run(axis: &Axis) -> Option<([i32; 2], i32)> {
    let shift = |output: usize| axis.starts[output] as i32 - output as i32;
    let middle = axis.len() / 2;
    let is_in_run = |&output: &usize| shift(output) == shift(middle);
    let (first, last) =
        ((0..=middle).rev().take_while(is_in_run).last()?, (middle..axis.len()).take_while(is_in_run).last()?);
    (last - first >= middle).then_some(([first as i32, last as i32 + 1], shift(middle)))
}

/// What an axis allows, worked out once for all the pixels of a patch.
#[derive(Clone, Copy)]
pub(in crate::engine::cuda::codegen) struct AxisFacts {
    pub(in crate::engine::cuda::codegen) formula: Option<Formula>,
    pub(super) long_run: Option<([i32; 2], i32)>,
    /// Every output has the same weights.
    pub(super) is_uniform: bool,
    pub(super) overshoots: bool,
}

impl AxisFacts {
    pub(in crate::engine::cuda::codegen) fn of(axis: &Axis) -> Self {
        let overshoots = axis.weights.iter().any(|&weight| weight < 0);
        let facts = Self { formula: formula(axis), long_run: long_run(axis), is_uniform: false, overshoots };
        let is_uniform = facts.weights(axis, axis.taps).chunks(axis.taps).all(|run| axis.weights.starts_with(run));
        Self { is_uniform, ..facts }
    }

    /// The first input that the kernel reads for `output`.
    fn start(&self, axis: &Axis, output: usize) -> i32 {
        let by_formula = |(factor, addend, shift): Formula| (factor * output as i32 + addend) >> shift;
        self.formula.map_or(axis.starts[output] as i32, by_formula)
    }

    /// The first and last input that the kernel reads for `outputs`, which may lie outside.
    pub(in crate::engine::cuda::codegen) fn reach(&self, axis: &Axis, outputs: Range<usize>) -> [i32; 2] {
        let starts = outputs.map(|output| self.start(axis, output));
        [starts.clone().min().unwrap_or(0), starts.max().unwrap_or(0) + axis.taps as i32 - 1]
    }

    /// For each output, the weights of `slots` inputs from its start on.
    pub(super) fn weights(&self, axis: &Axis, slots: usize) -> Vec<i16> {
        let mut weights = vec![0; axis.len() * slots];
        for (output, slots) in weights.chunks_mut(slots).enumerate() {
            for (input, weight) in axis.run(output).filter(|&(_, weight)| weight != 0) {
                slots[(input as i32 - self.start(axis, output)) as usize] = weight;
            }
        }
        weights
    }
}
