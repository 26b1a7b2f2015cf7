//! The primitives as an engine is given them. `scalar.rs`, beside this file, defines what each computes.

use std::sync::Arc;

pub use super::axis::Resample;
pub use super::formula::{Binary, Expression, Range, Step, Term, Unary};
pub use super::means::Means;
pub use super::point::{Gain, Matrix, Table};
pub use super::program::{Node, Program};
pub use super::spatial::{Bilateral, Mean, Neighbourhood, Order, Spatial};
pub use super::warp::Warp;
use super::{Axis, Channel, Combine, Convolution, Filter, Rank, Stencil, Work};
use crate::Rect;

/// One step of a [`Program`].
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Primitive {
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
    Formula(Arc<Expression>),
    Spatial(Spatial),
    Resample(Arc<Resample>),
    Gather(Arc<Warp>),
    /// The input placed at `inner`, and around it each lane's `fill`, as a sample's bits.
    Pad {
        inner: Rect,
        fill: Vec<u32>,
    },
    /// No node reads it, and only the CPU and the GPU are given it.
    Means(Means),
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
            _ => false,
        }
    }

    /// Whether its pixels lie elsewhere than those that they come from.
    pub(crate) fn moves_pixels(&self) -> bool {
        matches!(self, Self::Resample(_) | Self::Gather(_) | Self::Pad { .. })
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

impl Channel {
    /// Its node's place in the program, and its lane of that node.
    pub fn place(self) -> (usize, usize) {
        (self.node, self.lane)
    }
}

impl Axis {
    /// For each output, its first input and the weights from there on, with 14 fraction bits.
    pub fn runs(&self) -> impl Iterator<Item = (u32, &[i16])> {
        self.starts.iter().copied().zip(self.weights.chunks(self.taps))
    }
}

impl Stencil {
    /// Its filters, the shift after each, and whether the result is the magnitude.
    pub fn parts(&self) -> (&[Filter], u32, bool) {
        (&self.filters, self.shift, self.absolute)
    }
}

impl Filter {
    /// One set of weights, or one for each pixel of a 2x2 cell.
    pub fn weights_by_phase(&self) -> &[Vec<i16>] {
        &self.phases
    }
}

impl Convolution {
    /// Row by row.
    pub fn weights(&self) -> &[f32] {
        &self.weights
    }
}

impl Rank {
    /// Which sample it picks, and how many pixels each row of the window has on each side of the middle.
    pub fn parts(&self) -> (Order, &[usize]) {
        (self.order, &self.reaches)
    }
}
