use planeflow::FrameSpec;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::surface::{Layout, Tiling};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Error, keys};

/// Changes where a picture's bytes lie, never their values. It is `layout` in a pipeline file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Relayout {
    /// The tiling to give.
    pub to: Tiling,
    /// The pitch in bytes: none for the least, one for all planes, or one for each.
    pub pitch: Vec<usize>,
}

impl Relayout {
    /// Lays the picture out as `to`, with the least pitch.
    pub fn new(to: Tiling) -> Self {
        Self { to, pitch: Vec::new() }
    }
}

/// Changes where a picture's bytes lie, for a sink. Other stages read any layout in place, and need no such stage.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Keys {
    /// The layout to give.
    to: keys::TilingKey,
    /// GOBs (8 rows each) in a block: 1, 2, 4, 8, 16 or 32. Block-linear needs it.
    block_height: Option<u32>,
    /// The order of the bytes inside a GOB: "tegra", as on TX2 and by default, or "turing", as on Orin's GPU.
    gob: Option<keys::GobKey>,
    /// Bytes from one row to the next, for all planes or for each. By default the least that fits.
    #[serde(default, deserialize_with = "keys::numbers")]
    #[schemars(with = "keys::Numbers<usize>")]
    pitch: Vec<usize>,
}

impl Keys {
    pub(super) fn build(self) -> Result<Box<dyn Operation>, Error> {
        Ok(Box::new(Relayout { to: self.to.with(self.block_height, self.gob)?, pitch: self.pitch }))
    }
}

impl Operation for Relayout {
    fn name(&self) -> &'static str {
        "layout"
    }

    fn lower(&self, inputs: &[Picture], _: &mut Lowering) -> Result<Picture, StageError> {
        Ok(inputs[0].clone())
    }

    fn layout(&self, spec: &FrameSpec) -> Result<Layout, StageError> {
        keys::layout(spec.format, spec.size, self.to, &self.pitch)
    }
}
