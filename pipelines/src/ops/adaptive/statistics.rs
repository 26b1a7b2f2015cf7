use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Routine, Tile};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::moments::{COUNT, COUNTERS, MOST, SQUARES, SUM, UNDER, add_rows};
use super::samples::{Samples, strands};

/// Gives an unsigned picture's minimum, maximum, mean and standard deviation, as four columns of `f32`. There is a row
/// for each channel, as in `histogram`. A `.jsonl` sink writes them as a list.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Statistics {}

fn finish(tile: &mut Tile) {
    for channel in tile.rows() {
        let shares = |counter| tile.tallies(channel * COUNTERS + counter);
        let [under, most] = [UNDER, MOST].map(|counter| shares(counter).max().unwrap_or(0));
        let [sum, squares, count] = [SUM, SQUARES, COUNT].map(|counter| shares(counter).sum::<u64>() as f64);
        // A mosaic of one pixel lacks two colours, which then read as zero.
        let (least, mean) = (if count > 0.0 { 65535 - under } else { 0 }, sum / count.max(1.0));
        let deviation = (squares / count.max(1.0) - mean * mean).max(0.0).sqrt();
        tile.row_mut(0, channel).copy_from_slice(&[least as f32, most as f32, mean as f32, deviation as f32]);
    }
}

impl Operation for Statistics {
    fn name(&self) -> &'static str {
        "statistics"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let samples = Samples::of(&inputs[0])?;
        let (patterns, is_wide, counters) = (samples.patterns.clone(), samples.is_wide(), samples.channels * COUNTERS);
        let routine = Routine::new("statistics").on_cpu(finish).undivided().after_tally(
            counters,
            #[inline(always)]
            move |inputs, rows, counters| {
                for (plane, rows, channels) in strands(&patterns, inputs[0], rows) {
                    if is_wide {
                        add_rows::<u16>(rows.map(|y| inputs[0].row(plane, y)), channels, counters);
                    } else {
                        add_rows::<u8>(rows.map(|y| inputs[0].row(plane, y)), channels, counters);
                    }
                }
            },
        );
        // SAFETY: it writes the counters, and four floats for each channel.
        let routine = unsafe { samples.on_gpu(routine, include_str!("statistics.cuh"), counters * size_of::<u64>()) }?;
        let mut spec = FrameSpec::new(Format::F32, Size::new(4, samples.channels as u32));
        spec.tags.meaning = Some(planeflow::Meaning::Statistics);
        lowering.routine(routine, &[&samples.picture], spec)
    }
}
