//! A pyramid whose levels shrink by 6 to 5, packed on shelves in one picture.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{u8x16, u8x32, u16x16};
use planeflow::primitive::StageError;
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::Format;
use planeflow::{FrameSpec, MAX_SIDE, Size};

use super::super::grid::Grid;
use crate::ops::items::{room, take};
use crate::ops::simd::with_simd;

pub(super) const MOST_LEVELS: usize = 8;
/// No point is nearer than this to its level's edge, so that its turned pattern and the blur stay inside.
pub(super) const MARGIN: usize = 24;
/// The side of the squares that give one point at most.
pub(super) const CELL: usize = 4;
/// How far each of five pixels lies past its first tap, in 256ths.
const SHARES: [u16; 5] = [26, 77, 128, 179, 230];
/// Rows in scratch may be read and written this far past their ends.
const SLACK: usize = 64;
const THREADS: u32 = 128;
const KERNELS: [&str; MOST_LEVELS] = ["level0", "level1", "level2", "level3", "level4", "level5", "level6", "level7"];

#[derive(Clone, Copy)]
pub(super) struct Level {
    pub(super) corner: [usize; 2],
    pub(super) size: [usize; 2],
    /// The input's pixels to one of its own.
    pub(super) scale: f32,
    /// The most points that it gives.
    pub(super) quota: usize,
}

impl Level {
    /// The columns and rows of the cells that lie wholly within its margins.
    pub(super) fn inner_cells(&self) -> [Range<usize>; 2] {
        [0, 1].map(|axis| {
            (self.corner[axis] + MARGIN) / CELL..(self.corner[axis] + self.size[axis]).saturating_sub(MARGIN) / CELL
        })
    }
}

#[derive(Clone)]
pub(super) struct Atlas {
    pub(super) levels: Arc<[Level]>,
    /// Over the whole atlas. No cell has two levels in it.
    pub(super) grid: Grid,
}

/// Of each byte, `shares` 256ths of the way from `a` to `b`. The first shares are those of the even bytes.
#[inline(always)]
fn mix<S: Simd>(a: u8x32<S>, b: u8x32<S>, [even, odd]: [u16x16<S>; 2]) -> u8x32<S> {
    let [a, b]: [u16x16<S>; 2] = [a.bitcast(), b.bitcast()];
    let low = (a << 8) + ((b & 255) - (a & 255)) * even + 128;
    let high = (a & 0xff00) + ((b >> 8) - (a >> 8)) * odd + 128;
    (low >> 8 | high & 0xff00).to_bytes()
}

/// Makes ten pixels of each twelve in each half of a vector.
#[inline(always)]
fn shrink_across<S: Simd>(simd: S, wide: &[u8], narrow: &mut [u8], count: usize) {
    let firsts = u8x32::from_fn(simd, |at| (at % 16 % 10 * 6 / 5) as u8);
    let shares = [0, 1].map(|parity| std::array::from_fn(|at| SHARES[(at % 8 * 2 + parity) % 5]));
    let shares = [u16x16::load_array(simd, shares[0]), u16x16::load_array(simd, shares[1])];
    for step in 0..count.div_ceil(20) {
        let wide = &wide[24 * step..][..28];
        let pixels = u8x16::from_slice(simd, &wide[..16]).combine(u8x16::from_slice(simd, &wide[12..]));
        let taps = [pixels.swizzle_dyn_within_blocks(firsts), pixels.swizzle_dyn_within_blocks(firsts + 1)];
        let (low, high) = mix(taps[0], taps[1], shares).split();
        let narrow = &mut narrow[20 * step..][..26];
        low.store_slice(&mut narrow[..16]);
        high.store_slice(&mut narrow[10..]);
    }
}

impl Atlas {
    /// With up to `most` levels, which share `points` as their sides are to each other.
    pub(super) fn new(size: Size, most: usize, points: usize) -> Result<Self, StageError> {
        let smaller =
            |size: &[usize; 2]| Some(size.map(|side| side * 5 / 6)).filter(|it| it[0].min(it[1]) > 2 * MARGIN);
        let sizes: Vec<_> = std::iter::successors(Some([size.width, size.height].map(|side| side as usize)), smaller)
            .take(most)
            .collect();
        let scales: Vec<f32> = std::iter::successors(Some(1.0), |scale| Some(scale * 1.2)).take(sizes.len()).collect();
        let shares = |count: usize| scales[..count].iter().map(|scale| scale.recip()).sum::<f32>();
        let before = |index: usize| (points as f32 * shares(index) / shares(scales.len())).round() as usize;
        let width = sizes[0][0].next_multiple_of(64);
        // Where each shelf's room starts.
        let mut shelves: Vec<[usize; 2]> = Vec::new();
        let mut height = 0;
        let mut levels = Vec::new();
        for (index, &size) in sizes.iter().enumerate() {
            let shelf = shelves.iter().position(|shelf| shelf[0] + size[0] <= width).unwrap_or_else(|| {
                shelves.push([0, height]);
                height += size[1].next_multiple_of(CELL);
                shelves.len() - 1
            });
            levels.push(Level {
                corner: shelves[shelf],
                size,
                scale: scales[index],
                quota: before(index + 1) - before(index),
            });
            shelves[shelf][0] += size[0].next_multiple_of(CELL);
        }
        if height > MAX_SIDE as usize {
            let message = format!("the pyramid of {size} would take over {MAX_SIDE} rows");
            return Err(StageError::new(message, "lower `levels`, or put a `resize` before it").at("levels"));
        }
        Ok(Self { levels: levels.into(), grid: Grid { picture: [width, height], cell: CELL } })
    }

    pub(super) fn spec(&self) -> FrameSpec {
        FrameSpec::new(Format::Gray8, self.grid.picture.map(|side| side as u32).into())
    }

    /// The start of a kernel's source.
    pub(super) fn cuda(&self) -> String {
        let level = |Level { corner: [x, y], size: [width, height], scale, quota }: &Level| {
            format!("{{{x}, {y}, {width}, {height}, {quota}, {scale:e}f}}, ")
        };
        format!(
            "{}struct Level {{ int x, y, width, height, quota; float scale; }};\n\
             const int LEVELS = {}, MARGIN = {MARGIN};\n\
             __constant__ const Level LEVEL[{MOST_LEVELS}] = {{{}}};\n",
            self.grid.cuda(),
            self.levels.len(),
            self.levels.iter().map(level).collect::<String>(),
        )
    }

    #[inline(always)]
    fn fill<S: Simd>(&self, simd: S, tile: &mut Tile) {
        let mut scratch = tile.scratch();
        let [above, below, narrow] = [(); 3].map(|()| take::<u8>(&mut scratch, self.grid.picture[0] + SLACK));
        let [width, height] = self.levels[0].size;
        for y in tile.rows() {
            let picture = if y < height { &tile.input(0).row::<u8>(0, y)[..width] } else { &[] };
            let (own, rest) = tile.row_mut::<u8>(0, y).split_at_mut(picture.len());
            own.copy_from_slice(picture);
            rest.fill(0);
        }
        for (from, to) in self.levels.iter().zip(&self.levels[1..]) {
            let width = from.size[0];
            for y in 0..to.size[1] {
                for (row, copy) in [&mut *above, &mut *below].into_iter().enumerate() {
                    copy[..width]
                        .copy_from_slice(&tile.row_mut(0, from.corner[1] + y * 6 / 5 + row)[from.corner[0]..][..width]);
                }
                let shares = [u16x16::splat(simd, SHARES[y % 5]); 2];
                for (above, below) in
                    above.as_chunks_mut().0.iter_mut().zip(below.as_chunks().0).take(width.div_ceil(32))
                {
                    *above = mix(u8x32::load_array(simd, *above), u8x32::load_array(simd, *below), shares).to_array();
                }
                shrink_across(simd, above, narrow, to.size[0]);
                tile.row_mut(0, to.corner[1] + y)[to.corner[0]..][..to.size[0]].copy_from_slice(&narrow[..to.size[0]]);
            }
        }
    }

    /// Reads a picture's first plane. What lies between the levels is black.
    pub(super) fn routine(&self) -> Routine {
        let atlas = self.clone();
        let routine = Routine::new("pyramid")
            .undivided()
            .with_scratch(3 * room::<u8>(self.grid.picture[0] + SLACK))
            .on_cpu(move |tile| with_simd!(tile.isa(), simd => atlas.fill(simd, tile)));
        let sizes = [self.grid.picture].into_iter().chain(self.levels[1..].iter().map(|level| level.size));
        let launch = |(entry, [width, height]): (_, [usize; 2])| {
            Launch::new(entry, [(width as u32).div_ceil(4 * THREADS), height as u32], THREADS)
        };
        let shares = SHARES.map(|share| share.to_string()).join(", ");
        let source =
            format!("{}__device__ const u8 SHARES[5] = {{{shares}}};\n{}", self.cuda(), include_str!("atlas.cuh"));
        // SAFETY: a thread writes four bytes of a level, or of the gap after it. Both are whole cells wide.
        unsafe { routine.on_gpu(source, Vec::from_iter(KERNELS.into_iter().zip(sizes).map(launch))) }
    }
}
