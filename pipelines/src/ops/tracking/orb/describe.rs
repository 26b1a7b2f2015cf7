//! Turns each chosen corner towards its centre of brightness, and compares the pattern's pixels around it.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i16x16, i32x8, u8x16, u8x32, u16x16};
use planeflow::payload::List;
use planeflow::routine::{Launch, Routine, Tile};

use super::super::grid::Best;
use super::DESCRIPTOR_BYTES;
use super::atlas::{Atlas, MOST_LEVELS};
use super::pattern::PATTERN;
use crate::ops::simd::with_simd;

/// Of the disc whose centre of brightness gives the angle.
const RADIUS: usize = 15;
const BITS: usize = PATTERN.len();
/// The cells of an item before its descriptor.
const NUMBERS: usize = 5;
const THREADS: u32 = 128;
/// How far the pattern reaches at any turn.
const REACH: usize = 18;
/// A Gaussian of sigma 2, in 256ths. It blurs only the patches, which are less work than the whole atlas.
const BLUR: [u16; 7] = [18, 34, 48, 56, 48, 34, 18];
/// Of a patch's rows, which have room for the blur's taps.
const PITCH: usize = 48;
const ROWS: usize = 2 * REACH + 1;

/// The last vector of a row reads into the next, so there is a spare one.
type Patch = [u16; (ROWS + 1) * PITCH];

/// For each row of that disc: its pixels' weights times their x, and times their y. The weights fall towards the rim,
/// which a change of view alters most.
const DISC: [[[i16; 32]; 2]; 2 * RADIUS + 1] = {
    let mut disc = [[[0; 32]; 2]; _];
    let mut at = 0;
    while at < 32 * disc.len() {
        let [x, y] = [(at % 32) as i32 - RADIUS as i32, (at / 32) as i32 - RADIUS as i32];
        let room = 256 - x * x - y * y;
        let weight = if room > 0 { (room * room) >> 10 } else { 0 };
        disc[at / 32][0][at % 32] = (weight * x) as i16;
        disc[at / 32][1][at % 32] = (weight * y) as i16;
        at += 1;
    }
    disc
};

/// The pattern by columns.
const PLACES: [[f32; BITS]; 4] = {
    let mut places = [[0.0; _]; _];
    let mut at = 0;
    while at < 4 * BITS {
        places[at % 4][at / 4] = PATTERN[at / 4][at % 4] as f32;
        at += 1;
    }
    places
};

/// The way to the disc's centre of brightness.
#[inline(always)]
fn moments<S: Simd>(simd: S, (bytes, pitch): (&[u8], usize), [x, y]: [usize; 2]) -> [f32; 2] {
    let mut sums = [i32x8::splat(simd, 0); 2];
    for (row, weights) in DISC.iter().enumerate() {
        let (left, right) = u8x32::from_slice(simd, &bytes[(y + row - RADIUS) * pitch + x - RADIUS..][..32]).widen();
        for (sum, weights) in sums.iter_mut().zip(weights) {
            *sum += simd.pairwise_dot_product_i16x16(left.cast_signed(), i16x16::from_slice(simd, &weights[..16]));
            *sum += simd.pairwise_dot_product_i16x16(right.cast_signed(), i16x16::from_slice(simd, &weights[16..]));
        }
    }
    [sums[0].reduce_sum() as f32, sums[1].reduce_sum() as f32]
}

/// From 0 to 360, within 0.1 degree, by steps that a kernel can repeat.
#[inline(always)]
fn degrees([cosine, sine]: [f32; 2]) -> f32 {
    let slope = cosine.abs().min(sine.abs()) / cosine.abs().max(sine.abs());
    let angle = slope * (45.0 + (1.0 - slope) * (14.02 + 3.8 * slope));
    let angle = if sine.abs() > cosine.abs() { 90.0 - angle } else { angle };
    let angle = if cosine < 0.0 { 180.0 - angle } else { angle };
    if sine < 0.0 { 360.0 - angle } else { angle }
}

#[inline(always)]
fn blurred<S: Simd>(taps: &[u16x16<S>; BLUR.len()]) -> u16x16<S> {
    let outer = (taps[0] + taps[6]) * BLUR[0] + (taps[1] + taps[5]) * BLUR[1];
    (outer + (taps[2] + taps[4]) * BLUR[2] + (taps[3] * BLUR[3] + 128)) >> 8
}

/// Blurs the pixels around a place, down and then across.
#[inline(always)]
fn blur<S: Simd>(simd: S, (bytes, pitch): (&[u8], usize), place: [usize; 2], [down, patch]: &mut [Patch; 2]) {
    let [left, top] = place.map(|at| at - REACH - BLUR.len() / 2);
    let mut taps = [u16x16::splat(simd, 0); BLUR.len()];
    for column in (0..PITCH).step_by(16) {
        for row in 0..ROWS + BLUR.len() - 1 {
            let pixels = u8x16::from_slice(simd, &bytes[(top + row) * pitch + left + column..][..16]);
            taps = [taps[1], taps[2], taps[3], taps[4], taps[5], taps[6], pixels.combine(pixels).widen().0];
            blurred(&taps).store_slice(&mut down[row.saturating_sub(BLUR.len() - 1) * PITCH + column..][..16]);
        }
    }
    for at in (0..ROWS * PITCH).step_by(16) {
        for (offset, tap) in taps.iter_mut().enumerate() {
            *tap = u16x16::from_slice(simd, &down[at + offset..][..16]);
        }
        blurred(&taps).store_slice(&mut patch[at..][..16]);
    }
}

#[inline(always)]
fn descriptor<S: Simd>(simd: S, patch: &Patch, [cosine, sine]: [f32; 2]) -> [u32; BITS / 32] {
    let mut pixels = [[0; BITS]; 2];
    for (side, pixels) in pixels.iter_mut().enumerate() {
        let mut offsets = [0; BITS];
        for at in (0..BITS).step_by(8) {
            let x = f32x8::from_slice(simd, &PLACES[2 * side][at..at + 8]);
            let y = f32x8::from_slice(simd, &PLACES[2 * side + 1][at..at + 8]);
            let across: i32x8<S> = (x * cosine - y * sine + (REACH as f32 + 0.5)).to_int();
            let down: i32x8<S> = (x * sine + y * cosine + (REACH as f32 + 0.5)).to_int();
            let offset = (down * PITCH as i32 + across).cast_unsigned().min(patch.len() as u32 - 1);
            offset.store_slice(&mut offsets[at..at + 8]);
        }
        for (pixel, offset) in pixels.iter_mut().zip(offsets) {
            // SAFETY: each offset was limited to that length.
            *pixel = unsafe { *patch.get_unchecked(offset as usize) } as u8;
        }
    }
    let mut words = [0; _];
    for (word, (a, b)) in words.iter_mut().zip(pixels[0].as_chunks().0.iter().zip(pixels[1].as_chunks().0)) {
        *word = u8x32::load_array(simd, *a).simd_lt(u8x32::load_array(simd, *b)).to_bitmask() as u32;
    }
    words
}

#[inline(always)]
fn describe<S: Simd>(simd: S, atlas: &Atlas, tile: &mut Tile) {
    let levels = tile.input(0).plane(0);
    let mut patches = [[0; _]; _];
    let mut chosen: [&[Best]; MOST_LEVELS] = [&[]; _];
    for (index, chosen) in chosen.iter_mut().enumerate().take(atlas.levels.len()) {
        let row = tile.input(1).row::<Best>(0, index);
        *chosen = &row[..row.partition_point(|best| best.score != 0)];
    }
    let rows = tile.rows();
    rows.clone().for_each(|row| tile.row_mut(0, row).fill(0_f32));
    if rows.start == 0 {
        tile.row_mut(0, 0)[0] = chosen.iter().map(|level| level.len()).sum::<usize>() as f32;
    }
    let all = chosen.iter().enumerate().flat_map(|(index, level)| level.iter().map(move |best| (index, best)));
    for (row, (index, best)) in (1..rows.end).zip(all).filter(|(row, _)| *row >= rows.start) {
        let level = atlas.levels[index];
        let place = best.pixel();
        let [across, down] = moments(simd, levels, place);
        blur(simd, levels, place, &mut patches);
        let length = (across * across + down * down).sqrt();
        let turn = if length > 0.0 { [across / length, down / length] } else { [1.0, 0.0] };
        let [x, y] = [0, 1].map(|axis| ((place[axis] - level.corner[axis]) as f32 + 0.5) * level.scale - 0.5);
        let (numbers, bits) = tile.row_mut::<f32>(0, row).split_at_mut(NUMBERS);
        numbers.copy_from_slice(&[x, y, f32::from_bits(best.score), degrees(turn), index as f32]);
        bits[..DESCRIPTOR_BYTES / 4].copy_from_slice(&descriptor(simd, &patches[1], turn).map(f32::from_bits));
    }
}

/// Reads the atlas, and each level's chosen corners. Gives the list.
pub(super) fn routine(atlas: &Atlas, list: &List) -> Routine {
    let source = format!(
        "{}const int RADIUS = {RADIUS}, NUMBERS = {NUMBERS}, REACH = {REACH}, PITCH = {PITCH}, WARPS = {};\n\
         #define BLUR {{{}}}\n{}",
        atlas.cuda(),
        THREADS / 32,
        BLUR.map(|weight| weight.to_string()).join(", "),
        include_str!("describe.cuh")
    );
    let launch = Launch::new("describe", [(list.capacity() as u32 + 1).div_ceil(THREADS / 32), 1], THREADS);
    let atlas = atlas.clone();
    let routine = Routine::new("describe")
        .with_table(bytemuck::cast_slice(&PATTERN))
        .on_cpu(move |tile| with_simd!(tile.isa(), simd => describe(simd, &atlas, tile)));
    // SAFETY: a warp writes one row of the list.
    unsafe { routine.on_gpu(source, [launch]) }
}
