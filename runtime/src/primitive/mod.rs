//! What operations are made of.
//!
//! An [`Operation`] describes its result through a [`Lowering`], one primitive at a time. Engines implement only the
//! primitives, with identical arithmetic, so every operation fuses and gives the same bytes everywhere.

mod axis;
mod crop;
pub(crate) mod formula;
mod lowering;
mod operation;
mod passes;
mod point;
mod program;
mod reads;
mod rewrite;
pub(crate) mod scalar;
mod spatial;
mod warp;

use std::sync::Arc;

pub use axis::Axis;
pub(crate) use axis::{Resample, WEIGHT_BITS};
pub use formula::{Formula, Operand, Value};
pub use lowering::Lowering;
pub use operation::{Operation, Picture};
pub(crate) use passes::{Computation, Lowered, Pass};
pub use point::Combine;
pub(crate) use point::{Gain, Matrix, Table};
pub use program::Channel;
pub(crate) use program::{Node, Program};
pub(crate) use reads::Operations;
pub(crate) use rewrite::Padding;
pub use spatial::*;
pub use warp::Sampler;
pub(crate) use warp::{OUTSIDE, Slope, Warp};

use crate::Rect;
pub use crate::error::StageError;
pub(crate) use crate::routine::MAX_INPUTS;

/// One step of a [`Program`]. `scalar` defines what each computes.
#[derive(Clone, Debug)]
pub(crate) enum Primitive {
    /// A plane of an input surface, read as interleaved lanes.
    Load {
        input: usize,
        plane: usize,
    },
    Matrix(Matrix),
    Gain(Gain),
    Table(Arc<Table>),
    /// 255 above the level, else 0.
    Threshold(f32),
    /// An integer times a float, plus a float.
    Scale([f32; 2]),
    /// Between the two kinds of float.
    Cast,
    Combine(Combine),
    Formula(Arc<formula::Expression>),
    Spatial(Spatial),
    Resample(Arc<Resample>),
    Gather(Arc<Warp>),
    /// The input placed at `inner`, and around it each lane's `fill`, as a sample's bits.
    Pad {
        inner: Rect,
        fill: Vec<u32>,
    },
}

impl Primitive {
    /// Whether a pixel depends only on the same pixel of the inputs, and not on where it lies.
    pub(crate) fn is_placeless(&self) -> bool {
        match self {
            Self::Matrix(_) | Self::Table(_) | Self::Threshold(_) | Self::Scale(_) | Self::Cast | Self::Combine(_) => {
                true
            }
            Self::Formula(expression) => expression.is_placeless,
            Self::Gain(gain) => !gain.is_phased(),
            Self::Load { .. } | Self::Spatial(_) | Self::Resample(_) | Self::Gather(_) | Self::Pad { .. } => false,
        }
    }

    /// The window that it reads around each pixel, if it reads one.
    pub(crate) fn neighbourhood(&self) -> Option<Neighbourhood> {
        match self {
            Self::Spatial(spatial) => Some(spatial.neighbourhood()),
            Self::Formula(expression) => expression.neighbourhood(),
            _ => None,
        }
    }

    /// The work of one sample, where the primitive states its own.
    pub(crate) fn work(&self) -> Option<Work> {
        match self {
            Self::Spatial(spatial) => Some(spatial.work()),
            Self::Formula(expression) => Some(expression.work()),
            _ => None,
        }
    }

    /// How many input pixels one output pixel reads.
    pub(crate) fn taps(&self) -> usize {
        match self {
            Self::Resample(resample) => resample.across.taps * resample.down.taps,
            Self::Gather(_) => 4,
            _ => self.neighbourhood().map_or(1, Neighbourhood::area),
        }
    }
}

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
