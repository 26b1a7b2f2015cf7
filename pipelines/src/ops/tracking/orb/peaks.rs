//! Finds the best FAST corner of each cell within the levels' margins.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::u8x32;
use planeflow::routine::{Routine, Tile};

use super::super::CornerMethod;
use super::super::grid::Best;
use super::super::scores::{Fast, REACH};
use super::super::search::Search;
use super::atlas::{Atlas, CELL};
use crate::ops::items::{room, take};
use crate::ops::simd::with_simd;

/// Rows of scores may be read and written this far past a picture's width.
const SLACK: usize = 64;

/// Of the 32 pixels from `x + 1` on in the middle row, those that beat their neighbours. Of equals, the first wins.
#[inline(always)]
fn peaks<S: Simd>(simd: S, rows: [&[u8]; 3], x: usize) -> u64 {
    let mut around = [[u8x32::splat(simd, 0); 3]; 3];
    for (around, row) in around.iter_mut().zip(rows) {
        let row = &row[x..x + 34];
        *around = [
            u8x32::from_slice(simd, &row[..32]),
            u8x32::from_slice(simd, &row[1..33]),
            u8x32::from_slice(simd, &row[2..]),
        ];
    }
    let [above, [left, own, right], below] = around;
    let earlier = above[0].max(above[1]).max(above[2].max(left));
    let later = below[0].max(below[1]).max(below[2].max(right));
    (own.simd_gt(earlier) & own.simd_ge(later)).to_bitmask()
}

/// The least score that can still be among a level's strongest. It rises as corners are found, and few pixels then need
/// more than FAST's first test.
struct Bar {
    score: u8,
    /// How many cells had each score at first. A later corner can only better it.
    cells: [u32; 256],
    /// Of those, the ones that reach the bar.
    reaching: u32,
}

impl Bar {
    #[inline(always)]
    fn count(&mut self, score: u8, is_new_cell: bool) {
        self.cells[usize::from(score)] += u32::from(is_new_cell);
        self.reaching += u32::from(is_new_cell & (score >= self.score));
    }

    #[inline(always)]
    fn raise(&mut self, quota: usize) {
        while self.score < u8::MAX && (self.reaching - self.cells[usize::from(self.score)]) as usize >= quota {
            self.reaching -= self.cells[usize::from(self.score)];
            self.score += 1;
        }
    }
}

#[inline(always)]
fn search<S: Simd>(simd: S, threshold: u8, atlas: &Atlas, tile: &mut Tile) {
    let (bytes, pitch) = tile.input(0).plane(0);
    let mut scratch = tile.scratch();
    let mut scores = [(); 3].map(|()| take::<u8>(&mut scratch, atlas.grid.picture[0] + SLACK));
    let own = tile.rows();
    own.clone().for_each(|row| tile.row_mut(0, row).fill(Best::default()));
    for level in atlas.levels.iter() {
        let [columns, rows] = level.inner_cells();
        let [across, down]: [Range<usize>; 2] =
            [columns, rows.start.max(own.start)..rows.end.min(own.end)].map(|it| it.start * CELL..it.end * CELL);
        if across.is_empty() || down.is_empty() {
            continue;
        }
        let mut bar = Bar { score: threshold, cells: [0; _], reaching: 0 };
        for y in down.start - 1..down.end + 1 {
            bar.raise(level.quota);
            let fast = Fast { simd, threshold: bar.score };
            let [above, middle, below] = scores;
            scores = [middle, below, above];
            let corner = (y - REACH) * pitch + across.start - 1 - REACH;
            for (x, scores) in (0..across.len() + 2).step_by(32).zip(scores[2].as_chunks_mut().0) {
                *scores = fast.scores(bytes, pitch, corner + x).to_array();
            }
            if y <= down.start {
                continue;
            }
            let cells = tile.row_mut::<Best>(0, (y - 1) / CELL);
            let rows = [&*scores[0], &*scores[1], &*scores[2]];
            for first in (0..across.len()).step_by(64) {
                let mut found = peaks(simd, rows, first) | peaks(simd, rows, first + 32) << 32;
                found &= u64::MAX >> (first + 64).saturating_sub(across.len());
                while found != 0 {
                    let x = first + found.trailing_zeros() as usize;
                    let best = Best::new(rows[1][x + 1].into(), [across.start + x, y - 1]);
                    let cell = &mut cells[(across.start + x) / CELL];
                    bar.count(rows[1][x + 1], cell.score == 0);
                    *cell = std::hint::select_unpredictable(best.rank() > cell.rank(), best, *cell);
                    found &= found - 1;
                }
            }
        }
    }
}

/// The GPU also lists corners in the margins and below the bar, which are never chosen.
pub(super) fn routine(atlas: &Atlas, threshold: u8) -> Routine {
    let whole = Search { grid: atlas.grid, method: CornerMethod::Fast, threshold: threshold.into(), moves: None };
    let scratch = 3 * room::<u8>(atlas.grid.picture[0] + SLACK);
    let atlas = atlas.clone();
    whole
        .routine()
        .with_scratch(scratch)
        .on_cpu(move |tile| with_simd!(tile.isa(), simd => search(simd, threshold, &atlas, tile)))
}
