use std::ops::{AddAssign, Range};

use bytemuck::Pod;
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Input, Routine, Tile};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};
use schemars::JsonSchema;
use serde::Deserialize;

use super::samples::{Pattern, Samples, rows_of_plane};

/// Gives an unsigned picture's minimum, maximum, mean and standard deviation, as four columns of `f32`. There is a row
/// for each channel, as in `histogram`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Statistics {}

pub(super) const MEAN_COLUMN: u32 = 2;

/// A channel's counters. All start at zero, so the minimum is kept as the most that a sample lies under 65535.
const COUNTERS: usize = 5;
const UNDER: usize = 0;
const MOST: usize = 1;
const SUM: usize = 2;
const SQUARES: usize = 3;
const COUNT: usize = 4;

/// A multiple of every pattern's lanes, and of a vector's.
const COLUMNS: usize = 96;
/// Of the longest rows, this many keep a column's sums within 32 bits, and so do its squares of bytes.
const ROWS: usize = 64;

/// Samples summed side by side, which the compiler turns into vectors.
struct Columns<T, Square> {
    least: [T; COLUMNS],
    most: [T; COLUMNS],
    sums: [u32; COLUMNS],
    squares: [Square; COLUMNS],
    counts: [u32; COLUMNS],
}

impl<T: Pod + Ord + Into<u32>, Square: Pod + From<u32> + AddAssign + Into<u64>> Columns<T, Square> {
    #[inline(always)]
    fn add(&mut self, run: &[T]) {
        for (column, &sample) in (0..COLUMNS).zip(run) {
            let value: u32 = sample.into();
            (self.least[column], self.most[column]) = (self.least[column].min(sample), self.most[column].max(sample));
            self.sums[column] += value;
            self.squares[column] += (value * value).into();
        }
    }

    /// Adds rows whose samples take turns among `channels`.
    #[inline(always)]
    fn tally<'a>(white: T, rows: impl Iterator<Item = &'a [T]>, channels: &[usize], counters: &mut [u64]) {
        let (most, sums, squares, counts) = bytemuck::Zeroable::zeroed();
        let (mut columns, mut whole_runs) = (Self { least: [white; COLUMNS], most, sums, squares, counts }, 0);
        for row in rows {
            let (runs, rest) = row.as_chunks::<COLUMNS>();
            for run in runs {
                columns.add(run);
            }
            columns.add(rest);
            columns.counts[..rest.len()].iter_mut().for_each(|count| *count += 1);
            whole_runs += runs.len() as u32;
        }
        for (column, channel) in (0..COLUMNS).zip(channels.iter().cycle()) {
            let (own, count) = (&mut counters[channel * COUNTERS..], whole_runs + columns.counts[column]);
            if count > 0 {
                own[UNDER] = own[UNDER].max(65535 - u64::from(columns.least[column].into()));
                own[MOST] = own[MOST].max(columns.most[column].into().into());
                own[SUM] += u64::from(columns.sums[column]);
                own[SQUARES] += columns.squares[column].into();
                own[COUNT] += u64::from(count);
            }
        }
    }
}

#[inline(always)]
fn tally(patterns: &[Pattern], is_wide: bool, input: Input, rows: Range<usize>, counters: &mut [u64]) {
    let layout = input.layout();
    for (plane, Pattern { lanes, channels }) in patterns.iter().enumerate() {
        let rows = rows_of_plane(&rows, layout.size().height as usize, layout.planes()[plane].rows());
        let period = if channels[0] == channels[1] { 1 } else { 2 };
        for first in rows.clone().step_by(ROWS).flat_map(|first| first..first + period) {
            let end = (first - (first - rows.start) % ROWS + ROWS).min(rows.end);
            let (rows, channels) = ((first..end).step_by(period), &channels[first % 2][..*lanes]);
            if is_wide {
                Columns::<u16, u64>::tally(u16::MAX, rows.map(|y| input.row(plane, y)), channels, counters);
            } else {
                Columns::<u8, u32>::tally(u8::MAX, rows.map(|y| input.row(plane, y)), channels, counters);
            }
        }
    }
}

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
            move |inputs, rows, counters| tally(&patterns, is_wide, inputs[0], rows, counters),
        );
        // SAFETY: it writes the counters, and four floats for each channel.
        let routine = unsafe { samples.on_gpu(routine, include_str!("statistics.cuh"), counters * size_of::<u64>()) }?;
        lowering.routine(routine, &[&samples.picture], FrameSpec::new(Format::F32, Size::new(4, samples.channels as u32)))
    }
}
