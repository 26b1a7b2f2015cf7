//! How an operation asks for a warp.

use std::sync::Arc;

use super::Warp;
use crate::Size;
use crate::frame::PointMap;
use crate::primitive::lowering::checked;
use crate::primitive::{Channel, Lowering, Primitive, StageError};

/// Where each pixel of a warp lies in its input, and how it is read there. Pixel centres are whole numbers.
///
/// By default the input is interpolated bilinearly at 256ths of a pixel, and is 0 outside. So is a point that is not
/// a number.
#[derive(Clone)]
pub struct Sampler {
    pub(super) to_source: PointMap,
    pub(super) matrix: Option<[[f64; 3]; 2]>,
    pub(super) is_nearest: bool,
    pub(super) replicates: bool,
}

impl Sampler {
    /// Pixel `p` is the input at `to_source(p)`. Engines keep a map of the points.
    pub fn new(to_source: impl Fn([f64; 2]) -> [f64; 2] + Send + Sync + 'static) -> Self {
        Self { to_source: Arc::new(to_source), matrix: None, is_nearest: false, replicates: false }
    }

    /// Pixel `(x, y)` is the input at `matrix * (x, y, 1)`. Engines compute the points, which saves reading a map.
    pub fn affine(matrix: [[f64; 3]; 2]) -> Self {
        Self { matrix: Some(matrix), ..Self::new(move |[x, y]| matrix.map(|[a, b, c]| a * x + b * y + c)) }
    }

    /// Copies the nearest pixel, with halves going up.
    pub fn nearest(self) -> Self {
        Self { is_nearest: true, ..self }
    }

    /// Moves points that lie outside to the input's edge. A point that is not a number goes to the first pixel.
    pub fn replicating(self) -> Self {
        Self { replicates: true, ..self }
    }
}

impl Lowering {
    /// Pictures of `size` whose pixels `sampler` takes from the inputs.
    pub fn warp(&mut self, inputs: &[Channel], size: Size, sampler: Sampler) -> Result<Vec<Channel>, StageError> {
        let ((source, element), is_nearest) = (self.describe(inputs)?, sampler.is_nearest);
        let primitive = Primitive::Gather(Arc::new(Warp::new(sampler, source, checked(size)?)));
        if is_nearest {
            return Ok(self.push(primitive, inputs, (size, element), inputs.len()));
        }
        self.blend(primitive, inputs, (size, element), inputs.len())
    }

    /// Pixel `p` of the result is the input at `to_source(p)`, as [`Sampler::new`] reads it.
    pub fn gather(
        &mut self,
        inputs: &[Channel],
        size: Size,
        to_source: impl Fn([f64; 2]) -> [f64; 2] + Send + Sync + 'static,
    ) -> Result<Vec<Channel>, StageError> {
        self.warp(inputs, size, Sampler::new(to_source))
    }
}
