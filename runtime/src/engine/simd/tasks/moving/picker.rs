//! Moves cells from anywhere in a line to a dense one, touching no byte outside either.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u8x64};

use super::ends::CACHE_LINE;
use crate::engine::simd::isa::{Token, with_simd};
use crate::engine::simd::streaming;
use crate::engine::simd::tasks::{Blob, Span};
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
    /// From the line to one that will soon be read. The processor fetches ahead by itself only while addresses rise.
    pub(super) ahead: isize,
    /// Whether the output is best written past the caches.
    pub(super) streams: bool,
}

pub(super) enum Picker {
    /// The whole line backwards, in cells whose size divides a vector's.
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
            && VECTOR.is_multiple_of(cell)
            && length >= 2 * VECTOR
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
            &Self::Reversed { cell } => with_simd!(isa, simd => reverse(simd, cell, line, output, ahead)),
            Self::Steps { shuffles, run: (run, to), singles, lengths } => {
                assert_eq!([line.len(), output.len()], *lengths);
                // SAFETY: the shuffles were made to fit lines of these lengths.
                with_simd!(isa, simd => unsafe { shuffle(simd, shuffles.of(maps), line, output, ahead) });
                let (from, to) = (&line[run.clone()], &mut output[*to..][..run.len()]);
                if streams && ahead >= 0 && shuffles.of(maps).is_empty() {
                    streaming::copy(isa, from, to);
                } else {
                    with_simd!(isa, simd => copy_fetching(simd, from, to, advice));
                }
                singles.iter().for_each(|&[from, to]| output[to as usize] = line[from as usize]);
            }
        }
    }
}

/// The system's copy may run backwards, which defeats fetching ahead.
#[inline(always)]
fn copy_fetching<S: Simd>(simd: S, from: &[u8], to: &mut [u8], Advice { ahead, streams }: Advice) {
    let streams = streams && to.as_ptr().addr().is_multiple_of(CACHE_LINE);
    let ((from, from_tail), (to, to_tail)) = (from.as_chunks::<CACHE_LINE>(), to.as_chunks_mut::<CACHE_LINE>());
    for (from, to) in from.iter().zip(to) {
        prefetch(from.as_ptr().wrapping_offset(ahead));
        // SAFETY: `to` is a line, and is aligned if it streams.
        unsafe { streaming::put_line(u8x64::load_array_ref(simd, from), to.as_mut_ptr(), streams) };
    }
    to_tail.copy_from_slice(from_tail);
}

/// # Safety
///
/// The lines have a vector at each shuffle's `from` and `to`.
#[inline(always)]
unsafe fn shuffle<S: Simd>(simd: S, shuffles: &[Shuffle], line: &[u8], output: &mut [u8], ahead: isize) {
    for &Shuffle { from, to, ref places } in shuffles {
        let [from, to] = [from as usize, to as usize];
        // SAFETY: as the caller promises.
        let (from, to) =
            unsafe { (line.get_unchecked(from..from + VECTOR), output.get_unchecked_mut(to..to + VECTOR)) };
        prefetch(from.as_ptr().wrapping_offset(ahead));
        u8x16::from_slice(simd, from).swizzle_dyn(u8x16::load_array_ref(simd, places)).store_slice(to);
    }
}

#[inline(always)]
fn reverse<S: Simd>(simd: S, cell: usize, line: &[u8], output: &mut [u8], ahead: isize) {
    let places = u8x32::block_splat(u8x16::from_fn(simd, |byte| byte as u8) ^ (VECTOR - cell) as u8);
    for (from, to) in line.as_rchunks::<32>().1.iter().rev().zip(output.as_chunks_mut::<32>().0) {
        prefetch(from.as_ptr().wrapping_offset(ahead));
        reversed(u8x32::load_array_ref(simd, from), places).store_array(to);
    }
    // The last vector overlaps the one before it.
    reversed(u8x32::from_slice(simd, &line[..32]), places).store_slice(&mut output[line.len() - 32..]);
}

#[inline(always)]
fn reversed<S: Simd>(bytes: u8x32<S>, places: u8x32<S>) -> u8x32<S> {
    let (low, high) = bytes.swizzle_dyn_within_blocks(places).split();
    high.combine(low)
}
