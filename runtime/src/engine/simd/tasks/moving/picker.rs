//! Moves cells from anywhere in a line to a dense one, touching no byte outside either.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::ends::CACHE_LINE;
use super::reverse::reverse;
use crate::engine::simd::arch::Arch;
use crate::engine::simd::streaming;
use crate::engine::simd::tasks::{Blob, Span};
use crate::isa::{Token, with_simd};
use crate::primitive::Axis;
use crate::surface::rows::prefetch;

const VECTOR: usize = 16;
/// A shorter run of bytes is not worth a call to copy it.
const SHORTEST_RUN: usize = 64;

/// Loads a vector, shuffles it and stores it. What it writes past its own bytes, a later step writes again.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Shuffle {
    from: u32,
    to: u32,
    places: [u8; VECTOR],
}

/// How to use memory well, which changes no byte.
#[derive(Clone, Copy)]
pub(super) struct Advice {
    /// From the line to one that will soon be read.
    pub(super) ahead: isize,
    /// Whether the output is best written past the caches.
    pub(super) streams: bool,
}

impl Advice {
    /// Asks for the `index`th cache line of what lies ahead of `line`. They are counted in the direction that the rows
    /// go, as memory is fastest while addresses only rise or only fall.
    #[inline(always)]
    pub(super) fn fetch(self, line: &[u8], index: usize) {
        let at = if self.ahead < 0 { line.len().wrapping_sub(1 + index * CACHE_LINE) } else { index * CACHE_LINE };
        prefetch(line.as_ptr().wrapping_add(at).wrapping_offset(self.ahead));
    }
}

pub(super) enum Picker {
    /// The whole line backwards, in cells of three bytes or of a size that divides a vector's.
    Reversed { cell: usize },
    /// Done in the order of the fields.
    Steps {
        shuffles: Span<Shuffle>,
        /// The longest run that stays together, and where it goes.
        run: (Range<usize>, usize),
        /// Bytes that no vector fits around: from, and to.
        singles: Vec<[u32; 2]>,
        /// Of the two lines.
        lengths: [usize; 2],
    },
}

/// Where the longest run of consecutive `offsets` lies among them, if it is worth a copy.
fn longest_run(offsets: &[u32]) -> Range<usize> {
    let runs = offsets.chunk_by(|a, b| a + 1 == *b).scan(0, |start, run| {
        *start += run.len();
        Some(*start - run.len()..*start)
    });
    runs.max_by_key(Range::len).filter(|run| run.len() >= SHORTEST_RUN.min(offsets.len())).unwrap_or(0..0)
}

/// The shuffle that gives as many as it can of `offsets`, from a line of `length`, and how many that is.
fn longest_shuffle(offsets: &[u32], to: usize, length: usize) -> (Shuffle, usize) {
    let least = |count: usize| offsets[..count].iter().copied().min().unwrap_or(0);
    let fits = |&count: &usize| offsets[..count].iter().all(|offset| offset - least(count) < VECTOR as u32);
    let count = (1..=VECTOR.min(offsets.len())).rev().find(fits).unwrap_or(1);
    let from = least(count).min((length - VECTOR) as u32);
    let places = std::array::from_fn(|byte| (offsets[byte.min(count - 1)] - from) as u8);
    (Shuffle { from, to: to as u32, places }, count)
}

impl Picker {
    pub(super) fn new(axis: &Axis, cell: usize, maps: &mut Blob) -> Self {
        let length = axis.from * cell;
        if axis.starts.iter().copied().eq((0..axis.from as u32).rev())
            && (cell == 3 || VECTOR.is_multiple_of(cell))
            && length >= CACHE_LINE
        {
            return Self::Reversed { cell };
        }
        let bytes_of = |&start: &u32| start * cell as u32..(start + 1) * cell as u32;
        let offsets: Vec<u32> = axis.starts.iter().flat_map(bytes_of).collect();
        let (run, mut shuffles, mut singles) = (longest_run(&offsets), Vec::new(), Vec::new());
        for Range { start: mut to, end } in [0..run.start, run.end..offsets.len()] {
            while to < end && length >= VECTOR && to + VECTOR <= offsets.len() {
                let (shuffle, count) = longest_shuffle(&offsets[to..end], to, length);
                shuffles.push(shuffle);
                to += count;
            }
            singles.extend((to..end).map(|to| [offsets[to], to as u32]));
        }
        let from = offsets[run.start] as usize;
        let (run, lengths) = ((from..from + run.len(), run.start), [length, offsets.len()]);
        Self::Steps { shuffles: maps.add(&shuffles), run, singles, lengths }
    }

    pub(super) fn run(&self, isa: Token, maps: &[u8], line: &[u8], output: &mut [u8], advice: Advice) {
        let Advice { ahead, streams } = advice;
        match self {
            Self::Reversed { cell: 3 } => with_simd!(isa, simd => reverse(simd, 3, line, output, advice)),
            &Self::Reversed { cell } => with_simd!(isa, simd => reverse(simd, cell, line, output, advice)),
            Self::Steps { shuffles, run: (run, to), singles, lengths } => {
                assert_eq!([line.len(), output.len()], *lengths);
                // SAFETY: the shuffles were made to fit lines of these lengths.
                with_simd!(isa, simd => unsafe { shuffle(simd, shuffles.of(maps), line, output, ahead) });
                let (from, to) = (&line[run.clone()], &mut output[*to..][..run.len()]);
                if streams && ahead >= 0 && shuffles.of(maps).is_empty() {
                    streaming::copy(isa, from, to);
                } else {
                    // The system's copy may run backwards, which defeats fetching ahead.
                    let fetch = |index| advice.fetch(from, index);
                    with_simd!(isa, simd => streaming::copy_by_lines(simd, from, to, streams, fetch));
                }
                singles.iter().for_each(|&[from, to]| output[to as usize] = line[from as usize]);
            }
        }
    }
}

/// # Safety
///
/// The lines have a vector at each shuffle's `from` and `to`.
#[inline(always)]
unsafe fn shuffle<S: Arch>(simd: S, shuffles: &[Shuffle], line: &[u8], output: &mut [u8], ahead: isize) {
    for &Shuffle { from, to, ref places } in shuffles {
        let [from, to] = [from as usize, to as usize];
        // SAFETY: as the caller promises.
        let (from, to) =
            unsafe { (line.get_unchecked(from..from + VECTOR), output.get_unchecked_mut(to..to + VECTOR)) };
        prefetch(from.as_ptr().wrapping_offset(ahead));
        u8x16::from_slice(simd, from).swizzle_dyn(u8x16::load_array_ref(simd, places)).store_slice(to);
    }
}
