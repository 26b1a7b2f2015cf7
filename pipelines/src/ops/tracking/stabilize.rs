//! The `stabilize` stage.

use planeflow::FrameSpec;
use planeflow::Size;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use planeflow::surface::Format;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fit::{IDENTITY, Matrix, Model, Moves, Pair, product};
use crate::ops::items::{room, take};
use crate::ops::{WarpBorder, WarpPerspective, within};

/// In pixels. Tracks that miss the camera's move by more are on things that move by themselves.
const TOLERANCE: f64 = 1.0;

/// Steadies 8-bit grey, RGB or planar YUV by its tracks: `inputs = [picture, tracks]`. It takes out the shifts, turns and
/// zooms that most tracks share, and follows a pan with a lag. It adds no delay.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct Stabilize {
    /// About how many frames the picture takes to follow the camera. From 1 to 10000, and 30 by default.
    #[schemars(extend("live" = true))]
    pub lag: f64,
    /// The share of the picture that is cut off each side, as room for it to move in. From 0 to 0.4, and 0.05 by default.
    #[schemars(extend("live" = true))]
    pub margin: f64,
}

impl Default for Stabilize {
    fn default() -> Self {
        Self { lag: 30.0, margin: 0.05 }
    }
}

/// `matrix`, when `share` of its difference from the identity is kept.
fn weakened(matrix: Matrix, share: f64) -> Matrix {
    [0, 1, 2].map(|row| [0, 1, 2].map(|at| IDENTITY[row][at] + share * (matrix[row][at] - IDENTITY[row][at])))
}

/// Keeps as much of `view`, which goes from the steady picture to the frame, as leaves it within the frame.
fn within_frame(view: Matrix, middle: [f64; 2], margin: f64) -> Matrix {
    let mut share: f64 = 1.0;
    for corner in [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]] {
        let [x, y] = [0, 1].map(|axis| middle[axis] * (1.0 + corner[axis] * (1.0 - 2.0 * margin)));
        for axis in 0..2 {
            let outward = (view[axis][0] * x + view[axis][1] * y + view[axis][2] - [x, y][axis]) * corner[axis];
            let room = 2.0 * margin * middle[axis];
            if margin > 0.0 && outward > room {
                share = share.min(room / outward);
            }
        }
    }
    weakened(view, share)
}

impl Operation for Stabilize {
    fn name(&self) -> &'static str {
        "stabilize"
    }

    fn inputs(&self) -> usize {
        2
    }

    fn takes_content(&self, input: usize) -> bool {
        input == 1
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let [picture, tracks] = [&inputs[0], &inputs[1]];
        let moves = Moves::of(tracks)?;
        let size = picture.spec.size;
        let corners = [[0.0; 2], [size.width.into(), 0.0], [0.0, size.height.into()]];
        if corners.iter().any(|&corner| picture.spec.to_source(corner) != tracks.spec.to_source(corner)) {
            let help = "track the very picture, or one that differs only in its format";
            return Err(StageError::new("its tracks are in another picture's pixels", help).at("inputs"));
        }
        let kept = 1.0 - within("lag", self.lag, 1.0..=10_000.0)?.recip();
        let margin = within("margin", self.margin, 0.0..=0.4)?;
        let middle = [size.width, size.height].map(|side| f64::from(side - 1) / 2.0);
        let zoom = 1.0 - 2.0 * margin;
        let cut = [[zoom, 0.0, middle[0] * (1.0 - zoom)], [0.0, zoom, middle[1] * (1.0 - zoom)], IDENTITY[2]];
        let capacity = moves.list.capacity();
        let routine =
            Routine::new("steady").undivided().with_scratch(room::<Pair>(capacity)).with_state(room::<Matrix>(1));
        let routine = routine.on_cpu(move |tile| {
            let pairs = moves.read(tile.input(0), take(&mut tile.scratch(), capacity));
            let moved = Model::Similarity.fit(pairs, TOLERANCE, 0).map_or(IDENTITY, |(matrix, _)| matrix);
            let view: &mut Matrix = &mut take(&mut tile.state(), 1)[0];
            // State starts as zeros.
            let before = if view[2][2] == 0.0 { IDENTITY } else { *view };
            *view = within_frame(weakened(product(moved, before), kept), middle, margin);
            for (y, row) in product(*view, cut).into_iter().enumerate() {
                tile.row_mut(0, y).copy_from_slice(&row.map(|entry| entry as f32));
            }
        });
        let matrix = lowering.routine(routine, &[tracks], FrameSpec::new(Format::F32, Size::new(3, 3)))?;
        let mut warp = WarpPerspective::new([[f64::NAN; 3]; 3]);
        warp.inverse = true;
        warp.border = WarpBorder::Replicate;
        warp.lower(&[picture.clone(), matrix], lowering)
    }
}
