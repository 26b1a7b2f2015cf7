//! The vector steps that an instruction set has a better form of. Each is defined here, in the portable form.
//!
//! Some steps put lanes in whichever order is cheapest, and name the step that undoes it.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(target_arch = "aarch64")]
mod neon_cells;

use fearless_simd::prelude::*;
use fearless_simd::{i16x16, i32x8, u8x32, u16x16, u64x4};

use crate::surface::Element;

pub(super) const IS_ARM: bool = cfg!(target_arch = "aarch64");

/// What [`Arch::weigh_taps`] wants flipped in each byte: x86 multiplies signed bytes by unsigned ones.
pub(super) const TAP_SIGN: u8 = if IS_ARM { 0 } else { 128 };

/// A quad is two taps of each of four outputs, in half a vector. This is the 16-bit lane of one of those.
pub(super) const fn quad_lane(output: usize, tap: usize) -> usize {
    if IS_ARM { output + 4 * tap } else { 2 * output + tap }
}

#[cfg(target_arch = "x86_64")]
impl Arch for fearless_simd::Sse2 {}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
impl Arch for fearless_simd::Fallback {}

pub(super) trait Arch: Simd {
    /// The first pixel in each half of each quarter of 32, in the order that [`Self::unpair_bytes`] undoes.
    const QUARTERS: [[usize; 2]; 4] = [[0, 4], [8, 12], [16, 20], [24, 28]];

    /// Whether each tap has a multiplication of its own, so that a loop gains from knowing its weights' signs and zeros.
    const MINDS_WEIGHTS: bool = false;

    /// The mean of each 2x2 cells. This and the next two are for structured loads and stores. They return how many
    /// cells they have written from the start, and leave the rest to the caller's own shuffles.
    #[inline(always)]
    fn halve_cells<const CELL: usize>(self, _lines: [&[u8]; 2], _output: &mut [u8]) -> usize {
        0
    }

    /// The cells in the opposite order: all of them, or none.
    #[inline(always)]
    fn reverse_cells(self, _cell: usize, _line: &[u8], _output: &mut [u8]) -> usize {
        0
    }

    /// Each byte of a cell from that of its `sources` in a cell of `from` bytes. A fourth with none is `alpha`.
    #[inline(always)]
    fn shuffle_cells(
        self,
        _from: usize,
        _sources: &[Option<usize>],
        _alpha: u8,
        _line: &[u8],
        _row: &mut [u8],
    ) -> usize {
        0
    }

    /// Saturated from signed.
    #[inline(always)]
    fn narrow_words(self, [low, high]: [i16x16<Self>; 2]) -> u8x32<Self> {
        low.max(0).cast_unsigned().saturating_narrow(high.max(0).cast_unsigned())
    }

    /// To 16 bits, which are unsigned only for that `element`.
    #[inline(always)]
    fn narrow_sums(self, [low, high]: [i32x8<Self>; 2], element: Element) -> i16x16<Self> {
        if element == Element::U16 {
            low.max(0).cast_unsigned().saturating_narrow(high.max(0).cast_unsigned()).bitcast()
        } else {
            low.saturating_narrow(high)
        }
    }

    /// The sum of the products of each pair of lanes.
    #[inline(always)]
    fn dot(self, a: i16x16<Self>, b: i16x16<Self>) -> i32x8<Self> {
        self.pairwise_dot_product_i16x16(a, b)
    }

    /// Each lane of `a` with the same of `b`, for [`Self::add_pairs`].
    #[inline(always)]
    fn pair(self, a: i16x16<Self>, b: i16x16<Self>) -> [i16x16<Self>; 2] {
        [a.zip_low(b), a.zip_high(b)]
    }

    /// As [`Self::pair`], for 32 bytes, whose sums go to [`Self::unpair_bytes`].
    #[inline(always)]
    fn pair_bytes(self, a: u8x32<Self>, b: u8x32<Self>) -> [[i16x16<Self>; 2]; 2] {
        let (first, second) = a.zip_low(b).widen();
        let (third, fourth) = self.zip_high_u8x32(a, b).widen();
        [[first.bitcast(), second.bitcast()], [third.bitcast(), fourth.bitcast()]]
    }

    /// The weights of a pair's two lines, each at even and at odd pixels.
    #[inline(always)]
    fn pair_weights(self, [a, b]: [[i16; 2]; 2]) -> i16x16<Self> {
        u64x4::splat(self, bytemuck::cast([a[0], b[0], a[1], b[1]])).bitcast()
    }

    /// A widening multiply-add of both lines. The sums are in an order that keeps odd and even pixels, and that
    /// [`Self::unpair`] undoes. With one line, the second's weights are 0.
    #[inline(always)]
    fn add_pairs(
        self,
        [low, high]: [i32x8<Self>; 2],
        pairs: [i16x16<Self>; 2],
        weights: i16x16<Self>,
        _lines: usize,
    ) -> [i32x8<Self>; 2] {
        [low + self.dot(pairs[0], weights), high + self.dot(pairs[1], weights)]
    }

    /// A widening multiply-add of two [quads](quad_lane). A tap that is not used has weights of 0.
    #[inline(always)]
    fn add_quads(
        self,
        sums: i32x8<Self>,
        quads: i16x16<Self>,
        weights: i16x16<Self>,
        _are_used: [bool; 2],
    ) -> i32x8<Self> {
        sums + self.dot(quads, weights)
    }

    /// As [`Self::add_quads`], with no sums yet.
    #[inline(always)]
    fn first_quads(self, quads: i16x16<Self>, weights: i16x16<Self>) -> i32x8<Self> {
        self.dot(quads, weights)
    }

    /// Each even lane with the odd one after it, for [`Self::add_pairs`], whose sums are then in order.
    #[inline(always)]
    fn unzip_pairs(self, lanes: [i16x16<Self>; 2]) -> [i16x16<Self>; 2] {
        lanes
    }

    /// Rounds off 20 bits, as a resample of bytes ends, and saturates.
    #[inline(always)]
    fn round_to_bytes(self, mut sums: [i32x8<Self>; 4]) -> u8x32<Self> {
        for sum in &mut sums {
            *sum = (*sum + (1 << 19)) >> 20;
        }
        let [a, b, c, d] = sums;
        self.narrow_words([a.saturating_narrow(b), c.saturating_narrow(d)])
    }

    /// As [`Self::narrow_sums`], for sums of pairs.
    #[inline(always)]
    fn unpair(self, sums: [i32x8<Self>; 2], element: Element) -> i16x16<Self> {
        self.narrow_sums(sums, element)
    }

    /// Shifts the sums of two [quarters](Self::QUARTERS) right by 8 to 15, on their way to [`Self::unpair_bytes`].
    #[inline(always)]
    fn shift_sums(self, [low, high]: [i32x8<Self>; 2], shift: u32) -> i16x16<Self> {
        self.unpair([low >> shift, high >> shift], Element::I16)
    }

    #[inline(always)]
    fn shift_sums_by<const SHIFT: i32>(self, sums: [i32x8<Self>; 2]) -> i16x16<Self> {
        self.shift_sums(sums, SHIFT as u32)
    }

    /// Saturates them.
    #[inline(always)]
    fn unpair_bytes(self, halves: [i16x16<Self>; 2]) -> u8x32<Self> {
        self.narrow_words(halves)
    }

    /// Two weights for [`Self::add_bytes`], whose sizes total at most 127.
    #[inline(always)]
    fn byte_weights(self, [a, b]: [i16; 2]) -> [i16x16<Self>; 2] {
        [i16x16::splat(self, a), i16x16::splat(self, b)]
    }

    /// A widening multiply-add of two lines of bytes, in an order that [`Self::in_order`] undoes. The sums must start
    /// from [`Self::byte_bias`].
    #[inline(always)]
    fn add_bytes(
        self,
        sums: [i16x16<Self>; 2],
        [a, b]: [u8x32<Self>; 2],
        weights: [i16x16<Self>; 2],
        _are_signed: bool,
    ) -> [i16x16<Self>; 2] {
        let (a_low, a_high) = a.widen();
        let (b_low, b_high) = b.widen();
        [
            sums[0] + a_low.cast_signed() * weights[0] + b_low.cast_signed() * weights[1],
            sums[1] + a_high.cast_signed() * weights[0] + b_high.cast_signed() * weights[1],
        ]
    }

    /// What [`Self::add_bytes`] leaves out, for weights with this total.
    #[inline(always)]
    fn byte_bias(_total: i16, _are_signed: bool) -> i16 {
        0
    }

    #[inline(always)]
    fn in_order(self, sums: [i16x16<Self>; 2]) -> [i16x16<Self>; 2] {
        sums
    }

    /// Whatever [`Self::add_neighbours`] keeps in a register.
    #[inline(always)]
    fn ones(self) -> u8x32<Self> {
        u8x32::splat(self, 1)
    }

    /// The sum of each pair of bytes.
    #[inline(always)]
    fn add_neighbours(self, bytes: u8x32<Self>, _ones: u8x32<Self>) -> i16x16<Self> {
        self.weigh_neighbours(bytes, [1, 1])
    }

    /// The weighted sum of each pair of bytes. The weights are not negative, and total at most 127.
    #[inline(always)]
    fn weigh_neighbours(self, bytes: u8x32<Self>, [a, b]: [i16; 2]) -> i16x16<Self> {
        let pairs: u16x16<Self> = bytes.bitcast();
        (pairs & 255).cast_signed() * a + (pairs >> 8).cast_signed() * b
    }

    /// The size of a difference that fits.
    #[inline(always)]
    fn distance(self, a: i16x16<Self>, b: i16x16<Self>) -> i16x16<Self> {
        (a - b).abs()
    }

    /// 1, 4, 6, 4, 1 times 32 bytes from two to the left to two to the right, in an order that
    /// [`Self::binomial_bytes`] undoes. Even and odd pixels need no shuffle if they are kept apart.
    #[inline(always)]
    fn binomial(self, [left, _, own, _, right]: [u8x32<Self>; 5]) -> [i16x16<Self>; 2] {
        let weigh = Self::weigh_neighbours;
        [
            weigh(self, left, [1, 4]) + weigh(self, own, [6, 4]) + weigh(self, right, [1, 0]),
            weigh(self, left, [0, 1]) + weigh(self, own, [4, 6]) + weigh(self, right, [4, 1]),
        ]
    }

    /// The 256ths of unsigned sums, rounded.
    #[inline(always)]
    fn binomial_bytes(self, [even, odd]: [i16x16<Self>; 2]) -> u8x32<Self> {
        self.mix_bytes((even + 128) >> 8, odd + 128)
    }

    /// The low bytes of `low` and the high bytes of `high`.
    #[inline(always)]
    fn mix_bytes(self, low: i16x16<Self>, high: i16x16<Self>) -> u8x32<Self> {
        i16x16::splat(self, 1).to_bytes().simd_eq(1).select(low.to_bytes(), high.to_bytes())
    }

    /// The upper 16 bits of each product.
    #[inline(always)]
    fn mul_high(self, a: u16x16<Self>, b: u16x16<Self>) -> u16x16<Self> {
        let (low, high) = self.widening_mul_u16x16(a, b);
        low.bitcast::<u16x16<Self>>().unzip_high(high.bitcast::<u16x16<Self>>())
    }

    /// Samples times a weight with 32 fraction bits, rounded. The weight's lower half is first.
    #[inline(always)]
    fn mul_long_fraction(self, samples: u16x16<Self>, [low, high]: [u16x16<Self>; 2]) -> u16x16<Self> {
        // The product's bits 16 to 31 are `a + b`. Halving them keeps their carry within 16 bits.
        let a = samples * high;
        let b = self.mul_high(samples, low);
        self.mul_high(samples, high) + (((((a & b) + ((a ^ b) >> 1)) >> 14) + 1) >> 1)
    }

    /// Samples times a weight with 15 fraction bits, rounded down. Neither is negative.
    #[inline(always)]
    fn mul_fraction(self, samples: i16x16<Self>, weight: i16) -> i16x16<Self> {
        self.mul_high(samples.cast_unsigned(), u16x16::splat(self, 2 * weight as u16)).cast_signed()
    }

    /// Looks up in each half. An index with its top bit set gives 0.
    #[inline(always)]
    fn pick(self, bytes: u8x32<Self>, picks: u8x32<Self>) -> u8x32<Self> {
        let (low, high) = bytes.split();
        let (low_picks, high_picks) = picks.split();
        low.swizzle_dyn_precise(low_picks).combine(high.swizzle_dyn_precise(high_picks))
    }

    /// As [`Self::pick`], into the bytes of `earlier` that are still 0.
    #[inline(always)]
    fn pick_more(self, earlier: u8x32<Self>, bytes: u8x32<Self>, picks: u8x32<Self>) -> u8x32<Self> {
        earlier | self.pick(bytes, picks)
    }

    /// As [`Self::pick`], for indices below 32, in a half of the first and then that of the second.
    #[inline(always)]
    fn pick_wide(self, [first, second]: [u8x32<Self>; 2], picks: u8x32<Self>) -> u8x32<Self> {
        self.pick(first, picks) | self.pick(second, picks - 16)
    }

    /// A byte of each of the three in turn. Each is shuffled so that every byte lies where one of three parts of the
    /// result needs it.
    #[inline(always)]
    fn triples(self, mut lanes: [u8x32<Self>; 3]) -> [u8x32<Self>; 3] {
        /// For each of the three, its shuffle, and the places that are its own in the first part.
        const PLACES: [[[u8; 32]; 3]; 2] = {
            let mut places = [[[0; 32]; 3]; 2];
            let mut index = 0;
            while index < 96 {
                let lane = index / 32;
                let at = index % 16;
                places[0][lane][index % 32] = (((lane + 48 - at) % 3 * 16 + at) / 3) as u8;
                places[1][lane][index % 32] = (at % 3 == lane) as u8;
                index += 1;
            }
            places
        };
        let mut masks = [lanes[0].simd_eq(0); 3];
        for lane in 0..3 {
            lanes[lane] = lanes[lane].swizzle_dyn_within_blocks(u8x32::load_array(self, PLACES[0][lane]));
            masks[lane] = u8x32::load_array(self, PLACES[1][lane]).simd_eq(1);
        }
        let [a, b, c] = lanes;
        let first = masks[0].select(a, masks[1].select(b, c)).split();
        let second = masks[2].select(a, masks[0].select(b, c)).split();
        let third = masks[1].select(a, masks[2].select(b, c)).split();
        [first.0.combine(second.0), third.0.combine(first.1), second.1.combine(third.1)]
    }

    /// Within each half: the first 8 bytes of `a` and `b` in turn, and the last 8 likewise.
    #[inline(always)]
    fn zip_halves(self, a: u8x32<Self>, b: u8x32<Self>) -> [u8x32<Self>; 2] {
        let (a0, a1) = a.split();
        let (b0, b1) = b.split();
        [a0.zip_low(b0).combine(a1.zip_low(b1)), a0.zip_high(b0).combine(a1.zip_high(b1))]
    }

    /// Undoes the order of [`Self::zip_halves`], for words from 0 to 255.
    #[inline(always)]
    fn narrow_halves(self, [a, b]: [i16x16<Self>; 2]) -> u8x32<Self> {
        let (a0, a1) = a.to_bytes().split();
        let (b0, b1) = b.to_bytes().split();
        a0.unzip_low(b0).combine(a1.unzip_low(b1))
    }

    /// Within each half: the even lanes of `a` then `b`, and the odd lanes likewise.
    #[inline(always)]
    fn unzip_halves(self, a: i32x8<Self>, b: i32x8<Self>) -> [i32x8<Self>; 2] {
        let (a0, a1) = a.split();
        let (b0, b1) = b.split();
        [a0.unzip_low(b0).combine(a1.unzip_low(b1)), a0.unzip_high(b0).combine(a1.unzip_high(b1))]
    }

    /// As [`Self::zip_halves`], in the order within a half that [`Self::weigh_taps`] takes.
    #[inline(always)]
    fn pair_taps(self, left: u8x32<Self>, right: u8x32<Self>) -> [u8x32<Self>; 2] {
        self.zip_halves(left, right)
    }

    /// The weighted sum of each left and right tap, for [`Self::blend_rows`]. The weights total 256, and the taps have
    /// their [`TAP_SIGN`] flipped.
    #[inline(always)]
    fn weigh_taps(self, taps: u8x32<Self>, weights: u8x32<Self>) -> i16x16<Self> {
        let taps: i16x16<Self> = taps.bitcast();
        let weights: u16x16<Self> = weights.bitcast();
        (taps << 8 >> 8) * (weights & 255).cast_signed() + (taps >> 8) * (weights >> 8).cast_signed()
    }

    /// The rounded level of two such sums, by a [pair](Self::pair) of weights that total 256.
    #[inline(always)]
    fn blend_rows(self, [a, b]: [i16x16<Self>; 2], weights: [i16x16<Self>; 2]) -> i16x16<Self> {
        let [low, high] = self.pair(a, b);
        let bias = 32768 + (i32::from(TAP_SIGN) << 16);
        self.unpair([(self.dot(low, weights[0]) + bias) >> 16, (self.dot(high, weights[1]) + bias) >> 16], Element::I16)
    }
}
