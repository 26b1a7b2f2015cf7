//! A stage that is a Rust function over tiles, since each pixel depends on the result before it.

use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Routine, Tile};
use schemars::JsonSchema;
use serde::Deserialize;

/// Turns `gray8` into black and white, and carries each pixel's error along its row.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu"]))]
pub(crate) struct Dither {}

fn dither(tile: &mut Tile) {
    for y in tile.rows() {
        let (grays, mut error) = (tile.input(0).row::<u8>(0, y), 0);
        for (dot, &gray) in tile.row_mut::<u8>(0, y).iter_mut().zip(grays) {
            error += i32::from(gray);
            *dot = if error > 127 { 255 } else { 0 };
            error -= i32::from(*dot);
        }
    }
}

impl Operation for Dither {
    fn name(&self) -> &'static str {
        "dither"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        crate::require_gray8(&inputs[0])?;
        lowering.routine(Routine::new("dither").on_cpu(dither), &[&inputs[0]], inputs[0].spec.clone())
    }
}
