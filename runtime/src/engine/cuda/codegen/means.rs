//! Means: each thread adds up its own pixels, and the last block to end divides.

use super::emitter::{Emitter, Tables};
use super::evaluate::{At, Evaluator, by_phase};
use crate::hal::Bound;
use crate::primitive::phase;
use crate::surface::MAX_PLANES;

pub(super) fn declare(bound: &Bound, emitter: &mut Emitter) {
    for (node, _) in bound.program.means() {
        emitter.line(format!("u32 sums{node}[{}] = {{}};", bound.program.nodes[node].size.height));
    }
}

impl Evaluator<'_> {
    /// Adds one of the patch's pixels to the sums, if it lies in the picture.
    pub(super) fn add_to_means(&mut self, at: At) {
        let program = &self.bound.program;
        for (node, means) in program.means() {
            let inside = format!("{} && {}", at[0].inside(means.size.width), at[1].inside(means.size.height));
            for (value, rows) in self.channels(&program.nodes[node].inputs, at, true).iter().zip(&means.rows) {
                for row in (0..MAX_PLANES).filter(|row| rows.contains(row)) {
                    let share = |[x, y]: [usize; 2]| if rows[phase(x, y)] == row { &value.name } else { "0" };
                    let share = by_phase(self.emitter, at, |_, site| share(site).into());
                    if share != "0" {
                        self.emitter.line(format!("sums{node}[{row}] += {inside} ? {share} : 0;"));
                    }
                }
            }
        }
    }
}

/// Every thread of every block must come to this code.
pub(super) fn finish(bound: &Bound, emitter: &mut Emitter, tables: &mut Tables, threads: usize) {
    let beside = bound.inputs[bound.inputs.len() - bound.beside()..].iter().enumerate();
    let columns = beside.map(|(index, layout)| (format!("s.beside[{index}]"), layout));
    for ((node, means), (surface, layout)) in
        bound.program.means().zip(columns.chain([("s.output".into(), &bound.output)]))
    {
        let plane = &layout.planes()[0];
        let divisors: Vec<f64> = (0..plane.rows).map(|row| means.divisor(row) as f64).collect();
        let divisors = tables.add("double", &divisors);
        let totals = tables.add("u64", &[0u64; MAX_PLANES + 1]);
        let column = format!("{surface} + {}, {}", plane.offset, plane.pitch);
        emitter.line(format!("give_means<{threads}>(sums{node}, (u64*)({totals}), {divisors}, {column});"));
    }
}
