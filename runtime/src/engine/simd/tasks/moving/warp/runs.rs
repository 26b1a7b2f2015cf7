//! Gentle warps of bytes, such as a lens's. The taps of a run of 8 pixels then lie within 16 bytes of a few rows, so
//! a load and a shuffle for each row fetch them all.
//!
//! Of a pixel's two rows, one is an even number below the run's first and one an odd number. Blending those, and not
//! the upper and the lower, takes each row's shuffle only once.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{i16x16, u8x16, u8x32};

use super::places::View;
use super::{rows_read, tops};
use crate::engine::simd::arch::Arch;
use crate::engine::simd::ring::CHUNK;
use crate::engine::simd::tasks::{Blob, Input, Row, Shape, Span, Task};
use crate::isa::with_simd;
use crate::primitive::{Node, OUTSIDE};
use crate::surface::rows::prefetch;

const RUN: usize = 8;
const BLOCK: usize = 4 * RUN;
pub(super) const MOST_ROWS: usize = 4;
/// How far a left tap may lie from the start of a load.
const MOST_COLUMNS: i32 = 14;
const BLOCKS_AHEAD: usize = 16;

/// Above a code's column: which rows the pixel reads.
const SECOND_EVEN_ROW: u8 = 128;
const SECOND_ODD_ROW: u8 = 64;
const ONLY_ODD_ROW: u8 = 32;
const INSIDE: u8 = 16;

/// The map of four runs.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Block {
    /// Where each run's first row starts in the window's ring.
    offsets: [u32; BLOCK / RUN],
    /// The column of each pixel's left taps from there, and its flags.
    codes: [u8; BLOCK],
    /// The weights of the right taps and of the odd row, in 256ths.
    right: [u8; BLOCK],
    odd: [u8; BLOCK],
}

/// The least of a run's top-left taps on each axis, and how far the others lie from it.
fn extent(run: &[[i32; 2]]) -> ([i32; 2], [i32; 2]) {
    let taps = |axis: usize| run.iter().filter(|&&point| point != OUTSIDE).map(move |point| point[axis] >> 8);
    let corner = [0, 1].map(|axis| taps(axis).min().unwrap_or(-1));
    (corner, [0, 1].map(|axis| taps(axis).max().map_or(0, |most| most - corner[axis])))
}

impl Block {
    fn new(points: &[[i32; 2]], view: &View) -> Self {
        let mut block = Self { offsets: [view.offset(OUTSIDE); BLOCK / RUN], ..Self::zeroed() };
        for (index, run) in points.chunks(RUN).enumerate() {
            let (corner, _) = extent(run);
            block.offsets[index] = view.offset(corner.map(|at| at << 8));
            for (at, &[x, y]) in (index * RUN..).zip(run).filter(|&(_, &point)| point != OUTSIDE) {
                let (rows, odd) = match ((y >> 8) - corner[1], y as u8) {
                    (0, lower) => (0, lower),
                    (1, 0) => (ONLY_ODD_ROW, 0),
                    (1, lower) => (SECOND_EVEN_ROW, lower.wrapping_neg()),
                    (_, lower) => (SECOND_EVEN_ROW | SECOND_ODD_ROW, lower),
                };
                block.codes[at] = ((x >> 8) - corner[0]) as u8 | rows | INSIDE;
                (block.right[at], block.odd[at]) = (x as u8, odd);
            }
        }
        block
    }
}

pub(super) struct Runs {
    shape: Shape,
    width: usize,
    /// For each row: the window's rows that it reads, and the most that one of its runs does.
    rows: Vec<(Range<usize>, usize)>,
    /// Row by row, until [`Task::bind`] maps them.
    points: Vec<[i32; 2]>,
    map: Span<Block>,
}

impl Runs {
    /// Gives the points back if the taps of some run lie too far apart.
    pub(super) fn new(points: Vec<[i32; 2]>, node: &Node) -> Result<Self, Vec<[i32; 2]>> {
        let width = node.size.width as usize;
        let row = |row: &[[i32; 2]]| {
            let deepest = row.chunks(RUN).map(extent).try_fold(0, |deepest, (_, [across, down])| {
                (across <= MOST_COLUMNS && down as usize + 2 <= MOST_ROWS).then_some(deepest.max(down as usize + 2))
            })?;
            Some((rows_read(tops(row.iter().copied()), 2), deepest))
        };
        match points.chunks(width).map(row).collect() {
            Some(rows) => Ok(Self { shape: Shape::of(node), width, rows, points, map: Span::default() }),
            None => Err(points),
        }
    }

    /// # Safety
    ///
    /// The map was made for the window, and no run of this row reads more than `ROWS` rows.
    #[inline(always)]
    unsafe fn blend<S: Arch, const ROWS: usize>(&self, simd: S, row: &mut Row) {
        let (source, blocks) = (row.inputs[0].ring, self.shape.bytes / BLOCK);
        let (window, slot) = (row.earlier[source.start..][..source.bytes()].as_ptr(), source.lanes * source.line);
        let (lanes, line) = (self.shape.lanes, row.ring.line);
        let lines = row.own[row.ring.offset(row.y, 0)..][..(lanes - 1) * line + self.shape.bytes].as_mut_ptr();
        let zero = u8x32::splat(simd, 0);
        for (index, block) in self.map.of(row.operands.maps)[row.y * blocks..][..blocks].iter().enumerate() {
            let later = std::ptr::from_ref(block).wrapping_add(BLOCKS_AHEAD).cast::<u8>();
            [0, 64].into_iter().for_each(|at| prefetch(later.wrapping_add(at)));
            let (codes, right) = (u8x32::load_array_ref(simd, &block.codes), u8x32::load_array_ref(simd, &block.right));
            // No byte holds a weight of 256, so a lone left tap is taken twice, with 255 and 1.
            let columns = simd.pair_taps(codes, codes + right.min(1));
            let across = simd.pair_taps(zero - right.max(1), right.max(1));
            let odd = simd.zip_halves(u8x32::load_array_ref(simd, &block.odd), (codes & ONLY_ODD_ROW).min(1));
            let is_inside = (codes & INSIDE).simd_eq(INSIDE).to_vector().to_bytes();

            let (mut picks, mut down) = ([[zero; MOST_ROWS]; 2], [[zero.bitcast::<i16x16<S>>(); 2]; 2]);
            for half in 0..2 {
                let (columns, odd) = (columns[half], odd[half].bitcast::<i16x16<S>>());
                let even_row = columns & (SECOND_EVEN_ROW | 15);
                let odd_row = if ROWS == MOST_ROWS { columns & 15 | (columns + columns) & 128 } else { columns & 15 };
                picks[half] = [even_row, odd_row, even_row ^ 128, odd_row ^ 128];
                down[half] = simd.pair(i16x16::splat(simd, 256) - odd, odd);
            }
            for lane in 0..lanes {
                let mut results = [zero.bitcast::<i16x16<S>>(); 2];
                for half in 0..2 {
                    let mut taps = [zero; 2];
                    for dy in 0..ROWS {
                        // SAFETY: the window's margins and repeated rows cover every run's loads.
                        let run = |run: usize| unsafe {
                            &*window.add(lane * source.line + dy * slot).add(block.offsets[run] as usize).cast()
                        };
                        let runs = u8x16::load_array_ref(simd, run(half));
                        let runs = runs.combine(u8x16::load_array_ref(simd, run(half + 2)));
                        let picks = picks[half][dy];
                        taps[dy % 2] =
                            if dy < 2 { simd.pick(runs, picks) } else { simd.pick_more(taps[dy % 2], runs, picks) };
                    }
                    let rows = [simd.weigh_taps(taps[0], across[half]), simd.weigh_taps(taps[1], across[half])];
                    results[half] = simd.blend_rows(rows, down[half]);
                }
                // SAFETY: the lines were cut to whole blocks above.
                let output = unsafe { &mut *lines.add(lane * line + index * BLOCK).cast() };
                (simd.narrow_halves(results) & is_inside).store_array(output);
            }
        }
    }
}

impl Task for Runs {
    fn shape(&self) -> Shape {
        self.shape
    }

    fn reads(&self, row: usize, visit: &mut dyn FnMut(usize)) {
        self.rows[row].0.clone().for_each(visit);
    }

    fn writes_in_place(&self) -> bool {
        true
    }

    fn bind(&mut self, inputs: &[Input], maps: &mut Blob) {
        let (width, mut map) = (self.width, Vec::new());
        for (points, (rows, _)) in std::mem::take(&mut self.points).chunks(width).zip(&self.rows) {
            let view = View::new(&inputs[0].ring, 1, rows);
            let block = |x: usize| Block::new(&points[x.min(width)..width.min(x + BLOCK)], &view);
            map.extend((0..width.next_multiple_of(CHUNK)).step_by(BLOCK).map(block));
        }
        self.map = maps.add(&map);
    }

    fn run(&self, row: &mut Row) {
        // SAFETY: `bind` made the map, and `new` counted the rows.
        unsafe {
            match self.rows[row.y].1 {
                MOST_ROWS => with_simd!(row.isa, simd => self.blend::<_, MOST_ROWS>(simd, row)),
                _ => with_simd!(row.isa, simd => self.blend::<_, 3>(simd, row)),
            }
        }
    }
}
