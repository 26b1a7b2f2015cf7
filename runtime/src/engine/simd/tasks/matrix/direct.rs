//! A matrix over bytes that lie interleaved or subsampled in an input, as RGB and YUV do. One shuffle makes what a
//! multiply-add takes, so a conversion is a single pass from surface to surface.

use fearless_simd::prelude::*;
use fearless_simd::{i32x8, u8x16, u8x32};

use super::bytes::{quarter_starts, unpair_bytes};
use crate::engine::simd::isa::with_simd;
use crate::engine::simd::lanes::{alternate, dot};
use crate::engine::simd::streaming;
use crate::engine::simd::tasks::shuffle::pick;
use crate::engine::simd::tasks::store::{fill_row, triples};
use crate::engine::simd::tasks::{Row, Shape, Task};
use crate::primitive::{Axis, Channel, Matrix, Node, Primitive, Program};
use crate::surface::rows::prefetch;
use crate::surface::{Element, Layout};

/// Pixels at a time, in groups of four to each half of a vector.
const PIXELS: usize = 32;
/// The most bytes that their loads reach over.
const REACH: usize = 4 * PIXELS;

/// The rows that a channel's samples lie in.
#[derive(Clone, Copy, PartialEq)]
struct Source {
    input: usize,
    plane: usize,
    /// Of four pixels.
    bytes: usize,
    /// Rows of the picture that share one.
    shared_by: usize,
}

/// Up to two channels of one source.
#[derive(Clone)]
struct Pair {
    source: Source,
    channels: Vec<usize>,
    /// Gives each of four pixels their samples, in 16 bits each.
    picks: [u8; 16],
}

pub(in crate::engine::simd::tasks) struct DirectMatrix {
    shape: Shape,
    width: usize,
    pairs: [Pair; 2],
    /// Each pair's weights, and the bias.
    rows: Vec<([[i16; 2]; 2], i32)>,
    shift: u32,
}

/// The source of a channel that is loaded, and perhaps repeated, with the byte of each of four pixels.
fn trace(program: &Program, channel: Channel) -> Option<(Source, [usize; 4])> {
    let repeats = |axis: &Axis| {
        [1, 2].into_iter().find(|by| (0..).zip(&axis.starts).all(|(at, &start)| start as usize == at / by))
    };
    let node = &program.nodes[channel.node];
    let (channel, [across, down]) = match &node.primitive {
        Primitive::Resample(it) if it.is_pick() => {
            (node.inputs[channel.lane], [repeats(&it.across)?, repeats(&it.down)?])
        }
        _ => (channel, [1, 1]),
    };
    let Node { primitive: Primitive::Load { input, plane }, element: Element::U8, lanes, .. } =
        program.nodes[channel.node]
    else {
        return None;
    };
    let source = Source { input, plane, bytes: 4 / across * lanes, shared_by: down };
    Some((source, [0, 1, 2, 3].map(|pixel| pixel / across * lanes + channel.lane)))
}

fn pairs(program: &Program, node: &Node) -> Option<[Pair; 2]> {
    let mut pairs: Vec<Pair> = Vec::new();
    for (index, &channel) in node.inputs.iter().enumerate() {
        let (source, places) = trace(program, channel)?;
        let at = pairs.iter().position(|pair| pair.source == source && pair.channels.len() < 2).unwrap_or_else(|| {
            pairs.push(Pair { source, channels: Vec::new(), picks: [u8::MAX; 16] });
            pairs.len() - 1
        });
        let Pair { channels, picks, .. } = &mut pairs[at];
        picks[2 * channels.len()..].iter_mut().step_by(4).zip(places).for_each(|(pick, place)| *pick = place as u8);
        channels.push(index);
    }
    pairs
        .try_into()
        .ok()
        .filter(|pairs: &[Pair; 2]| pairs.iter().any(|pair| pair.source.bytes != 4 || pair.channels.len() > 1))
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
        let pairs = pairs(program, node).filter(|_| node.element == Element::U8)?;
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
        Some(Self {
            shape,
            width: node.size.width as usize,
            rows: lanes.into_iter().map(row).collect(),
            pairs,
            shift: matrix.shift,
        })
    }

    /// Calls `store` with each `PIXELS`' first, and their results.
    #[inline(always)]
    fn compute<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        sources: [&[u8]; 2],
        mut store: impl FnMut(usize, [u8x32<S>; ROWS]),
    ) {
        let (zero, shift) = (u8x32::splat(simd, 0), self.shift & 31);
        let (mut rows, mut picks) = ([([zero.bitcast(); 2], i32x8::splat(simd, 0)); ROWS], [zero; 2]);
        for (row, &([[a, b], [c, d]], bias)) in rows.iter_mut().zip(&self.rows) {
            *row = ([alternate(simd, a, b), alternate(simd, c, d)], i32x8::splat(simd, bias));
        }
        for (picks, pair) in picks.iter_mut().zip(&self.pairs) {
            *picks = u8x32::block_splat(u8x16::load_array(simd, pair.picks));
        }
        let (steps, mut ends) = (self.pairs.each_ref().map(|pair| pair.source.bytes), [[0; REACH]; 2]);
        for x in (0..self.width).step_by(PIXELS) {
            let mut samples = [[zero.bitcast(); 4]; 2];
            for (pair, (samples, end)) in samples.iter_mut().zip(&mut ends).enumerate() {
                let rest = &sources[pair][x / 4 * steps[pair]..];
                // The last loads would pass the row's end, so they are taken from a copy.
                let bytes = rest.first_chunk::<REACH>().unwrap_or_else(|| {
                    end[..rest.len()].copy_from_slice(rest);
                    end
                });
                prefetch(rest.as_ptr().wrapping_add(streaming::AHEAD));
                for (quarter, samples) in samples.iter_mut().enumerate() {
                    let [low, high] = quarter_starts(simd, quarter).map(|pixel| pixel / 4 * steps[pair]);
                    // SAFETY: a pixel has at most 4 bytes, so the last group's load ends with the reach.
                    let (low, high) =
                        unsafe { (bytes.get_unchecked(low..low + 16), bytes.get_unchecked(high..high + 16)) };
                    *samples = pick(u8x16::from_slice(simd, low).combine(u8x16::from_slice(simd, high)), picks[pair])
                        .bitcast();
                }
            }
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
    fn fill_lines<S: Simd, const ROWS: usize>(&self, simd: S, sources: [&[u8]; 2], lines: &mut [u8], line: usize) {
        self.compute::<S, ROWS>(
            simd,
            sources,
            #[inline(always)]
            |x, results| {
                for (lane, result) in results.into_iter().enumerate().take(self.rows.len()) {
                    result.store_slice(&mut lines[lane * line + x..][..PIXELS]);
                }
            },
        );
    }

    #[inline(always)]
    fn fill_triples<S: Simd>(&self, simd: S, sources: [&[u8]; 2], row: &mut [u8], streams: bool) {
        let mut end = [0; 3 * PIXELS];
        let (whole, rest) = row.as_chunks_mut::<{ 3 * PIXELS }>();
        self.compute::<S, 3>(
            simd,
            sources,
            #[inline(always)]
            |x, results| {
                let (bytes, streams) = whole.get_mut(x / PIXELS).map_or((&mut end, false), |bytes| (bytes, streams));
                for (at, vector) in triples(results).into_iter().enumerate() {
                    // SAFETY: a row that streams starts on a line.
                    unsafe { streaming::put(vector, bytes[32 * at..].as_mut_ptr(), streams) };
                }
            },
        );
        rest.copy_from_slice(&end[..rest.len()]);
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
        let [a, b] = self.pairs.each_ref().map(|pair| pair.source);
        // SAFETY: whoever runs the code promises that nothing writes the inputs.
        let planes = [a, b].map(|source| unsafe { operands.inputs[source.input].rows(source.plane) });
        let (first, spare) = spare.split_at_mut(self.shape.spare / 3);
        let (second, spare) = spare.split_at_mut(self.shape.spare / 3);
        let first = planes[0].row(*y / a.shared_by, first);
        let sources = [first, if a == b { first } else { planes[1].row(*y / b.shared_by, second) }];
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
