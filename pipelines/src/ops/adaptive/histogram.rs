use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Tile;
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::counting::{Finish, count, counted};
use super::samples::Samples;

/// A block's shared memory holds four channels of these.
const MOST_BINS: u32 = 2048;

/// Counts an unsigned picture's values, into `f32` with a column for each bin and a row for each channel: R, G, B, A, or
/// Y, U, V, or a mosaic's three colours. Counts are exact up to 16,777,216.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Histogram {
    /// From 1 to 2048, of equal width, over all the values of the input's depth. 256 by default.
    pub bins: u32,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { bins: 256 }
    }
}

const ON_GPU: &str = "
INLINE void finish(const Surfaces& s, const u32* counts) {
    for (int at = threadIdx.x; at < CHANNELS * BINS; at += THREADS) s.output().row<float>(at / BINS)[at % BINS] = counts[at];
}";

impl Operation for Histogram {
    fn name(&self) -> &'static str {
        "histogram"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        if !(1..=MOST_BINS).contains(&self.bins) {
            let message = format!("a histogram cannot have {} bins", self.bins);
            return Err(StageError::new(message, format!("use 1 to {MOST_BINS}")).at("bins"));
        }
        let (samples, bins) = (Samples::of(&inputs[0])?, self.bins as usize);
        let on_cpu = move |tile: &mut Tile| {
            for (channel, bin) in tile.rows().flat_map(|channel| (0..bins).map(move |bin| (channel, bin))) {
                tile.row_mut(0, channel)[bin] = count(tile, channel * bins + bin) as f32;
            }
        };
        let output = FrameSpec::new(Format::F32, Size::new(self.bins, samples.channels as u32));
        counted(&samples, bins, Finish { name: "histogram", output, on_cpu, on_gpu: ON_GPU }, lowering)
    }
}
