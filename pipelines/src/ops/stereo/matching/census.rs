//! A pixel's census: which of 24 neighbours, every other one of a 7x7 window, are darker than it.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use super::search::REACH;

/// A census lies in planes of four bits, which a byte shuffle can look up.
pub(super) const NIBBLES: usize = 6;
pub(super) const SIDE: usize = 2 * REACH + 1;
pub(super) const LANES: usize = 32;

/// The rows around one, with their ends repeated.
pub(super) struct Window<'a> {
    rows: [&'a mut [u8]; SIDE],
    center: Option<usize>,
}

impl<'a> Window<'a> {
    pub(super) fn row_bytes(width: usize) -> usize {
        width.next_multiple_of(LANES) + 2 * REACH
    }

    pub(super) fn new(rows: [&'a mut [u8]; SIDE]) -> Self {
        Self { rows, center: None }
    }

    /// Centres it on row `y` of a picture of `height` rows.
    #[inline(always)]
    pub(super) fn move_to<'p>(&mut self, y: usize, height: usize, picture: impl Fn(usize) -> &'p [u8]) {
        let is_next = self.center.replace(y).is_some_and(|center| center + 1 == y);
        self.rows.rotate_left(1);
        for (index, row) in self.rows.iter_mut().enumerate().skip(if is_next { SIDE - 1 } else { 0 }) {
            let pixels = picture((y + index).saturating_sub(REACH).min(height - 1));
            row[..REACH].fill(pixels[0]);
            row[REACH..][..pixels.len()].copy_from_slice(pixels);
            row[REACH + pixels.len()..].fill(pixels[pixels.len() - 1]);
        }
    }

    /// The pixels from `x` on, moved by an offset.
    #[inline(always)]
    pub(super) fn pixels<S: Simd>(&self, simd: S, x: usize, [dx, dy]: [isize; 2]) -> u8x32<S> {
        let row = &self.rows[REACH.wrapping_add_signed(dy)][x..x + LANES + 2 * REACH];
        u8x32::from_slice(simd, &row[REACH.wrapping_add_signed(dx)..][..LANES])
    }

    /// The census of the pixels from `x` on, and a byte that is 0 where all its neighbours equal the pixel.
    #[inline(always)]
    pub(super) fn census<S: Simd>(&self, simd: S, x: usize) -> ([u8x32<S>; NIBBLES], u8x32<S>) {
        let (center, zero) = (self.pixels(simd, x, [0, 0]), u8x32::splat(simd, 0));
        let (mut nibbles, mut texture) = ([zero; NIBBLES], zero);
        for (index, nibble) in nibbles.iter_mut().enumerate() {
            for bit in 0..4 {
                let place = 2 * (4 * index + bit) + 1;
                let neighbour =
                    self.pixels(simd, x, [place % SIDE, place / SIDE].map(|at| at as isize - REACH as isize));
                *nibble = *nibble + *nibble + center.saturating_sub(neighbour).min(1);
                texture |= center ^ neighbour;
            }
        }
        (nibbles, texture)
    }
}
