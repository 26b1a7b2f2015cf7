//! How the routines that measure a picture walk over its samples, and which channel each counts for.

use std::iter::StepBy;
use std::ops::Range;

use planeflow::primitive::{Picture, StageError};
use planeflow::routine::{Input, Launch, Routine};
use planeflow::surface::{Bayer, Element, Format, Layout};

use crate::ops::{white, wrong_format};

const THREADS: u32 = 512;
/// Fewer blocks merge their results sooner, and more hide the memory's latency.
const BYTES_PER_BLOCK: usize = 16 << 10;
const MOST_BLOCKS: usize = 1024;

/// A plane's samples repeat their channels every `lanes`, and its rows every two.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    lanes: usize,
    /// In even and in odd rows.
    channels: [[usize; 4]; 2],
}

pub(super) struct Samples {
    /// What the routine reads.
    pub(super) picture: Picture,
    /// For each plane.
    pub(super) patterns: Vec<Pattern>,
    /// A mosaic's are red, green and blue.
    pub(super) channels: usize,
    pub(super) bits: u32,
}

impl Samples {
    pub(super) fn of(input: &Picture) -> Result<Self, StageError> {
        let format = input.spec.format;
        let bits =
            white(format).ok_or_else(|| wrong_format(input, "an unsigned picture", Format::Gray16))?.count_ones();
        if let Format::Bayer(mosaic) = format {
            // As whole words, the values are stored as loads read them: unpacked, unshifted and in range.
            let words = Bayer::new(mosaic.order(), bits.next_multiple_of(8), 0).map_or(format, Format::Bayer);
            let channels = [0, 1].map(|y| [0, 1, 0, 1].map(|x| mosaic.order().color_at(x, y)));
            let picture = Picture::new(input.spec.with_format(words), input.channels.clone());
            return Ok(Self { picture, patterns: vec![Pattern { lanes: 2, channels }], channels: 3, bits });
        }
        let mut patterns = Vec::new();
        for (channel, component) in format.components().enumerate() {
            patterns.resize(patterns.len().max(component.plane + 1), Pattern { lanes: 1, channels: [[0; 4]; 2] });
            let pattern = &mut patterns[component.plane];
            pattern.lanes = pattern.lanes.max(component.lanes);
            for lane in (component.lane..4).step_by(component.lanes) {
                pattern.channels.iter_mut().for_each(|row| row[lane] = channel);
            }
        }
        if format.is_yuv() && patterns.len() == 1 && input.spec.size.width % 2 == 1 {
            let message = format!("{format} of an odd width has half a pixel pair in each row");
            return Err(StageError::new(message, "`convert` it to \"nv12\", or `crop` it to an even width").at("op"));
        }
        Ok(Self { picture: input.clone(), patterns, channels: format.components().count(), bits })
    }

    pub(super) fn is_wide(&self) -> bool {
        self.picture.spec.format.element() == Element::U16
    }

    /// Gives `routine` one launch of `measure` in `kernel`, which follows `samples.cuh`, and `workspace` bytes.
    ///
    /// # Safety
    ///
    /// As for [`Routine::on_gpu`], where the first 16 bytes of the workspace are `is_last_block`'s.
    pub(super) unsafe fn on_gpu(
        &self,
        routine: Routine,
        kernel: &str,
        workspace: usize,
    ) -> Result<Routine, StageError> {
        let walk = |(plane, Pattern { lanes, channels }): (usize, &Pattern)| {
            let [even, odd] = channels.map(|row| row.iter().rev().fold(0, |digits, channel| digits << 4 | channel));
            format!("    walk_plane<{lanes}, {even:#x}, {odd:#x}>(s.input(0, {plane}), visit);\n")
        };
        let source = format!(
            "typedef {} Sample;\nconst int CHANNELS = {}, BITS = {}, THREADS = {THREADS};\n{}\n\
             template <typename Visit>\nINLINE void walk(const Surfaces& s, Visit visit) {{\n{}}}\n\n{kernel}",
            if self.is_wide() { "u16" } else { "u8" },
            self.channels,
            self.bits,
            include_str!("samples.cuh"),
            self.patterns.iter().enumerate().map(walk).collect::<String>(),
        );
        let bytes = Layout::packed(self.picture.spec.format, self.picture.spec.size)?.bytes();
        let per_block = BYTES_PER_BLOCK * if self.patterns[0].lanes == 3 { 3 } else { 2 } / 2;
        let launch = Launch::new("measure", [bytes.div_ceil(per_block).min(MOST_BLOCKS) as u32, 1], THREADS);
        // SAFETY: as the caller promises.
        Ok(unsafe { routine.on_gpu(source, [launch]) }.with_workspace(16 + workspace))
    }
}

/// A share of a picture's rows, as the rows of each plane that are alike, with the channels that their samples take in turn.
pub(super) fn strands<'a>(
    patterns: &'a [Pattern],
    input: Input<'a>,
    rows: Range<usize>,
) -> impl Iterator<Item = (usize, StepBy<Range<usize>>, &'a [usize])> {
    patterns.iter().enumerate().flat_map(move |(plane, Pattern { lanes, channels })| {
        let shared_by = (input.layout().size().height as usize).div_ceil(input.layout().planes()[plane].rows());
        let (start, end) = (rows.start.div_ceil(shared_by), rows.end.div_ceil(shared_by));
        let period = if channels[0] == channels[1] { 1 } else { 2 };
        (start..start + period).map(move |first| (plane, (first..end).step_by(period), &channels[first % 2][..*lanes]))
    })
}
