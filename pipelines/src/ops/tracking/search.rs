//! Finds the best corner of each cell that has no track.

use std::ops::Range;

use fearless_simd::prelude::*;
use planeflow::routine::{Launch, Routine, Tile};

use super::CornerMethod;
use super::follow::Moves;
use super::grid::{Best, Grid};
use super::scores::{Fast, HARRIS_K, PITCH, REACH, Row, SPAN, Scorer, Structure, UNIT};
use crate::ops::simd::with_simd;

const THREADS: u32 = 128;
/// A block takes as many whole cells as fit a square of this side, or else one cell in pieces.
const BLOCK_SIDE: usize = 32;
/// What a corner's neighbours read.
const MARGIN: usize = REACH + 1;

/// Reads a picture's first plane, and then any [`Moves`]. Gives a [`Best`] for each cell.
#[derive(Clone, Copy)]
pub(super) struct Search {
    pub(super) grid: Grid,
    pub(super) method: CornerMethod,
    pub(super) threshold: f32,
    pub(super) moves: Option<Moves>,
}

/// The working rows for some cells that lie side by side.
#[repr(C, align(64))]
struct Strip<T> {
    pixels: [Row<u8>; SPAN + 2 * MARGIN],
    scores: [Row<T>; 3],
    /// For each column: its best corner's score, and that one's row.
    peaks: [Row<T>; 2],
}

/// Notes the pixels of the middle row that beat their neighbours and their column. Of equals, the first wins.
#[inline(always)]
fn note_peaks<S: Simd, V: SimdInt<S>>(
    [above, level, below]: [&Row<V::Element>; 3],
    columns: usize,
    y: V,
    [scores, rows]: &mut [Row<V::Element>; 2],
) {
    let simd = y.token();
    for x in (0..columns.min(SPAN)).step_by(V::LEN) {
        let (own, best): (V, V) = (load(simd, level, x + 1), load(simd, scores, x));
        if own.simd_gt(best).any_true() {
            let earlier = greatest_of_three::<S, V>(simd, above, x).max(load::<S, V>(simd, level, x)).max(best);
            let later = greatest_of_three::<S, V>(simd, below, x).max(load::<S, V>(simd, level, x + 2));
            let is_peak = own.simd_gt(earlier) & own.simd_ge(later);
            is_peak.select(own, best).store_slice(&mut scores[x..x + V::LEN]);
            is_peak.select(y, load(simd, rows, x)).store_slice(&mut rows[x..x + V::LEN]);
        }
    }
}

#[inline(always)]
fn load<S: Simd, V: SimdInt<S>>(simd: S, row: &Row<V::Element>, x: usize) -> V {
    V::from_slice(simd, &row[x..x + V::LEN])
}

#[inline(always)]
fn greatest_of_three<S: Simd, V: SimdInt<S>>(simd: S, row: &Row<V::Element>, x: usize) -> V {
    load::<S, V>(simd, row, x).max(load::<S, V>(simd, row, x + 1)).max(load::<S, V>(simd, row, x + 2))
}

impl Search {
    /// The pixels of `cells` along `axis` that have a score.
    fn scored(&self, axis: usize, cells: Range<usize>) -> Range<usize> {
        let Grid { picture, cell } = self.grid;
        (cells.start * cell).max(REACH)..(cells.end * cell).min(picture[axis].saturating_sub(REACH))
    }

    /// Fills the strip's peaks for the pixels in `across` and `down`.
    #[inline(always)]
    fn scan<S: Simd, C: Scorer<S>>(
        &self,
        simd: S,
        scorer: &mut C,
        strip: &mut Strip<C::Score>,
        (bytes, pitch): (&[u8], usize),
        [across, down]: [&Range<usize>; 2],
    ) {
        let ([width, height], columns, none) = (self.grid.picture, across.len(), C::Score::default());
        let copied = across.start.saturating_sub(MARGIN)..width.min(across.end + MARGIN);
        for y in down.start.saturating_sub(MARGIN)..height.min(down.end + MARGIN) {
            let row = &mut strip.pixels[y + MARGIN - down.start][copied.start + MARGIN - across.start..];
            row[..copied.len()].copy_from_slice(&bytes[y * pitch..][copied.clone()]);
        }
        strip.peaks[0][..columns].fill(none);
        for (index, pixels) in strip.pixels.windows(2 * REACH + 1).take(down.len() + 2).enumerate() {
            let scores = &mut strip.scores[index % 3];
            scorer.row(pixels.first_chunk().expect("a window is that long"), columns + 2, index == 0, scores);
            // Beyond the scored pixels, the strip holds what an earlier one left.
            if !(REACH..height - REACH).contains(&(down.start + index - 1)) {
                scores.fill(none);
            }
            if across.start == REACH {
                scores[0] = none;
            }
            if across.end == width - REACH {
                scores[columns + 1] = none;
            }
            if let Some(y) = index.checked_sub(2) {
                let rows = [&strip.scores[y % 3], &strip.scores[(y + 1) % 3], &strip.scores[index % 3]];
                note_peaks(rows, columns, C::Scores::splat(simd, (y as u8).into()), &mut strip.peaks);
            }
        }
    }

    #[inline(always)]
    fn run<S: Simd, C: Scorer<S>>(&self, simd: S, mut scorer: C, tile: &mut Tile) {
        let (none, picture, rows) = (C::Score::default(), tile.input(0).plane(0), tile.rows());
        let mut strip = Strip { pixels: [[0; PITCH]; _], scores: [[none; PITCH]; _], peaks: [[none; PITCH]; _] };
        let (free, taken) = (Best::default(), Best::new(0.0, [0; 2]));
        rows.clone().for_each(|row| tile.row_mut(0, row).fill(free));
        for (_, point) in self.moves.map(|moves| moves.found(tile.input(1))).into_iter().flatten() {
            let [column, row] = self.grid.cell_of(point);
            if rows.contains(&row) {
                tile.row_mut(0, row)[column] = taken;
            }
        }
        for row in rows {
            let (down, mut first) = (self.scored(1, row..row + 1), 0);
            let runs = tile.row_mut::<Best>(0, row).chunk_by_mut(|a, b| a == b);
            for cells in runs.flat_map(|run| run.chunks_mut(SPAN / self.grid.cell)) {
                let columns = first..first + cells.len();
                let (across, is_free) = (self.scored(0, columns.clone()), cells[0] == free);
                first = columns.end;
                cells.fill(free);
                if !is_free || across.is_empty() || down.is_empty() {
                    continue;
                }
                self.scan(simd, &mut scorer, &mut strip, picture, [&across, &down]);
                for (column, cell) in columns.zip(cells) {
                    let peak = |x: usize| (strip.peaks[0][x - across.start], std::cmp::Reverse(x));
                    if let Some((score, x)) = self.scored(0, column..column + 1).map(peak).max()
                        && score > none
                    {
                        let y = down.start + strip.peaks[1][x.0 - across.start].into() as usize;
                        *cell = Best::new(C::value(score), [x.0, y]);
                    }
                }
            }
        }
    }

    pub(super) fn routine(self) -> Routine {
        let Self { grid, method, threshold, moves } = self;
        let group = (BLOCK_SIDE / grid.cell).max(1);
        let piece = (group * grid.cell).div_ceil(grid.cell.div_ceil(BLOCK_SIDE));
        let source = format!(
            "{}{}const int THREADS = {THREADS}, GROUP = {group}, PIECE = {piece}, REACH = {REACH};\n\
             const bool IS_FAST = {}, IS_HARRIS = {};\n\
             const float THRESHOLD = {threshold:e}f, HARRIS_K = {HARRIS_K:e}f, UNIT = {UNIT:e}f;\n{}",
            grid.cuda(),
            Moves::cuda(moves),
            method == CornerMethod::Fast,
            method == CornerMethod::Harris,
            include_str!("search.cuh"),
        );
        let routine = Routine::new("search").on_cpu(move |tile| {
            with_simd!(tile.isa(), simd => match method {
                CornerMethod::Fast => self.run(simd, Fast { simd, threshold: threshold as u8 }, tile),
                _ => self.run(simd, Structure::new(simd, method == CornerMethod::Harris, threshold), tile),
            });
        });
        let launch = Launch::new("search", grid.cells().map(|cells| cells.div_ceil(group) as u32), THREADS);
        let claim = moves.map(|it| Launch::new("claim", [(it.capacity as u32).div_ceil(THREADS), 1], THREADS));
        // SAFETY: for each cell, they write two words of the output and a byte of the workspace.
        unsafe {
            routine.with_workspace(grid.count()).on_gpu(source, Vec::from_iter(claim.into_iter().chain([launch])))
        }
    }
}
