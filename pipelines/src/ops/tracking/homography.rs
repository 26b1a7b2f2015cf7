//! The `homography` stage.

use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fit::{Model, Moves, Pair};
use crate::ops::geometry::MATRIX;
use crate::ops::items::{room, take};
use crate::ops::within;

/// Finds the homography that most of a list's points have moved by, such as those of `track` or `match`. It lists it as the `matrix`
/// from where they were to where they are, with the number of its `inliers`. The list is empty unless eight agree.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu"]))]
#[non_exhaustive]
pub struct Homography {
    /// A point agrees if it lies within this many pixels of where the matrix puts it. From 0.01 to 100, and 3 by default.
    #[schemars(extend("live" = true))]
    pub tolerance: f64,
    /// Decides which points are tried. The same points and seed give the same matrix on every machine. 0 by default.
    pub seed: u32,
}

impl Default for Homography {
    fn default() -> Self {
        Self { tolerance: 3.0, seed: 0 }
    }
}

impl Operation for Homography {
    fn name(&self) -> &'static str {
        "homography"
    }

    fn takes_content(&self, _input: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let moves = Moves::of(&inputs[0])?;
        let tolerance = within("tolerance", self.tolerance, 0.01..=100.0)?;
        let seed = self.seed.into();
        let capacity = moves.list.capacity();
        let routine = Routine::new("homography").undivided().with_scratch(room::<Pair>(capacity)).on_cpu(move |tile| {
            let pairs = moves.read(tile.input(0), take(&mut tile.scratch(), capacity));
            let found = Model::Homography.fit(pairs, tolerance, seed);
            let mut list = ListWriter::new(tile);
            if let Some((matrix, inliers)) = found {
                list.push_cells(&std::array::from_fn::<_, 10, _>(|at| {
                    matrix.as_flattened().get(at).map_or(inliers as f32, |&entry| entry as f32)
                }));
            }
        });
        let list = List::new("homographies", [MATRIX, ("inliers", Column::Whole)], 1)?;
        lowering.routine(routine, &[&inputs[0]], list.spec(&inputs[0].spec))
    }
}
