//! The instructions that an Arm core needs for a program.
//!
//! The rates are from the counts of stages alone, by `tools/peers/instructions.py --stages`. The jobs check them.

use crate::primitive::{Gradient, Node, Order, Primitive, Program, Spatial};
use crate::surface::Element;

/// What llvm-mca expects of the jobs' hot loops on a Cortex-A78.
pub(super) const CYCLES_AN_INSTRUCTION: f64 = 0.6;
/// For each sample of a gradient, whose derivatives are not computed.
const GRADIENT: f64 = 1.5;

/// For each sample of its result.
fn rate(program: &Program, node: &Node) -> f64 {
    let work = node.primitive.work();
    let arithmetic = work.map_or(0.0, |work| work.arithmetic as f64);
    let lookups = work.map_or(0.0, |work| work.lookups as f64);
    let bytes = node.element.bytes() as f64;
    match &node.primitive {
        Primitive::Load { .. } | Primitive::Pad { .. } => 0.1,
        Primitive::Threshold(_) | Primitive::Combine(_) => 0.25 * bytes,
        Primitive::Means(_) => 0.4,
        Primitive::Matrix(_) => 0.55 * (node.inputs.len() + 1) as f64,
        Primitive::Gain(_) | Primitive::Scale(_) | Primitive::Cast => 1.5,
        Primitive::Table(_) if [program.feeder(node).element, node.element] == [Element::U8; 2] => 0.9,
        Primitive::Table(_) => 3.1,
        Primitive::Formula(_) => 0.5 * arithmetic + 3.1 * lookups,
        Primitive::Spatial(Spatial::Rank(rank)) if rank.order != Order::Median => 0.2 * bytes * arithmetic.min(14.0),
        Primitive::Spatial(Spatial::Rank(_)) => 0.15 * bytes * arithmetic,
        Primitive::Spatial(Spatial::Stencil(_) | Spatial::Mean(_)) => 0.35 * arithmetic,
        Primitive::Spatial(_) => 0.45 * arithmetic,
        Primitive::Resample(resample) if resample.is_pick() => 0.3,
        Primitive::Resample(resample) => {
            let columns = resample.across.from as f64 / resample.across.len() as f64;
            0.6 + resample.across.taps as f64 + 0.35 * resample.down.taps as f64 * columns
        }
        // A map's points lie close together as a rule, and an affine warp's are worked out as it goes.
        Primitive::Gather(warp) if warp.slopes().is_none() => 3.0 + 3.0 / node.lanes as f64,
        Primitive::Gather(_) => 5.0 + 10.0 / node.lanes as f64,
    }
}

pub(super) fn instructions(program: &Program) -> f64 {
    let mut rates: Vec<f64> = program.nodes.iter().map(|node| rate(program, node)).collect();
    for gradient in program.nodes.iter().filter_map(|node| Gradient::ending_in(program, node)) {
        rates[gradient.stencil] = GRADIENT / 2.0;
    }
    rates.iter().zip(program.needed_samples()).map(|(rate, samples)| rate * samples as f64).sum()
}
