use std::path::PathBuf;
use std::sync::Arc;

use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, Sampler, StageError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::map::Map;
use super::moves::checked;
use super::sampling::{Sampling, WarpBorder, WarpMethod};
use crate::ops::Files;
use crate::{Error, keys};

/// Takes each pixel from where a map says. The camera model does not follow.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Remap {
    map: Arc<Map>,
    /// Linear by default.
    pub method: WarpMethod,
    /// What lies outside the input. Constant by default.
    pub border: WarpBorder,
    /// A constant border's grey, or its red, green and blue, in the picture's own depth. Black by default, and opaque.
    pub fill: Vec<f64>,
}

impl Remap {
    /// Gives pictures of `size`. `points` has each pixel's x and y in the input, row by row.
    pub fn new(size: Size, points: Vec<[f32; 2]>) -> Self {
        Self {
            map: Arc::new(Map { size, points }),
            method: WarpMethod::Linear,
            border: WarpBorder::Constant,
            fill: Vec::new(),
        }
    }
}

/// Takes each pixel of any picture but a mosaic from where a map says, as OpenCV's `remap`. The output has the map's
/// size. The camera model does not follow.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Keys {
    /// A .npy file of height x width x 2 floats: each pixel's x and y in the input, where pixel centres are whole
    /// numbers. A NaN lies outside, beyond the top-left corner.
    map: PathBuf,
    /// Linear by default.
    #[serde(default)]
    method: WarpMethod,
    /// What lies outside the input. Constant by default.
    #[serde(default)]
    border: WarpBorder,
    /// A constant border's grey, or its red, green and blue, in the picture's own depth. Black by default, and opaque.
    #[serde(default, deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<f64>")]
    fill: Vec<f64>,
}

impl Keys {
    pub(super) fn build(self, files: &mut Files) -> Result<Box<dyn Operation>, Error> {
        let map = Map::load(&files.input(&self.map)).map_err(|error| error.at_key("map"))?;
        Ok(Box::new(Remap { map: Arc::new(map), method: self.method, border: self.border, fill: self.fill }))
    }
}

impl Operation for Remap {
    fn name(&self) -> &'static str {
        "remap"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let (map, size) = (self.map.clone(), checked(self.map.size)?);
        if map.points.len() as u64 != size.area() {
            let message = format!("a map of {size} has {} points", map.points.len());
            return Err(StageError::new(message, format!("give {}, one for each pixel", size.area())).at("map"));
        }
        let sampling = Sampling { method: self.method, border: self.border, fill: &self.fill };
        let channels = sampling.channels(&inputs[0], size, lowering, |to_pixels, to_samples| {
            let map = map.clone();
            // Infinities would become NaNs on their way through a matrix.
            Sampler::new(move |sample| to_samples.of(map.at(to_pixels.of(sample)).map(|at| at.clamp(-1e9, 1e9))))
        })?;
        let back = move |point: [f64; 2]| map.at(point.map(|at| at - 0.5)).map(|at| at + 0.5);
        Ok(Picture::new(inputs[0].spec.warped(size, None, back), channels))
    }
}
