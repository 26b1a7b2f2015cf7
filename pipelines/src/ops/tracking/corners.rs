use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Element, Format};
use schemars::JsonSchema;
use serde::Deserialize;

use super::follow::Moves;
use super::gather::Gather;
use super::grid::Grid;
use super::lens::Lens;
use super::scores::SPAN;
use super::search::Search;
use crate::List;
use crate::ops::{within, wrong_format};

pub(super) const CELL: u32 = 32;

/// How a corner is scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CornerMethod {
    /// As OpenCV's `FAST` with arcs of 9 in 16, in grey levels.
    Fast,
    /// As OpenCV's `cornerHarris` with a block and an aperture of 3, and k = 0.04.
    Harris,
    /// As OpenCV's `cornerMinEigenVal` and `goodFeaturesToTrack`, with a block and an aperture of 3.
    #[default]
    ShiTomasi,
}

/// Lists the strongest corner in each cell of a grid over `gray8` or YUV: its `x`, `y` and `score`, and with a
/// calibration its `undistorted_x` and `undistorted_y`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[serde(default)]
#[non_exhaustive]
pub struct Corners {
    /// Shi and Tomasi's by default. Scores are in OpenCV's units.
    pub method: CornerMethod,
    /// The least score. By default 20 for FAST, 0.000002 for Harris and 0.001 for Shi-Tomasi, which are about alike.
    pub threshold: Option<f64>,
    /// The side of a cell, from 4 to 256 pixels. 32 by default.
    pub cell: u32,
    /// A corner is dropped if a stronger cell's is nearer than this. Up to `cell`, and half of that by default.
    pub min_distance: Option<f64>,
    /// The most corners. The strongest are kept, and the rest counted as overflow. By default one for each cell.
    pub capacity: Option<usize>,
}

impl Default for Corners {
    fn default() -> Self {
        Self { method: CornerMethod::default(), threshold: None, cell: CELL, min_distance: None, capacity: None }
    }
}

/// A picture whose first plane is the brightness of `input`.
pub(in crate::ops) fn brightness(input: &Picture) -> Result<Picture, StageError> {
    let format = input.spec.format;
    if format != Format::Gray8 && !(format.is_yuv() && format.element() == Element::U8) {
        Err(wrong_format(input, "gray8 or 8-bit YUV", Format::Gray8))
    } else if format.components().next().is_some_and(|luma| luma.lanes == 1) {
        Ok(input.clone())
    } else {
        Ok(Picture::new(input.spec.with_format(Format::Gray8), input.channels[..1].into()))
    }
}

impl Corners {
    /// The two passes that list corners of `input`, beside any tracks.
    pub(super) fn passes(&self, input: &Picture, has_tracks: bool) -> Result<(Search, Gather), StageError> {
        let Self { method, threshold, capacity, .. } = *self;
        let threshold = match method {
            CornerMethod::Fast => within("threshold", threshold.unwrap_or(20.0), 1.0..=254.0)?.ceil(),
            CornerMethod::Harris => within("threshold", threshold.unwrap_or(2e-6), 1e-15..=1.0)?,
            CornerMethod::ShiTomasi => within("threshold", threshold.unwrap_or(1e-3), 1e-8..=1.0)?,
        } as f32;
        let cell = within("cell", self.cell, 4..=SPAN as u32)?;
        // Tracks that move leave cells free, and so grow as dense as this lets them.
        let min_distance = self.min_distance.unwrap_or(f64::from(cell) * if has_tracks { 0.75 } else { 0.5 });
        let min_distance = within("min_distance", min_distance, 0.0..=cell.into())? as f32;
        let unusable =
            || StageError::new("it cannot undo this camera's distortion", "put `undistort` before it").at("op");
        let lens = input.spec.camera.as_ref().map(|camera| Lens::of(camera).ok_or_else(unusable)).transpose()?;
        let size = input.spec.size;
        let grid = Grid { picture: [size.width as usize, size.height as usize], cell: cell as usize };
        let roomy = (grid.count() << usize::from(has_tracks)).min(List::MAX_CAPACITY);
        let capacity = capacity.unwrap_or(roomy);
        let moves = has_tracks.then_some(Moves { capacity });
        Ok((Search { grid, method, threshold, moves }, Gather { grid, min_distance, capacity, moves, lens }))
    }
}

impl Operation for Corners {
    fn name(&self) -> &'static str {
        "corners"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let picture = brightness(&inputs[0])?;
        let (search, gather) = self.passes(&picture, false)?;
        let list = gather.spec(&inputs[0].spec)?;
        let bests = lowering.routine(search.routine(), &[&picture], search.grid.spec())?;
        lowering.routine(gather.routine(), &[&bests], list)
    }
}
