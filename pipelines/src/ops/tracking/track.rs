use planeflow::FrameSpec;
use planeflow::primitive::{Axis, Lowering, Operation, Picture, StageError};
use planeflow::surface::Element;
use schemars::JsonSchema;
use serde::Deserialize;

use super::corners::{CELL, brightness};
use super::flow::{Flow, MAX_WINDOW, MIN_WINDOW, PIXEL};
use super::follow::{self, Moves};
use super::levels::{self, MAX_LEVELS, MAX_SIDE};
use super::{CornerMethod, Corners};
use crate::ops::within;

/// Follows corners of `gray8` or YUV from frame to frame by pyramidal Lucas-Kanade, and starts tracks in the cells that
/// have none. Beside the columns of `corners`, a track has an `id` that is never used again, its `age` in frames, its
/// move `dx` and `dy`, and the `error` of following it back.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[serde(default)]
#[non_exhaustive]
pub struct Track {
    /// How new corners are scored, as in `corners`.
    pub method: CornerMethod,
    /// A new corner's least score, as in `corners`.
    pub threshold: Option<f64>,
    /// The side of a cell, from 4 to 256 pixels. 32 by default.
    pub cell: u32,
    /// No track starts nearer than this to another, and one that comes within half of it of an older one ends. Up to
    /// `cell`, and three quarters of that by default.
    pub min_distance: Option<f64>,
    /// The most tracks. New corners that find no room are counted as overflow. By default two for each cell.
    pub capacity: Option<usize>,
    /// The side of the square that is matched, from 4 to 32 pixels. 16 by default.
    pub window: u32,
    /// The most levels of the pyramid, from 1 to 8. Each doubles the move that can be followed. 5 by default.
    pub levels: u32,
    /// A track ends if following it back misses its start by more pixels than this. 0.5 by default.
    pub max_error: f64,
    /// A track ends if its window's correlation with the last frame's is under this. From -1 to 1, and 0.6 by default.
    pub min_correlation: f64,
}

impl Default for Track {
    fn default() -> Self {
        Self {
            method: CornerMethod::default(),
            threshold: None,
            cell: CELL,
            min_distance: None,
            capacity: None,
            window: 16,
            levels: 5,
            max_error: 0.5,
            min_correlation: 0.6,
        }
    }
}

impl Track {
    fn flow(&self, size: [usize; 2]) -> Result<Flow, StageError> {
        if size.iter().any(|&side| side > MAX_SIDE) {
            let message = format!("it takes up to {MAX_SIDE} pixels a side, but its input is {}x{}", size[0], size[1]);
            return Err(StageError::new(message, "put a `resize` or a `crop` before it").at("op"));
        }
        Ok(Flow {
            levels: levels::arrange(size, within("levels", self.levels as usize, 1..=MAX_LEVELS)?),
            window: within("window", self.window as usize, MIN_WINDOW..=MAX_WINDOW)? as i32,
            tolerance: (within("max_error", self.max_error, 0.0..=MAX_SIDE as f64)? * f64::from(PIXEL)) as i32,
            likeness: within("min_correlation", self.min_correlation, -1.0..=1.0)? as f32,
        })
    }
}

/// A `list` of zeros. Every pass reads something, so this one reads a pixel of `any`.
fn empty(list: &FrameSpec, any: &Picture, lowering: &mut Lowering) -> Result<Picture, StageError> {
    let size = any.spec.size;
    let pixel = lowering.resample(&any.channels, Axis::picks(size.width, [0])?, Axis::picks(size.height, [0])?)?;
    let zero = lowering.scale(pixel[0], 0.0, 0.0, Element::F32)?;
    Ok(Picture::new(list.clone(), lowering.pad(&[zero], list.size, [0; 2], &[0.0])?))
}

impl Operation for Track {
    fn name(&self) -> &'static str {
        "track"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let Self { method, threshold, cell, min_distance, capacity, .. } = *self;
        let picture = brightness(&inputs[0])?;
        let corners = Corners { method, threshold, cell, min_distance, capacity };
        let (search, gather) = corners.passes(&picture, true)?;
        let moves = Moves { capacity: gather.capacity };
        let (flow, list) = (self.flow(search.grid.picture)?, gather.spec(&inputs[0].spec)?);

        let pyramid = lowering.routine(levels::routine(&flow.levels), &[&picture], levels::spec(&flow.levels))?;
        let last_pyramid = lowering.recall(&pyramid)?;
        lowering.keep(&last_pyramid, &pyramid)?;
        let no_tracks = empty(&list, &pyramid, lowering)?;
        let last_tracks = lowering.recall(&no_tracks)?;

        let moved =
            lowering.routine(follow::routine(flow, moves), &[&last_pyramid, &pyramid, &last_tracks], moves.spec())?;
        let bests = lowering.routine(search.routine(), &[&pyramid, &moved], search.grid.spec())?;
        let tracks = lowering.routine(gather.routine(), &[&bests, &moved, &last_tracks], list)?;
        lowering.keep(&last_tracks, &tracks)
    }
}
