//! Reads a quadrangle's cells, and finds the code that they are nearest to.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::family::{Codes, MOST_SIDE};
use super::quad::{Gray, Quad};
use crate::ops::simd::{lanes, total};

/// The least by which the white around a tag outshines its border, in grey levels.
const LEAST_CONTRAST: f32 = 5.0;
const SHARPENING: f32 = 0.25;

/// How cleanly a tag must be seen. The levels are shares of the contrast around it.
#[derive(Clone, Copy)]
pub(super) struct Rigor {
    /// Of the 32 places on the border, `most_faults` may have less contrast than this.
    faint: f32,
    most_faults: u32,
    /// A bit that is nearer than this to being misread counts as a wrong one.
    unclear: f32,
}

impl Rigor {
    /// Where the codes are so short that foliage would match one, only the print can tell a tag from it.
    pub(super) fn of(codes: &Codes) -> Self {
        match codes.safely_mendable() {
            0 => Self { faint: 0.5, most_faults: 1, unclear: 0.15 },
            _ => Self { faint: 0.1, most_faults: 4, unclear: 0.0 },
        }
    }
}

pub(super) struct Reading {
    pub(super) id: usize,
    /// The quarters by which the tag is turned clockwise from the quadrangle.
    pub(super) turns: usize,
    pub(super) errors: u32,
    pub(super) margin: f32,
}

/// A tag's cells, whose places count from its middle.
struct Cells<'a, S> {
    gray: &'a Gray<'a, S>,
    homography: [[f32; 3]; 3],
    /// On a side, with the border.
    count: f32,
}

impl<S: Simd> Cells<'_, S> {
    #[inline(always)]
    fn levels(&self, x: f32x8<S>, y: f32x8<S>) -> f32x8<S> {
        let [u, v] = [x / self.count + 0.5, y / self.count + 0.5];
        let [across, down, depth] = self.homography;
        let w = u * depth[0] + v * depth[1] + 1.0;
        self.gray.levels([(u * across[0] + v * across[1] + across[2]) / w, (u * down[0] + v * down[1] + down[2]) / w])
    }
}

#[inline(always)]
pub(super) fn read<S: Simd>(
    gray: &Gray<S>,
    quad: &Quad,
    codes: &Codes,
    rigor: Rigor,
    max_errors: u32,
) -> Option<Reading> {
    let side = codes.side;
    let cells = Cells { gray, homography: quad.homography(), count: (side + 2) as f32 };
    let zero = f32x8::splat(gray.simd, 0.0);
    let one = f32x8::splat(gray.simd, 1.0);
    // Eight places on each side, in the border and in the white around it. Halfway between the two is a plane of light.
    let along = (lanes(gray.simd) - 3.5) * ((side + 1) as f32 / 7.0);
    let mut rings = [[zero; 2]; 4];
    let [mut sum, mut contrast, mut squares] = [zero; 3];
    let mut tilts = [zero; 2];
    for (index, ring) in rings.iter_mut().enumerate() {
        for (colour, levels) in ring.iter_mut().enumerate() {
            let out = one * ((side + 1 + 2 * colour) as f32 * if index < 2 { -0.5 } else { 0.5 });
            let [x, y] = if index % 2 == 0 { [along, out] } else { [out, along] };
            *levels = cells.levels(x, y);
            sum += *levels;
            squares += x * x;
            tilts = [tilts[0] + *levels * x, tilts[1] + *levels * y];
        }
        contrast += ring[1] - ring[0];
    }
    let contrast = total(contrast) / 32.0;
    let mut faults = 0;
    for [black, white] in rings {
        faults += (white - black).simd_lt(contrast * rigor.faint).to_bitmask().count_ones();
    }
    if contrast < LEAST_CONTRAST || faults > rigor.most_faults {
        return None;
    }
    let [middle, squares] = [total(sum) / 64.0, total(squares)];
    let tilts = [total(tilts[0]) / squares, total(tilts[1]) / squares];

    let x = lanes(gray.simd) - (side - 1) as f32 / 2.0;
    let is_bit = lanes(gray.simd).simd_lt(side as f32);
    let mut rows = [zero; MOST_SIDE + 2];
    for (row, levels) in rows[1..].iter_mut().enumerate().take(side) {
        let y = one * (row as f32 - (side - 1) as f32 / 2.0);
        *levels = is_bit.select(cells.levels(x, y) - (x * tilts[0] + y * tilts[1] + middle), zero);
    }
    let mut code = 0;
    let mut unclear = 0;
    let [mut whites, mut blacks] = [zero; 2];
    for three in rows.windows(3).take(side) {
        // Blur mixes each cell with its neighbours, and this takes some of them out again.
        let neighbours =
            three[0] + three[2] + (three[1].rotate_elements_left::<1>() + three[1].rotate_elements_right::<1>());
        let sharp = is_bit.select(three[1] + (three[1] * 4.0 - neighbours) * SHARPENING, zero);
        code = code << side | u64::from((sharp.simd_gt(0.0).to_bitmask() as u8).reverse_bits() >> (8 - side));
        unclear += (sharp.abs().simd_lt(contrast * rigor.unclear) & is_bit).to_bitmask().count_ones();
        whites += sharp.max(0.0);
        blacks -= sharp.min(0.0);
    }
    if unclear > max_errors {
        return None;
    }
    let is_near = |other: &u64| (code ^ other).count_ones() <= max_errors;
    let index = codes.turned.as_flattened().iter().position(is_near)?;
    let count = code.count_ones() as usize;
    let margin = (total(whites) / count.max(1) as f32).min(total(blacks) / (side * side - count).max(1) as f32);
    let errors = (code ^ codes.turned.as_flattened()[index]).count_ones();
    Some(Reading { id: index / 4, turns: index % 4, errors, margin })
}

/// Source that defines `decode`.
pub(super) fn cuda(Rigor { faint, most_faults, unclear }: Rigor) -> String {
    format!(
        "const int MOST_FAULTS = {most_faults};\n\
         const float LEAST_CONTRAST = {LEAST_CONTRAST:e}f, SHARPENING = {SHARPENING:e}f;\n\
         const float FAINT = {faint:e}f, UNCLEAR = {unclear:e}f;\n{}",
        include_str!("decode.cuh")
    )
}
