//! What operations are made of.
//!
//! An [`Operation`] describes its result through a [`Lowering`], one primitive at a time. Engines implement only the
//! primitives, with identical arithmetic, so every operation fuses and gives the same bytes everywhere.

mod axis;
mod crop;
pub(crate) mod formula;
pub mod ir;
mod lowering;
mod masks;
mod means;
mod operation;
mod passes;
mod point;
mod program;
mod reads;
mod rewrite;
pub(crate) mod scalar;
mod spatial;
mod warp;

pub use axis::Axis;
pub(crate) use axis::{Resample, WEIGHT_BITS};
pub use formula::{Formula, Operand, Value};
pub(crate) use ir::Primitive;
pub use lowering::Lowering;
pub(crate) use means::{MAX_MEANS, Means};
pub use operation::{Absent, Operation, Picture};
pub(crate) use passes::{Computation, Lowered, Pass};
pub use point::Combine;
pub(crate) use point::{Gain, Matrix, Table};
pub use program::Channel;
pub(crate) use program::{Node, Program};
pub(crate) use reads::Operations;
pub(crate) use rewrite::Padding;
pub(crate) use spatial::*;
pub use spatial::{Border, Convolution, Filter, Rank, Stencil};
pub use warp::Sampler;
pub(crate) use warp::{OUTSIDE, Slope, Warp};

pub use crate::error::StageError;
pub(crate) use crate::routine::MAX_INPUTS;

/// The surfaces of a launch beside its output.
pub(crate) const MAX_OPERANDS: usize = MAX_INPUTS + MAX_MEANS;

/// The place of a pixel in its 2x2 cell, which indexes per-phase parameters.
pub(crate) fn phase(x: usize, y: usize) -> usize {
    x % 2 + y % 2 * 2
}

/// Scales `values` by `2^shift` and rounds them so that their sum is also rounded right, which keeps grey grey.
fn quantize_keeping_sum(values: &[f64], shift: u32) -> Vec<i64> {
    let exact: Vec<f64> = values.iter().map(|value| value * f64::from(1u32 << shift)).collect();
    let mut rounded: Vec<i64> = exact.iter().map(|value| value.round() as i64).collect();
    let missing = exact.iter().sum::<f64>().round() as i64 - rounded.iter().sum::<i64>();
    let mut order: Vec<usize> = (0..values.len()).collect();
    let shortfall = |index: usize| (exact[index] - rounded[index] as f64) * missing.signum() as f64;
    order.sort_by(|&a, &b| shortfall(b).total_cmp(&shortfall(a)));
    for &index in order.iter().take(missing.unsigned_abs() as usize) {
        rounded[index] += missing.signum();
    }
    rounded
}
