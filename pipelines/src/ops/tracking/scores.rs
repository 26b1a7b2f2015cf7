//! How much each pixel of a strip looks like a corner, row by row. `search.cuh` gives the same scores.

use fearless_simd::prelude::*;
use fearless_simd::{SimdIntElement, f32x8, i16x16, i32x8, u8x16, u8x32};

/// How far from a pixel its score reads.
pub(super) const REACH: usize = 3;
/// The most columns that are searched at once, so that their rows stay in the first cache.
pub(super) const SPAN: usize = 256;
/// Room for a span, its margins, and the rest of the last vector.
pub(super) const PITCH: usize = SPAN + 64;
/// Harris's weight of the trace.
pub(super) const HARRIS_K: f32 = 0.04;
/// From sums of Sobel's products to the units of OpenCV's `cornerHarris` and `cornerMinEigenVal`.
pub(super) const UNIT: f32 = 1.0 / (3060.0 * 3060.0);

pub(super) type Row<T> = [T; PITCH];

pub(super) trait Scorer<S: Simd> {
    /// Zero where there is no corner.
    type Score: SimdIntElement + Default + Ord + From<u8> + Into<i32>;
    type Scores: SimdInt<S, Element = Self::Score>;

    fn value(score: Self::Score) -> f32;

    /// Scores at least `columns` pixels of the middle one of `rows`, from column [`REACH`] on. Unless it `is_first`,
    /// the last call was for the row above.
    fn row(&mut self, rows: &[Row<u8>; 2 * REACH + 1], columns: usize, is_first: bool, scores: &mut Row<Self::Score>);
}

/// FAST: by how much nine pixels in a row, on a ring of sixteen, are all brighter or all darker than its middle.
pub(super) struct Fast<S> {
    pub(super) simd: S,
    pub(super) threshold: u8,
}

/// The rows of the ring's pixels. Their columns are the same, a quarter turn earlier.
const RING: [usize; 16] = [0, 0, 1, 2, 3, 4, 5, 6, 6, 6, 5, 4, 3, 2, 1, 0];

/// The greatest value that all nine pixels of some arc reach.
#[inline(always)]
fn brightest_arc<S: Simd>(ring: &[u8x32<S>; 16]) -> u8x32<S> {
    let [mut twos, mut fours] = [[ring[0]; 8]; 2];
    for at in 0..8 {
        twos[at] = ring[2 * at].min(ring[2 * at + 1]);
    }
    for at in 0..8 {
        fours[at] = twos[at].min(twos[(at + 1) % 8]);
    }
    let mut best = u8x32::splat(ring[0].simd, 0);
    for at in 0..8 {
        // Two arcs share each eight.
        let ninth = ring[(2 * at + 15) % 16].max(ring[(2 * at + 8) % 16]);
        best = best.max(fours[at].min(fours[(at + 2) % 8]).min(ninth));
    }
    best
}

impl<S: Simd> Fast<S> {
    /// Of the 32 pixels that lie [`REACH`] rows below and columns past byte `corner`.
    #[inline(always)]
    pub(super) fn scores(&self, bytes: &[u8], pitch: usize, corner: usize) -> u8x32<S> {
        let zero = u8x32::splat(self.simd, 0);
        let around = &bytes[corner..][..2 * REACH * (pitch + 1) + 32];
        let mut ring = [zero; 16];
        for (at, pixel) in ring.iter_mut().enumerate() {
            let first = RING[at] * pitch + RING[(at + 4) % 16];
            // SAFETY: no pixel of the ring is more than twice the reach across or down.
            *pixel = u8x32::from_slice(self.simd, unsafe { around.get_unchecked(first..first + 32) });
        }
        let middle = u8x32::from_slice(self.simd, &around[REACH * (pitch + 1)..][..32]);
        // Every arc has one of each two opposite pixels.
        let bright = ring[0].max(ring[8]).min(ring[4].max(ring[12]));
        let dark = ring[0].min(ring[8]).max(ring[4].min(ring[12]));
        if !bright.saturating_sub(middle).max(middle.saturating_sub(dark)).simd_gt(self.threshold).any_true() {
            return zero;
        }
        let brighter = brightest_arc(&ring).saturating_sub(middle);
        for pixel in &mut ring {
            *pixel = !*pixel;
        }
        let contrast = brighter.max(brightest_arc(&ring).saturating_sub(!middle));
        contrast.simd_gt(self.threshold).select(contrast - 1, zero)
    }
}

impl<S: Simd> Scorer<S> for Fast<S> {
    type Score = u8;
    type Scores = u8x32<S>;

    fn value(score: u8) -> f32 {
        score.into()
    }

    #[inline(always)]
    fn row(&mut self, rows: &[Row<u8>; 2 * REACH + 1], columns: usize, _: bool, scores: &mut Row<u8>) {
        for x in (0..columns.min(SPAN + 2)).step_by(32) {
            self.scores(rows.as_flattened(), PITCH, x).store_slice(&mut scores[x..x + 32]);
        }
    }
}

/// Harris's and Shi and Tomasi's scores, from the products of Sobel's slopes over 3x3 pixels. Floats hold their sums
/// exactly.
#[repr(C, align(64))]
pub(super) struct Structure<S> {
    /// For each product: its last two rows, and its sum down the last three.
    products: [[Row<f32>; 3]; 3],
    /// Which of those two rows is the older.
    older: usize,
    simd: S,
    is_harris: bool,
    threshold: f32,
}

impl<S: Simd> Structure<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, is_harris: bool, threshold: f32) -> Self {
        Self { products: [[[0.0; _]; _]; _], older: 0, simd, is_harris, threshold }
    }

    /// Adds the products of the middle one of three `rows`, from the column before the first score's.
    #[inline(always)]
    fn add(&mut self, rows: &[Row<u8>], columns: usize) {
        let (simd, older, [above, level, below]) = (self.simd, self.older & 1, [&rows[0], &rows[1], &rows[2]]);
        self.older = 1 - older;
        for x in (0..(columns + 2).min(SPAN + 4)).step_by(16) {
            let [left, middle, right] = [x + REACH - 2, x + REACH - 1, x + REACH];
            let falling = widened(simd, &below[right..]) - widened(simd, &above[left..]);
            let rising = widened(simd, &above[right..]) - widened(simd, &below[left..]);
            let across = widened(simd, &level[right..]) - widened(simd, &level[left..]);
            let down = widened(simd, &below[middle..]) - widened(simd, &above[middle..]);
            let (dx, dy) = ((falling + rising + across + across).widen(), (falling - rising + down + down).widen());
            for (x, dx, dy) in [(x, dx.0, dy.0), (x + 8, dx.1, dy.1)] {
                let (dx, dy): (f32x8<S>, f32x8<S>) = (dx.to_float(), dy.to_float());
                for (rows, product) in self.products.iter_mut().zip([dx * dx, dx * dy, dy * dy]) {
                    let sum = floats(simd, &rows[0][x..]) + floats(simd, &rows[1][x..]) + product;
                    sum.store_slice(&mut rows[2][x..x + 8]);
                    product.store_slice(&mut rows[older][x..x + 8]);
                }
            }
        }
    }

    /// The sums of one product around the eight scores from `x` on.
    #[inline(always)]
    fn sums(&self, product: usize, x: usize) -> f32x8<S> {
        let row = &self.products[product][2][x..];
        floats(self.simd, row) + floats(self.simd, &row[1..]) + floats(self.simd, &row[2..])
    }
}

#[inline(always)]
fn widened<S: Simd>(simd: S, bytes: &[u8]) -> i16x16<S> {
    let bytes = u8x16::from_slice(simd, &bytes[..16]);
    bytes.combine(bytes).widen().0.cast_signed()
}

#[inline(always)]
fn floats<S: Simd>(simd: S, row: &[f32]) -> f32x8<S> {
    f32x8::from_slice(simd, &row[..8])
}

impl<S: Simd> Scorer<S> for Structure<S> {
    /// The bits of a positive float.
    type Score = i32;
    type Scores = i32x8<S>;

    fn value(score: i32) -> f32 {
        f32::from_bits(score as u32)
    }

    #[inline(always)]
    fn row(&mut self, rows: &[Row<u8>; 2 * REACH + 1], columns: usize, is_first: bool, scores: &mut Row<i32>) {
        for top in if is_first { REACH - 2 } else { REACH }..REACH + 1 {
            self.add(&rows[top..], columns);
        }
        for x in (0..columns.min(SPAN + 2)).step_by(8) {
            let [xx, xy, yy] = [self.sums(0, x), self.sums(1, x), self.sums(2, x)];
            let score = if self.is_harris {
                (xx * yy - xy * xy - (xx + yy) * HARRIS_K * (xx + yy)) * (UNIT * UNIT)
            } else {
                (xx + yy - ((xx - yy) * (xx - yy) + xy * 4.0 * xy).sqrt()) * (0.5 * UNIT)
            };
            let score = score.simd_ge(self.threshold).select(score, f32x8::splat(self.simd, 0.0));
            score.bitcast::<i32x8<S>>().store_slice(&mut scores[x..x + 8]);
        }
    }
}
