//! Counting samples by value, which the histogram and the stages built on one share.

use std::ops::Range;

use planeflow::FrameSpec;
use planeflow::primitive::{Lowering, Picture, StageError};
use planeflow::routine::{Input, Routine, Tile};

use super::samples::{Pattern, Samples, strands};

/// Neighbouring samples are often equal, and one counter can be raised only every few cycles. So places in a row take
/// turns among this many tables, which is a multiple of every pattern's lanes.
const TURNS: usize = 12;

/// CUDA's `running_total`, for the kernels that turn 256 counts into a curve.
pub(super) const RUNNING_TOTAL: &str = include_str!("running_total.cuh");

/// Counts of bytes, by their place in a row.
pub(super) struct ByteCounts([[u32; 256 + 8]; TURNS]);

impl ByteCounts {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self([[0; _]; TURNS])
    }

    #[inline(always)]
    pub(super) fn add(&mut self, row: &[u8]) {
        let (runs, rest) = row.as_chunks::<TURNS>();
        for run in runs {
            self.0.iter_mut().zip(run).for_each(|(table, &value)| table[usize::from(value)] += 1);
        }
        self.0.iter_mut().zip(rest).for_each(|(table, &value)| table[usize::from(value)] += 1);
    }

    /// How often `value` was in `lane` of `lanes`.
    #[inline(always)]
    pub(super) fn of(&self, value: usize, lane: usize, lanes: usize) -> u32 {
        self.0.iter().skip(lane).step_by(lanes).map(|table| table[value]).sum()
    }
}

/// What is made of the counts: the same function in Rust and in CUDA.
pub(super) struct Finish<F> {
    pub(super) name: &'static str,
    pub(super) output: FrameSpec,
    /// Finds bin `b` of channel `c` as `count(tile, c * bins + b)`.
    pub(super) on_cpu: F,
    /// Defines `finish(s, counts)`, which a whole block calls, and which writes only the output's samples.
    pub(super) on_gpu: &'static str,
}

pub(super) fn count(tile: &Tile, index: usize) -> u32 {
    tile.tallies(index).sum::<u64>() as u32
}

fn tally(patterns: &[Pattern], bits: u32, bins: usize, input: Input, rows: Range<usize>, counts: &mut [u64]) {
    let bin = |value: usize| (value * bins) >> bits;
    for (plane, rows, channels) in strands(patterns, input, rows) {
        if bits > 8 {
            for pixel in rows.flat_map(|y| input.row::<u16>(plane, y).chunks(channels.len())) {
                pixel
                    .iter()
                    .zip(channels)
                    .for_each(|(&value, channel)| counts[channel * bins + bin(value.into())] += 1);
            }
            continue;
        }
        let mut bytes = ByteCounts::new();
        rows.for_each(|y| bytes.add(input.row(plane, y)));
        for (lane, channel) in channels.iter().enumerate() {
            (0..256).for_each(|value| {
                counts[channel * bins + bin(value)] += u64::from(bytes.of(value, lane, channels.len()))
            });
        }
    }
}

/// One pass that sorts each channel's samples into `bins` of equal width, and then finishes.
pub(super) fn counted(
    samples: &Samples,
    bins: usize,
    finish: Finish<impl Fn(&mut Tile) + Send + Sync + 'static>,
    lowering: &mut Lowering,
) -> Result<Picture, StageError> {
    let (patterns, bits, counters) = (samples.patterns.clone(), samples.bits, samples.channels * bins);
    let routine = Routine::new(finish.name)
        .after_tally(counters, move |inputs, rows, counts| tally(&patterns, bits, bins, inputs[0], rows, counts))
        .on_cpu(finish.on_cpu)
        .undivided();
    let kernel =
        format!("const int BINS = {bins};\n{RUNNING_TOTAL}\n{}\n{}", finish.on_gpu, include_str!("counting.cuh"));
    // SAFETY: it writes one word of the workspace for each counter, and `finish` keeps to the output.
    let routine = unsafe { samples.on_gpu(routine, &kernel, counters * size_of::<u32>()) }?;
    lowering.routine(routine, &[&samples.picture], finish.output)
}
