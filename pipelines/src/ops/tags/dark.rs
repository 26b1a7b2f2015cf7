//! Marks the pixels that are darker than the middle of the levels around them, one bit each.

use fearless_simd::prelude::*;
use fearless_simd::{u8x32, u32x8};
use planeflow::routine::{Launch, Routine, Tile};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Size};

use crate::ops::items::{room, take};
use crate::ops::simd::with_simd;

/// The levels around a pixel are those of its square of this side, and of the eight squares around that.
const SQUARE: usize = 4;
pub(super) const WORD: usize = 32;
const THREADS: u32 = 128;

/// Of a bit for each pixel, the lowest first, with a word and a row of zeros on each side.
pub(super) fn spec(size: Size) -> FrameSpec {
    FrameSpec::new(Format::F32, Size::new(size.width.div_ceil(WORD as u32) + 2, size.height + 2))
}

/// The pixels of a row's `word`. The last one repeats.
#[inline(always)]
fn pixels<S: Simd>(simd: S, row: &[u8], word: usize) -> u8x32<S> {
    let rest = &row[word * WORD..];
    if let Some(whole) = rest.first_chunk() {
        return u8x32::load_array(simd, *whole);
    }
    let mut padded = [rest[rest.len() - 1]; WORD];
    padded[..rest.len()].copy_from_slice(rest);
    u8x32::load_array(simd, padded)
}

/// Gives each square's bytes its greatest level, and in turn the inverse of its least.
#[inline(always)]
fn find_extremes<S: Simd>(simd: S, rows: [&[u8]; SQUARE], extremes: &mut [u8]) {
    let words = rows[0].len().div_ceil(WORD);
    for word in 0..words {
        let mut both = [u8x32::splat(simd, 0); 2];
        for row in rows {
            let pixels = pixels(simd, row, word);
            both = [both[0].max(pixels), both[1].max(!pixels)];
        }
        let [high, low]: [u32x8<S>; 2] = [both[0].bitcast(), both[1].bitcast()];
        let evens = (high & 0x00ff_00ff | low << 8 & 0xff00_ff00).to_bytes();
        let pairs: u32x8<S> = evens.max((high >> 8 & 0x00ff_00ff | low & 0xff00_ff00).to_bytes()).bitcast();
        pairs
            .to_bytes()
            .max((pairs >> 16 | pairs << 16).to_bytes())
            .store_slice(&mut extremes[SQUARE + word * WORD..][..WORD]);
    }
}

#[inline(always)]
fn mark<S: Simd>(simd: S, tile: &mut Tile, size: Size, min_contrast: u8) {
    let [width, height] = [size.width as usize, size.height as usize];
    let (bytes, pitch) = tile.input(0).plane(0);
    let words = width.div_ceil(WORD);
    let mut scratch = tile.scratch();
    let mut extremes = [(); 3].map(|()| take::<u8>(&mut scratch, (words + 1) * WORD));
    let limits = take::<[u8; WORD]>(&mut scratch, words);
    let mut next_strip = 0;
    for row in tile.rows() {
        let output = tile.row_mut::<u32>(0, row);
        output.fill(0);
        let Some(y) = row.checked_sub(1).filter(|&y| y < height) else { continue };
        let strip = y / SQUARE;
        if next_strip < strip + 3 {
            // These count from the strip above the picture.
            for later in next_strip.max(strip)..strip + 3 {
                let line = |step: usize| (later * SQUARE + step).saturating_sub(SQUARE).min(height - 1);
                find_extremes(
                    simd,
                    std::array::from_fn(|step| &bytes[line(step) * pitch..][..width]),
                    extremes[later % 3],
                );
            }
            next_strip = strip + 3;
            for (word, limits) in limits.iter_mut().enumerate() {
                let mut both = u8x32::splat(simd, 0);
                for extremes in &mut extremes {
                    let around = &extremes[word * WORD..][..WORD + 2 * SQUARE];
                    for first in [0, SQUARE, 2 * SQUARE] {
                        both = both.max(u8x32::from_slice(simd, &around[first..first + WORD]));
                    }
                }
                let high = both.swizzle_dyn_within_blocks(u8x32::from_fn(simd, |at| at as u8 & 14));
                let low = !both.swizzle_dyn_within_blocks(u8x32::from_fn(simd, |at| at as u8 & 14 | 1));
                let middle = high - ((high - low) >> 1);
                *limits = (high - low).simd_ge(min_contrast).select(middle, u8x32::splat(simd, 0)).to_array();
            }
        }
        let row = &bytes[y * pitch..][..width];
        for (word, (bits, limits)) in output[1..].iter_mut().zip(&*limits).enumerate() {
            *bits = pixels(simd, row, word).simd_lt(u8x32::load_array(simd, *limits)).to_bitmask() as u32;
        }
        output[words] &= u32::MAX >> (words * WORD - width);
    }
}

/// Reads a picture's first plane. Where the levels span less than `min_contrast`, no pixel is dark.
pub(super) fn routine(size: Size, min_contrast: u8) -> Routine {
    let Size { width, height } = size;
    let words = width.div_ceil(WORD as u32);
    let routine = Routine::new("threshold")
        .with_scratch(4 * room::<[u8; WORD]>(words as usize + 1))
        .with_table(&[min_contrast])
        .on_cpu(move |tile| with_simd!(tile.isa(), simd => mark(simd, tile, size, min_contrast)));
    let source = format!("const int WIDTH = {width}, HEIGHT = {height};\n{}", include_str!("dark.cuh"));
    let blocks = [((words + 2) * (WORD / SQUARE) as u32).div_ceil(THREADS), height.div_ceil(SQUARE as u32)];
    // SAFETY: eight threads write a word in each of four rows, and of the rows of zeros next to those.
    unsafe { routine.on_gpu(source, [Launch::new("mark", blocks, THREADS)]) }
}
