//! Warps. A window of the source is kept with each pixel's lanes together, so that one load fetches two taps.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x16, u8x32, u16x16, u32x8, u64x4};

use super::store::interleave;
use super::{Blob, Input, Row, Shape, Span, Task};
use crate::engine::simd::isa::with_simd;
use crate::engine::simd::lanes::{dot, store, unzip_halves};
use crate::engine::simd::ring::{CHUNK, MARGIN, padded_bytes};
use crate::primitive::scalar::canonical;
use crate::primitive::{Node, OUTSIDE, Program, Warp};
use crate::surface::{Element, MAX_PLANES};

/// A window's lanes in a pixel. Bytes are padded to four, which the vector code counts on.
fn cell_lanes(node: &Node) -> usize {
    if node.element == Element::U8 { 4 } else { node.lanes }
}

/// The source with a pixel of zeros all round: its row `y` is the source's `y - 1`.
struct Window {
    shape: Shape,
    lanes: usize,
    sample_bytes: usize,
    row_bytes: usize,
}

pub(in crate::engine::simd) fn window(program: &Program, gather: &Node) -> Box<dyn Task> {
    let (size, lanes, sample_bytes) = (program.feeder(gather).size, cell_lanes(gather), gather.element.bytes());
    let bytes = padded_bytes(size.width as usize, lanes * sample_bytes);
    let shape = Shape { rows: size.height as usize + 2, lanes: 1, bytes, spare: 0 };
    Box::new(Window { shape, lanes, sample_bytes, row_bytes: size.width as usize * lanes * sample_bytes })
}

impl Window {
    fn source_row(&self, row: usize) -> Option<usize> {
        (1..self.shape.rows - 1).contains(&row).then(|| row - 1)
    }
}

impl Task for Window {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.source_row(row).into_iter().for_each(visit);
    }

    fn run(&self, Row { isa, y, inputs, earlier, ring, own, .. }: &mut Row) {
        let start = ring.offset(*y, 0) - MARGIN;
        let (left, rest) = own[start..][..ring.line].split_at_mut(MARGIN);
        let (row, right) = rest.split_at_mut(self.row_bytes);
        left.fill(0);
        right[..MARGIN].fill(0);
        if let Some(source) = self.source_row(*y) {
            let line =
                |lane: usize| &earlier[inputs[lane.min(inputs.len() - 1)].at(source)..][..self.row_bytes / self.lanes];
            interleave(*isa, &std::array::from_fn::<_, MAX_PLANES, _>(line)[..self.lanes], self.sample_bytes, row);
        } else {
            row.fill(0);
        }
        // The last slot's lower taps find the first slot one line further on.
        if start == 0 {
            own.copy_within(..ring.line, ring.rows * ring.line);
        }
    }
}

pub(super) struct Gather {
    shape: Shape,
    element: Element,
    cell_bytes: usize,
    width: usize,
    /// Until [`Task::bind`] turns them into offsets.
    points: Vec<[i32; 2]>,
    /// The window's rows that each row reads.
    rows: Vec<Range<usize>>,
    /// Where each pixel's top-left tap lies in the window's ring, in rows padded to whole chunks.
    offsets: Span<u32>,
    /// Each pixel's fractions, across in the low byte.
    fractions: Span<u16>,
    /// One past the last byte that an offset leads to.
    reach: usize,
}

/// Two neighbouring 4-byte pixels, shuffled from `r0 g0 b0 a0 r1 g1 b1 a1` to `r0 g0 r1 g1 b0 a0 b1 a1`.
const BY_LANE: [u8; 16] = [0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15];

/// For 8 pixels, the left and right taps of lanes 0 and 1, and those of lanes 2 and 3.
///
/// # Safety
///
/// There are 8 bytes at each of `offsets` from `line`.
#[inline(always)]
unsafe fn fetch<S: Simd>(simd: S, line: *const u8, offsets: &[u32]) -> [u16x16<S>; 2] {
    // SAFETY: as the caller promises.
    let two = |pixel: usize| unsafe { line.add(offsets[pixel] as usize).cast::<u64>().read_unaligned() };
    let order = u8x32::block_splat(u8x16::load_array(simd, BY_LANE));
    let first = u64x4::load_array(simd, [two(0), two(1), two(4), two(5)]).swizzle_dyn_within_blocks(order);
    let second = u64x4::load_array(simd, [two(2), two(3), two(6), two(7)]).swizzle_dyn_within_blocks(order);
    let [low, high] = unzip_halves::<S>(first.bitcast(), second.bitcast());
    [low.bitcast(), high.bitcast()]
}

impl Gather {
    pub(super) fn new(warp: &Warp, node: &Node) -> Self {
        let (points, width) = (warp.points(), node.size.width as usize);
        let rows_of = |points: &[[i32; 2]]| {
            let tops = || points.iter().filter(|&&point| point != OUTSIDE).map(|[_, y]| ((y >> 8) + 1) as usize);
            tops().min().unwrap_or(0)..tops().max().unwrap_or(0) + 2
        };
        Self {
            shape: Shape::of(node),
            element: node.element,
            cell_bytes: cell_lanes(node) * node.element.bytes(),
            width,
            rows: points.chunks(width).map(rows_of).collect(),
            points,
            offsets: Span::default(),
            fractions: Span::default(),
            reach: 0,
        }
    }

    fn map_row<'a>(&self, maps: &'a [u8], y: usize) -> (&'a [u32], &'a [u16]) {
        let pitch = self.width.next_multiple_of(CHUNK);
        (&self.offsets.of(maps)[y * pitch..][..pitch], &self.fractions.of(maps)[y * pitch..][..pitch])
    }

    #[inline(always)]
    fn bytes<S: Simd, const LANES: usize>(&self, simd: S, y: usize, window: Lines, lines: &mut [u8], line: usize) {
        assert!(self.reach <= window.bytes.len());
        let (top, (offsets, fractions)) = (window.bytes.as_ptr(), self.map_row(window.maps, y));
        let chunks = offsets.as_chunks::<32>().0.iter().zip(fractions.as_chunks::<32>().0);
        for (chunk, (offsets, fractions)) in chunks.enumerate() {
            let mut results = [[i32x8::splat(simd, 0); 4]; LANES];
            for half in 0..2 {
                let (first, second) = u16x16::from_slice(simd, &fractions[half * 16..][..16]).widen();
                for (part, fractions) in [(2 * half, first), (2 * half + 1, second)] {
                    let (fx, fy): (u32x8<S>, u32x8<S>) = (fractions & 255, fractions >> 8);
                    let across: i16x16<S> = ((fx << 16) + 256 - fx).bitcast();
                    let lower: u16x16<S> = (fy << 16 | fy).bitcast();
                    let upper = u16x16::splat(simd, 256) - lower;
                    let offsets = &offsets[part * 8..][..8];
                    // SAFETY: `reach` covers both taps of both rows at every offset.
                    let (above, below) =
                        unsafe { (fetch(simd, top, offsets), fetch(simd, top.add(window.line), offsets)) };
                    for (lane, result) in results.iter_mut().enumerate() {
                        let (above, below) = (above[lane / 2], below[lane / 2]);
                        let (above, below) =
                            if lane % 2 == 0 { (above & 255, below & 255) } else { (above >> 8, below >> 8) };
                        // Lowered by 2^15 for the signed multiply-add, which the constant puts back.
                        let columns = (above * upper + below * lower).cast_signed() ^ i16::MIN;
                        result[part] = (dot(columns, across) + (32768 * 256 + 32768)) >> 16;
                    }
                }
            }
            for (lane, [a, b, c, d]) in results.into_iter().enumerate() {
                store(
                    [a.saturating_narrow(b), c.saturating_narrow(d)],
                    &mut lines[lane * line + chunk * 32..],
                    Element::U8,
                );
            }
        }
    }

    /// `blend` gets four weights that add up to 2^16, and their taps.
    fn words<T: Pod>(
        &self,
        y: usize,
        window: Lines,
        lines: &mut [u8],
        line: usize,
        blend: impl Fn([i32; 4], [T; 4]) -> T,
    ) {
        let (samples, lanes): (&[T], _) = (cast_slice(window.bytes), self.shape.lanes);
        let (results, (offsets, fractions)): (&mut [T], _) = (cast_slice_mut(lines), self.map_row(window.maps, y));
        let (below, line) = (window.line / size_of::<T>(), line / size_of::<T>());
        for (x, (&offset, fraction)) in offsets.iter().zip(fractions).take(self.width).enumerate() {
            let [fx, fy] = fraction.to_le_bytes().map(i32::from);
            let weights = [(256 - fx) * (256 - fy), fx * (256 - fy), (256 - fx) * fy, fx * fy];
            for lane in 0..lanes {
                let at = offset as usize / size_of::<T>() + lane;
                results[lane * line + x] =
                    blend(weights, [0, lanes, below, below + lanes].map(|step| samples[at + step]));
            }
        }
    }
}

/// A window's ring, the bytes from one of its rows to the next, and the maps that point into it.
#[derive(Clone, Copy)]
struct Lines<'a> {
    bytes: &'a [u8],
    line: usize,
    maps: &'a [u8],
}

fn blend_integers<T: Into<i64>>(weights: [i32; 4], taps: [T; 4]) -> i64 {
    (weights.into_iter().zip(taps).map(|(weight, tap)| i64::from(weight) * tap.into()).sum::<i64>() + 32768) >> 16
}

fn blend_floats(weights: [i32; 4], taps: [f32; 4]) -> f32 {
    let terms = weights.into_iter().zip(taps).filter(|&(weight, _)| weight != 0);
    f32::from_bits(canonical(terms.fold(0.0, |sum, (weight, tap)| sum + weight as f32 / 65536.0 * tap)))
}

impl Task for Gather {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.rows[row].clone().for_each(visit);
    }

    fn bind(&mut self, inputs: &[Input], maps: &mut Blob) {
        let (mut offsets, mut fractions) = (Vec::new(), Vec::new());
        let (ring, pitch) = (inputs[0].ring, self.width.next_multiple_of(CHUNK));
        for (points, rows) in std::mem::take(&mut self.points).chunks(self.width).zip(&self.rows) {
            let starts: Vec<usize> = rows.clone().map(|row| ring.offset(row, 0)).collect();
            // A point outside reads the zeros to the left of a row that is there anyway.
            for &[x, y] in points.iter().chain([&OUTSIDE].repeat(pitch - self.width)) {
                let start = starts[(((y >> 8) + 1) as usize).saturating_sub(rows.start)];
                offsets.push(start.wrapping_add_signed((x >> 8) as isize * self.cell_bytes as isize) as u32);
                fractions.push(u16::from_le_bytes([x as u8, y as u8]));
            }
        }
        (self.offsets, self.fractions) = (maps.add(&offsets), maps.add(&fractions));
        self.reach = offsets.iter().copied().max().unwrap_or(0) as usize + ring.line + 2 * self.cell_bytes;
    }

    fn run(&self, Row { isa, y, inputs, earlier, ring, own, operands, .. }: &mut Row) {
        let source = inputs[0].ring;
        let window =
            Lines { bytes: &earlier[source.start..][..source.bytes()], line: source.line, maps: operands.maps };
        let (lines, line) = (&mut own[ring.offset(*y, 0)..][..ring.lanes * ring.line], ring.line);
        match (self.element, self.shape.lanes) {
            (Element::U8, 1) => with_simd!(*isa, simd => self.bytes::<_, 1>(simd, *y, window, lines, line)),
            (Element::U8, 2) => with_simd!(*isa, simd => self.bytes::<_, 2>(simd, *y, window, lines, line)),
            (Element::U8, 3) => with_simd!(*isa, simd => self.bytes::<_, 3>(simd, *y, window, lines, line)),
            (Element::U8, _) => with_simd!(*isa, simd => self.bytes::<_, 4>(simd, *y, window, lines, line)),
            (Element::U16, _) => {
                self.words::<u16>(*y, window, lines, line, |weights, taps| blend_integers(weights, taps) as u16)
            }
            (Element::I16, _) => {
                self.words::<i16>(*y, window, lines, line, |weights, taps| blend_integers(weights, taps) as i16)
            }
            _ => self.words(*y, window, lines, line, blend_floats),
        }
    }
}
