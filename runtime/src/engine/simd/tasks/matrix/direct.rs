//! A matrix over bytes that lie interleaved or subsampled in an input, as RGB and YUV do. One shuffle makes what a
//! multiply-add takes, so a conversion is a single pass, even of only the pixels that a resize picks.

use std::sync::atomic::{Ordering, compiler_fence};

use fearless_simd::prelude::*;
use fearless_simd::{i16x8, i16x16, i32x8, u8x32};

use super::groups::{Block, Groups, Line, Listed, PIXELS, REACH, Stepped};
use super::pairs::{Pair, VECTOR};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::quads;
use crate::engine::simd::streaming;
use crate::engine::simd::tasks::store::fill_row;
use crate::engine::simd::tasks::sum::inlined;
use crate::engine::simd::tasks::{Row, Shape, Task};
use crate::isa::with_simd;
use crate::primitive::{Matrix, Program};
use crate::surface::{Element, Layout};

/// That of a conversion from YUV in the limited range.
const YUV_SHIFT: i32 = 13;

/// Far enough that a short row has arrived by then.
const ROWS_AHEAD: usize = 2;

pub(in crate::engine::simd::tasks) struct DirectMatrix {
    shape: Shape,
    pairs: [Pair; 2],
    blocks: Vec<[Block; 2]>,
    /// Each pair's weights, and the bias.
    rows: Vec<([[i16; 16]; 2], i32)>,
    shift: u32,
    /// Whether the first of three rows has no weight for the pair's first channel, and the last none for its second,
    /// with [`YUV_SHIFT`].
    is_yuv: bool,
}

/// A row's weights for the two pairs, and its bias.
type Weights<S> = ([i16x16<S>; 2], i32x8<S>);

/// Each row's results for [`PIXELS`] pixels.
///
/// # Safety
///
/// Each group has `span` bytes.
#[inline(always)]
unsafe fn multiply<S: Arch, const ROWS: usize>(
    simd: S,
    groups: [impl Groups<S>; 2],
    span: usize,
    rows: &[Weights<S>; ROWS],
    shift: u32,
    is_yuv: bool,
) -> [u8x32<S>; ROWS] {
    // SAFETY: as the caller promises.
    let low = unsafe { half::<S, ROWS, 0>(simd, groups, span, rows, shift, is_yuv) };
    // With all loads moved to the front, NEON's registers would run out.
    if S::MINDS_WEIGHTS {
        compiler_fence(Ordering::SeqCst);
    }
    // SAFETY: likewise.
    let high = unsafe { half::<S, ROWS, 2>(simd, groups, span, rows, shift, is_yuv) };
    let mut results = [u8x32::splat(simd, 0); ROWS];
    for (row, result) in results.iter_mut().enumerate() {
        *result = simd.unpair_bytes([low[row], high[row]]);
    }
    results
}

/// The part of [`multiply`] for two quarters. Left as a loop, it would not be unrolled.
#[inline(always)]
unsafe fn half<S: Arch, const ROWS: usize, const FIRST: usize>(
    simd: S,
    [pair, single]: [impl Groups<S>; 2],
    span: usize,
    rows: &[Weights<S>; ROWS],
    shift: u32,
    is_yuv: bool,
) -> [i16x16<S>; ROWS] {
    // SAFETY: as the caller promises.
    let samples = unsafe {
        [
            [pair.quarter(FIRST, span), single.quarter(FIRST, span)],
            [pair.quarter(FIRST + 1, span), single.quarter(FIRST + 1, span)],
        ]
    };
    let mut words = [i16x16::splat(simd, 0); ROWS];
    for (row, (words, &(weights, bias))) in words.iter_mut().zip(rows).enumerate() {
        let are_used = [!is_yuv || row != 0, !is_yuv || row != 2];
        let mut sums = [bias; 2];
        for (sum, samples) in sums.iter_mut().zip(samples) {
            *sum = simd.add_quads(
                simd.add_quads(*sum, samples[0], weights[0], are_used),
                samples[1],
                weights[1],
                [true, false],
            );
        }
        *words = if is_yuv { simd.shift_sums_by::<YUV_SHIFT>(sums) } else { simd.shift_sums(sums, shift) };
    }
    words
}

impl DirectMatrix {
    /// `None` unless the node's inputs are such bytes.
    pub(in crate::engine::simd::tasks) fn new(
        matrix: &Matrix,
        program: &Program,
        index: usize,
        output: &Layout,
    ) -> Option<Self> {
        let node = &program.nodes[index];
        let pairs = Pair::both(program, node).filter(|_| node.element == Element::U8)?;
        let is_listed = pairs.iter().any(|pair| pair.regular.is_none() || pair.span > VECTOR);
        if pairs.iter().all(Pair::is_plain) || is_listed && pairs.iter().any(|pair| pair.row_bytes < pair.span) {
            return None;
        }
        let blocks = 0..(node.size.width as usize).div_ceil(PIXELS);
        let blocks = blocks.map(|index| pairs.each_ref().map(|pair| Block::of(pair, index))).collect();
        let parts = || output.format().components().zip(&program.outputs);
        let is_output = node.lanes == 3 && parts().all(|(part, channel)| part.lanes == 3 && channel.node == index);
        let stores = is_output && program.beside.is_empty();
        let mut lanes: Vec<usize> = (0..node.lanes).collect();
        parts().filter(|_| stores).for_each(|(part, channel)| lanes[part.lane] = channel.lane);
        let row = |lane: usize| {
            let weight = |pair: &Pair, at: usize| pair.channels.get(at).map_or(0, |&input| matrix.weights[lane][input]);
            (pairs.each_ref().map(|pair| quads(|_, at| weight(pair, at))), matrix.biases[lane])
        };
        // Room for a row of each source, and of the output, if they are tiled.
        let widest = program.nodes.iter().map(|node| Shape::of(node).bytes).max()?;
        let shape = Shape { lanes: if stores { 0 } else { node.lanes }, spare: 3 * 4 * widest, ..Shape::of(node) };
        let is_unused =
            |lane: usize, at: usize| pairs[0].channels.get(at).is_none_or(|&input| matrix.weights[lane][input] == 0);
        let is_yuv = matches!(lanes[..], [red, _, blue] if is_unused(red, 0) && is_unused(blue, 1))
            && matrix.shift == YUV_SHIFT as u32;
        Some(Self { shape, blocks, rows: lanes.into_iter().map(row).collect(), pairs, shift: matrix.shift, is_yuv })
    }

    /// Calls `store` with each `PIXELS`' first, and their results.
    #[inline(always)]
    fn compute<S: Arch, const ROWS: usize>(
        &self,
        simd: S,
        sources: [Line; 2],
        mut store: impl FnMut(usize, [u8x32<S>; ROWS]),
    ) {
        let shift = self.shift & 15;
        let span = self.pairs[0].span;
        let mut rows = [([i16x16::splat(simd, 0); 2], i32x8::splat(simd, 0)); ROWS];
        for (row, ([pair, single], bias)) in rows.iter_mut().zip(&self.rows) {
            *row = (
                [
                    i16x16::block_splat(i16x8::from_slice(simd, &pair[..8])),
                    i16x16::block_splat(i16x8::from_slice(simd, &single[..8])),
                ],
                i32x8::splat(simd, *bias),
            );
        }
        assert!(self.pairs.iter().zip(sources).all(|(pair, (row, _))| row.len() >= pair.row_bytes));
        // Each case has a loop of its own, and no loop makes a call, so that the weights stay in registers.
        macro_rules! for_each_block {
            ($index:ident in $blocks:expr => $groups:expr) => {
                if S::MINDS_WEIGHTS && ROWS == 3 && self.is_yuv { for_each_block!($index in $blocks => $groups, VECTOR, true) }
                else { for_each_block!($index in $blocks => $groups, VECTOR, false) }
            };
            ($index:ident in $blocks:expr => $groups:expr, $span:expr, $is_yuv:expr) => {
                for $index in $blocks {
                    let groups = $groups;
                    // SAFETY: listed groups end within rows of the lengths above, and `Stepped` counts its blocks.
                    store($index * PIXELS, unsafe { multiply(simd, groups, $span, &rows, shift, $is_yuv) });
                }
            };
        }
        let blocks = &self.blocks[..];
        let steps = self.pairs.each_ref().map(|pair| pair.regular.map(|(step, _)| step));
        let shares_loads = sources[0].0.as_ptr() == sources[1].0.as_ptr() && steps[0] == steps[1];
        if steps.contains(&None) || span > VECTOR && !shares_loads {
            let listed = inlined(
                #[inline(always)]
                |index: usize| {
                    [Listed::new(simd, &blocks[index][0], sources[0]), Listed::new(simd, &blocks[index][1], sources[1])]
                },
            );
            if span > VECTOR {
                return for_each_block!(index in 0..blocks.len() => listed(index), 2 * VECTOR, false);
            }
            return for_each_block!(index in 0..blocks.len() => listed(index));
        }
        let [mut copy, mut other_copy] = [[0; REACH]; 2];
        let mut done = 0;
        while done < blocks.len() {
            let (mut pair, count) = Stepped::new(simd, &self.pairs[0], sources[0], done, &mut copy);
            let (mut single, other_count) = Stepped::new(simd, &self.pairs[1], sources[1], done, &mut other_copy);
            let end = blocks.len().min(done + count.min(other_count));
            match shares_loads {
                true if span > VECTOR => {
                    for_each_block!(index in done..end => pair.take_with(single), 2 * VECTOR, false)
                }
                true => for_each_block!(index in done..end => pair.take_with(single)),
                false => for_each_block!(index in done..end => [pair.take(), single.take()]),
            }
            done = end;
        }
    }

    #[inline(always)]
    fn fill_lines<S: Arch, const ROWS: usize>(&self, simd: S, sources: [Line; 2], lines: &mut [u8], line: usize) {
        let lanes = self.rows.len();
        assert!((lanes - 1) * line + self.blocks.len() * PIXELS <= lines.len());
        self.compute::<S, ROWS>(
            simd,
            sources,
            #[inline(always)]
            |x, results| {
                // Taken by value, the vectors would be stored in pieces.
                for (lane, result) in results.iter().enumerate() {
                    if lane < lanes {
                        // SAFETY: the length was checked above.
                        unsafe { streaming::put(*result, lines.as_mut_ptr().add(lane * line + x), false) };
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn fill_triples<S: Arch>(&self, simd: S, sources: [Line; 2], row: &mut [u8], streams: bool) {
        let (whole, rest) = row.as_chunks_mut();
        let mut blocks = streaming::Blocks::new(simd, whole, streams);
        let mut last = [[0; 32]; 3];
        self.compute::<S, 3>(
            simd,
            sources,
            #[inline(always)]
            |_, results| {
                let block = simd.triples(results);
                if blocks.is_full() {
                    last.iter_mut().zip(&block).for_each(|(bytes, vector)| vector.store_array(bytes));
                } else {
                    blocks.push(block);
                }
            },
        );
        blocks.finish();
        rest.copy_from_slice(&last.as_flattened()[..rest.len()]);
    }
}

impl Task for DirectMatrix {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, _row: usize, _visit: &mut dyn FnMut(usize)) {}

    fn writes_in_place(&self) -> bool {
        true
    }

    fn run(&self, Row { isa, y, ring, own, spare, operands, .. }: &mut Row) {
        let [a, b] = &self.pairs;
        // SAFETY: whoever runs the code promises that nothing writes the inputs.
        let planes = unsafe { [operands.inputs[a.input].rows(a.plane), operands.inputs[b.input].rows(b.plane)] };
        let (first, spare) = spare.split_at_mut(self.shape.spare / 3);
        let (second, spare) = spare.split_at_mut(self.shape.spare / 3);
        let later = |Pair { rows, .. }: &Pair| rows[(*y + ROWS_AHEAD).min(rows.len() - 1)] as usize;
        let first = planes[0].row_before(a.rows[*y] as usize, later(a), first);
        let is_same = (a.input, a.plane, a.rows[*y]) == (b.input, b.plane, b.rows[*y]);
        let second = if is_same { first } else { planes[1].row_before(b.rows[*y] as usize, later(b), second) };
        // Where rows are skipped, what follows a row in memory is not what is read next.
        let ahead = |index: usize| {
            let (pair, plane) = (&self.pairs[index], &planes[index].plane);
            match later(pair) as isize - pair.rows[*y] as isize {
                _ if plane.is_tiled() => 0,
                rows if (0..=ROWS_AHEAD as isize).contains(&rows) => streaming::AHEAD as isize,
                rows => rows * plane.pitch as isize,
            }
        };
        let sources = [(first, ahead(0)), (second, ahead(1))];
        if self.shape.lanes == 0 {
            return fill_row(
                operands,
                0,
                *y,
                spare,
                |row, streams| with_simd!(*isa, simd => self.fill_triples(simd, sources, row, streams)),
            );
        }
        let lines = &mut own[ring.offset(*y, 0)..];
        match self.rows.len() {
            1 => with_simd!(*isa, simd => self.fill_lines::<_, 1>(simd, sources, lines, ring.line)),
            2 | 3 => with_simd!(*isa, simd => self.fill_lines::<_, 3>(simd, sources, lines, ring.line)),
            _ => with_simd!(*isa, simd => self.fill_lines::<_, 4>(simd, sources, lines, ring.line)),
        }
    }
}
