//! A matrix over bytes that lie interleaved or subsampled in an input, as RGB and YUV do. One shuffle makes what a
//! multiply-add takes, so a conversion is a single pass, even of only the pixels that a resize picks.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x16, u8x32};

use super::bytes::{quarter_starts, unpair_bytes};
use super::pairs::{GROUP, Pair, VECTOR};
use crate::engine::simd::lanes::{alternate, dot};
use crate::engine::simd::streaming;
use crate::engine::simd::tasks::shuffle::pick;
use crate::engine::simd::tasks::store::{fill_row, triples};
use crate::engine::simd::tasks::{Row, Shape, Task};
use crate::isa::with_simd;
use crate::primitive::{Matrix, Program};
use crate::surface::rows::prefetch;
use crate::surface::{Element, Layout};

/// Pixels at a time, in groups of four to each half of a vector.
const PIXELS: usize = 32;
/// The most bytes that their loads reach over.
const REACH: usize = 4 * PIXELS;

/// Far enough that a short row has arrived by then.
const ROWS_AHEAD: usize = 2;

/// A pair's row, and the bytes from there to what is best fetched meanwhile.
type Line<'a> = (&'a [u8], isize);

/// A pair's groups for [`PIXELS`] pixels.
#[repr(align(32))]
struct Block {
    starts: [u32; PIXELS / GROUP],
    /// Those that are 16 pixels apart lie together, as AVX2 loads them.
    picks: [[[u8; VECTOR]; 2]; 4],
}

impl Block {
    fn of(pair: &Pair, index: usize) -> Self {
        let group = |at: usize| pair.groups.get(index * PIXELS / GROUP + at).unwrap_or(&pair.groups[0]);
        Self { starts: from_fn(|at| group(at).start), picks: from_fn(|at| [group(at).picks, group(at + 4).picks]) }
    }
}

pub(in crate::engine::simd::tasks) struct DirectMatrix {
    shape: Shape,
    pairs: [Pair; 2],
    blocks: Vec<[Block; 2]>,
    /// Each pair's weights, and the bias.
    rows: Vec<([[i16; 2]; 2], i32)>,
    shift: u32,
}

/// The samples of the pixels from `x` on, whose groups are alike and `step` apart.
#[inline(always)]
fn stepped<S: Simd>(
    simd: S,
    (step, picks): (usize, [u8; VECTOR]),
    (row, ahead): Line,
    x: usize,
    end: &mut [u8; REACH],
) -> [i16x16<S>; 4] {
    let (rest, picks) = (&row[x / GROUP * step..], u8x32::block_splat(u8x16::load_array(simd, picks)));
    // The last loads would pass the row's end, so they are taken from a copy.
    let bytes = rest.first_chunk::<REACH>().unwrap_or_else(|| {
        end[..rest.len()].copy_from_slice(rest);
        end
    });
    prefetch(rest.as_ptr().wrapping_offset(ahead));
    prefetch(rest.as_ptr().wrapping_offset(ahead).wrapping_add(4 * step));
    let mut samples = [i16x16::splat(simd, 0); 4];
    for (quarter, samples) in samples.iter_mut().enumerate() {
        let [low, high] = quarter_starts(simd, quarter).map(|pixel| pixel / GROUP * step);
        // SAFETY: a step is at most a vector, so the last group's load ends with the reach.
        let (low, high) = unsafe { (bytes.get_unchecked(low..low + VECTOR), bytes.get_unchecked(high..high + VECTOR)) };
        *samples = pick(u8x16::from_slice(simd, low).combine(u8x16::from_slice(simd, high)), picks).bitcast();
    }
    samples
}

/// As [`stepped`], for any groups.
///
/// # Safety
///
/// The row has a vector at the start of each group.
#[inline(always)]
unsafe fn listed<S: Simd>(simd: S, Block { starts, picks }: &Block, (row, ahead): Line) -> [i16x16<S>; 4] {
    let mut samples = [i16x16::splat(simd, 0); 4];
    for start in [starts[0], starts[4]] {
        prefetch(row.as_ptr().wrapping_add(start as usize).wrapping_offset(ahead));
    }
    for (quarter, samples) in samples.iter_mut().enumerate() {
        let [low, high] = quarter_starts(simd, quarter);
        // SAFETY: as the caller promises.
        let bytes = |pixel: usize| unsafe { &*row.as_ptr().add(starts[pixel / GROUP] as usize).cast() };
        let picks = |pixel: usize| &picks[pixel % 16 / GROUP][pixel / 16];
        *samples = pick(
            u8x16::load_array_ref(simd, bytes(low)).combine(u8x16::load_array_ref(simd, bytes(high))),
            u8x16::load_array_ref(simd, picks(low)).combine(u8x16::load_array_ref(simd, picks(high))),
        )
        .bitcast();
    }
    samples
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
        let is_listed = pairs.iter().any(|pair| pair.regular.is_none());
        if pairs.iter().all(Pair::is_plain) || is_listed && pairs.iter().any(|pair| pair.row_bytes < VECTOR) {
            return None;
        }
        let blocks = 0..(node.size.width as usize).div_ceil(PIXELS);
        let blocks = blocks.map(|index| pairs.each_ref().map(|pair| Block::of(pair, index))).collect();
        let parts = || output.format().components().zip(&program.outputs);
        let stores = node.lanes == 3 && parts().all(|(part, channel)| part.lanes == 3 && channel.node == index);
        let mut lanes: Vec<usize> = (0..node.lanes).collect();
        parts().filter(|_| stores).for_each(|(part, channel)| lanes[part.lane] = channel.lane);
        let row = |lane: usize| {
            let weight = |pair: &Pair, at: usize| pair.channels.get(at).map_or(0, |&input| matrix.weights[lane][input]);
            (pairs.each_ref().map(|pair| [weight(pair, 0), weight(pair, 1)]), matrix.biases[lane])
        };
        // Room for a row of each source, and of the output, if they are tiled.
        let widest = program.nodes.iter().map(|node| Shape::of(node).bytes).max()?;
        let shape = Shape { lanes: if stores { 0 } else { node.lanes }, spare: 3 * 4 * widest, ..Shape::of(node) };
        Some(Self { shape, blocks, rows: lanes.into_iter().map(row).collect(), pairs, shift: matrix.shift })
    }

    /// Calls `store` with each `PIXELS`' first, and their results.
    #[inline(always)]
    fn compute<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        sources: [Line; 2],
        mut store: impl FnMut(usize, [u8x32<S>; ROWS]),
    ) {
        let (zero, shift) = (u8x32::splat(simd, 0), self.shift & 31);
        let mut rows = [([zero.bitcast(); 2], i32x8::splat(simd, 0)); ROWS];
        for (row, &([[a, b], [c, d]], bias)) in rows.iter_mut().zip(&self.rows) {
            *row = ([alternate(simd, a, b), alternate(simd, c, d)], i32x8::splat(simd, bias));
        }
        let (regular, mut end) = (self.pairs[0].regular.zip(self.pairs[1].regular), [0; REACH]);
        assert!(self.pairs.iter().zip(sources).all(|(pair, (row, _))| row.len() >= pair.row_bytes));
        for (index, [first, second]) in self.blocks.iter().enumerate() {
            let x = index * PIXELS;
            let samples = match regular {
                Some((a, b)) => [stepped(simd, a, sources[0], x, &mut end), stepped(simd, b, sources[1], x, &mut end)],
                // SAFETY: the rows' lengths were checked above, and are those of a vector at least.
                None => unsafe { [listed(simd, first, sources[0]), listed(simd, second, sources[1])] },
            };
            let mut results = [zero; ROWS];
            for (result, &([first, second], bias)) in results.iter_mut().zip(&rows) {
                let mut sums = [bias; 4];
                for (quarter, sum) in sums.iter_mut().enumerate() {
                    *sum = (*sum + dot(samples[0][quarter], first) + dot(samples[1][quarter], second)) >> shift;
                }
                *result = unpair_bytes(sums);
            }
            store(x, results);
        }
    }

    #[inline(always)]
    fn fill_lines<S: Simd, const ROWS: usize>(&self, simd: S, sources: [Line; 2], lines: &mut [u8], line: usize) {
        let lanes = self.rows.len();
        self.compute::<S, ROWS>(
            simd,
            sources,
            #[inline(always)]
            |x, results| {
                // Taken by value, the vectors would be stored in pieces.
                for (lane, result) in results.iter().enumerate() {
                    if lane < lanes {
                        result.store_slice(&mut lines[lane * line + x..][..PIXELS]);
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn fill_triples<S: Simd>(&self, simd: S, sources: [Line; 2], row: &mut [u8], streams: bool) {
        let (whole, rest) = row.as_chunks_mut();
        let mut blocks = streaming::Blocks::new(simd, whole, streams);
        self.compute::<S, 3>(
            simd,
            sources,
            #[inline(always)]
            |_, results| {
                let block = triples(results);
                if blocks.is_full() {
                    let bytes = [block[0].to_array(), block[1].to_array(), block[2].to_array()];
                    rest.copy_from_slice(&bytes.as_flattened()[..rest.len()]);
                } else {
                    blocks.push(block);
                }
            },
        );
        blocks.finish();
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
