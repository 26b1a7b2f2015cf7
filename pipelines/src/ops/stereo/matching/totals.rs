//! A byte for each of a pixel's disparities, in `K` vectors, and the arithmetic of a path on them.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use super::census::{LANES, NIBBLES};

/// [`Totals`] in memory.
pub(super) type Stored<const K: usize> = [[u8; LANES]; K];

/// In place of the nibbles of a window that is all one grey, which favours no disparity.
pub(super) const FEATURELESS: u8 = 16;

/// The number of bits in which two nibbles differ, for each half of a vector. The other rows are 0, and let any byte be
/// an index.
static DISTANCES: [[u8; LANES]; 256] = {
    let (mut table, mut index) = ([[0; LANES]; 256], 0);
    while index < 16 * LANES {
        table[index / LANES][index % LANES] = ((index / LANES) ^ (index % 16)).count_ones() as u8;
        index += 1;
    }
    table
};

#[derive(Clone, Copy)]
pub(super) struct Totals<S: Simd, const K: usize>([u8x32<S>; K]);

impl<S: Simd, const K: usize> Totals<S, K> {
    #[inline(always)]
    pub(super) fn zero(simd: S) -> Self {
        Self([u8x32::splat(simd, 0); K])
    }

    #[inline(always)]
    pub(super) fn load(simd: S, bytes: &[u8]) -> Self {
        let (mut totals, bytes) = (Self::zero(simd), &bytes[..K * LANES]);
        for (k, vector) in totals.0.iter_mut().enumerate() {
            *vector = u8x32::from_slice(simd, &bytes[k * LANES..][..LANES]);
        }
        totals
    }

    #[inline(always)]
    pub(super) fn store(self, bytes: &mut Stored<K>) {
        for (vector, bytes) in self.0.iter().zip(bytes) {
            vector.store_array(bytes);
        }
    }

    /// The Hamming distances from a census to `others`, whose planes are `PITCH` apart. The last vector is at least `barred`.
    #[inline(always)]
    pub(super) fn costs<const PITCH: usize>(census: [u8; NIBBLES], others: &[u8], barred: u8x32<S>) -> Self {
        let (simd, others) = (barred.simd, &others[..(NIBBLES - 1) * PITCH + K * LANES]);
        let mut costs = Self::zero(simd);
        for (plane, nibble) in census.into_iter().enumerate() {
            let distances = u8x32::load_array_ref(simd, &DISTANCES[usize::from(nibble)]);
            for (cost, others) in costs.0.iter_mut().zip(Self::load(simd, &others[plane * PITCH..]).0) {
                *cost += distances.swizzle_dyn_within_blocks(others);
            }
        }
        costs.0[K - 1] = costs.0[K - 1].max(barred);
        costs
    }

    #[inline(always)]
    pub(super) fn saturating_add(mut self, other: Self) -> Self {
        for (own, other) in self.0.iter_mut().zip(other.0) {
            *own = own.saturating_add(other);
        }
        self
    }

    #[inline(always)]
    pub(super) fn least(self) -> u8 {
        let mut least = self.0[0];
        for &vector in &self.0[1..] {
            least = least.min(vector);
        }
        // As a plain fold, this becomes the processor's own instruction for the least lane.
        least.to_array().into_iter().fold(u8::MAX, u8::min)
    }

    /// The first disparity whose total is `total`.
    #[inline(always)]
    pub(super) fn find(mut self, total: u8, disparities: Self) -> u8 {
        for (vector, disparities) in self.0.iter_mut().zip(disparities.0) {
            *vector = vector.simd_eq(total).select(disparities, u8x32::splat(vector.simd, u8::MAX));
        }
        self.least()
    }

    /// A path's totals one pixel on, where it meets `costs`. It starts from totals of zero.
    #[inline(always)]
    pub(super) fn advance(self, mut costs: Self, step: u8x32<S>, jump: u8) -> Self {
        let (least, outside) = (self.least(), u8x32::splat(step.simd, u8::MAX));
        for (k, cost) in costs.0.iter_mut().enumerate() {
            let below = if k > 0 { self.0[k - 1] } else { outside }.slide::<{ LANES - 1 }>(self.0[k]);
            let above = self.0[k].slide::<1>(if k + 1 < K { self.0[k + 1] } else { outside });
            *cost += (below.min(above).saturating_add(step).min(self.0[k]) - least).min(jump);
        }
        costs
    }
}
