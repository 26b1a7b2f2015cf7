//! The steps in NEON, where a vector is two registers. Its multiplications widen, so pairs need not be interleaved.

use std::arch::aarch64::*;
use std::arch::asm;

use fearless_simd::prelude::*;
use fearless_simd::{Neon, i16x16, i32x8, u8x16, u8x32, u16x16};

use super::{Arch, neon_cells};
use crate::surface::Element;

/// A register's type.
trait Register: Copy {}

impl Register for uint8x16_t {}
impl Register for int8x16_t {}
impl Register for uint16x8_t {}
impl Register for int16x8_t {}
impl Register for int32x4_t {}
impl Register for uint64x2_t {}

#[inline(always)]
fn registers<R: Register>(vector: impl Bytes<Bytes = u8x32<Neon>>) -> [R; 2] {
    // SAFETY: both are 32 bytes, of which any pattern is valid.
    unsafe { std::mem::transmute_copy(&vector.to_bytes()) }
}

#[inline(always)]
fn join<R: Register, V: Bytes<Bytes = u8x32<Neon>>>(_: Neon, registers: [R; 2]) -> V {
    // SAFETY: as above, and the token takes no room.
    V::from_bytes(unsafe { std::mem::transmute_copy(&registers) })
}

/// An expression for 0 and for 1. A closure would not always be inlined.
macro_rules! both {
    (|$index:ident| $value:expr) => {
        [
            {
                let $index: usize = 0;
                $value
            },
            {
                let $index: usize = 1;
                $value
            },
        ]
    };
}

/// A widening multiplication of two registers' low or high halves. With intrinsics, the compiler moves the high half of
/// a loop's weights to a register of its own, and then must do that to each sample too.
macro_rules! widening {
    ($operation:literal $wide:literal $narrow:literal, $a:expr, $b:expr, $($sums:tt)*) => {
        // SAFETY: it touches only those registers.
        unsafe {
            asm!(
                concat!($operation, " {0:v}.", $wide, ", {1:v}.", $narrow, ", {2:v}.", $narrow),
                $($sums)*, in(vreg) $a, in(vreg) $b,
                options(pure, nomem, nostack, preserves_flags),
            )
        }
    };
}

/// The vector of the two registers that intrinsics give, or of those for `|half|` 0 and 1.
macro_rules! vector {
    ($simd:expr, |$half:ident| $intrinsics:expr) => {
        vector!($simd, both!(|$half| $intrinsics))
    };
    ($simd:expr, $intrinsics:expr) => {{
        // SAFETY: the token proves NEON, and these intrinsics touch no memory.
        let registers = unsafe { $intrinsics };
        join($simd, registers)
    }};
}

/// The products of 8 lanes, added to 8 sums.
#[inline(always)]
fn add_products(simd: Neon, sums: i32x8<Neon>, samples: int16x8_t, weights: int16x8_t) -> i32x8<Neon> {
    let [mut low, mut high]: [int32x4_t; 2] = registers(sums);
    widening!("smlal" "4s" "4h", samples, weights, inout(vreg) low);
    widening!("smlal2" "4s" "8h", samples, weights, inout(vreg) high);
    join(simd, [low, high])
}

/// The products of 16 bytes, added to 16 sums. Signed weights take the bytes less 128.
#[inline(always)]
fn add_byte_products(
    simd: Neon,
    sums: i16x16<Neon>,
    bytes: uint8x16_t,
    weights: uint8x16_t,
    are_signed: bool,
) -> i16x16<Neon> {
    let [mut low, mut high]: [int16x8_t; 2] = registers(sums);
    if are_signed {
        // SAFETY: the token proves NEON.
        let bytes = unsafe { veorq_u8(bytes, vdupq_n_u8(128)) };
        widening!("smlal" "8h" "8b", bytes, weights, inout(vreg) low);
        widening!("smlal2" "8h" "16b", bytes, weights, inout(vreg) high);
    } else {
        widening!("umlal" "8h" "8b", bytes, weights, inout(vreg) low);
        widening!("umlal2" "8h" "16b", bytes, weights, inout(vreg) high);
    }
    join(simd, [low, high])
}

/// The products of 8 unsigned lanes.
#[inline(always)]
fn products(a: uint16x8_t, b: uint16x8_t) -> [uint32x4_t; 2] {
    let (low, high);
    widening!("umull" "4s" "4h", a, b, lateout(vreg) low);
    widening!("umull2" "4s" "8h", a, b, lateout(vreg) high);
    [low, high]
}

impl Arch for Neon {
    const MINDS_WEIGHTS: bool = true;

    #[inline(always)]
    fn halve_cells<const CELL: usize>(self, lines: [&[u8]; 2], output: &mut [u8]) -> usize {
        // SAFETY: the token proves NEON.
        unsafe { neon_cells::halve::<CELL>(lines, output) }
    }

    #[inline(always)]
    fn reverse_cells(self, cell: usize, line: &[u8], output: &mut [u8]) -> usize {
        // SAFETY: the token proves NEON.
        unsafe {
            match cell {
                1 => neon_cells::reverse::<1>(line, output),
                3 => neon_cells::reverse::<3>(line, output),
                _ => 0,
            }
        }
    }

    #[inline(always)]
    fn shuffle_cells(self, from: usize, sources: &[Option<usize>], alpha: u8, line: &[u8], row: &mut [u8]) -> usize {
        // SAFETY: the token proves NEON.
        unsafe { neon_cells::shuffle(from, sources, alpha, line, row) }
    }

    #[inline(always)]
    fn narrow_words(self, [low, high]: [i16x16<Self>; 2]) -> u8x32<Self> {
        let words = [registers(low), registers(high)];
        vector!(self, |half| vqmovun_high_s16(vqmovun_s16(words[half][0]), words[half][1]))
    }

    #[inline(always)]
    fn narrow_sums(self, [low, high]: [i32x8<Self>; 2], element: Element) -> i16x16<Self> {
        let sums = [registers(low), registers(high)];
        if element == Element::U16 {
            vector!(self, |half| vqmovun_high_s32(vqmovun_s32(sums[half][0]), sums[half][1]))
        } else {
            vector!(self, |half| vqmovn_high_s32(vqmovn_s32(sums[half][0]), sums[half][1]))
        }
    }

    #[inline(always)]
    fn dot(self, a: i16x16<Self>, b: i16x16<Self>) -> i32x8<Self> {
        let products: [[int32x4_t; 2]; 2] = both!(|half| {
            let [a, b]: [int16x8_t; 2] = [registers(a)[half], registers(b)[half]];
            let (low, high);
            widening!("smull" "4s" "4h", a, b, lateout(vreg) low);
            widening!("smull2" "4s" "8h", a, b, lateout(vreg) high);
            [low, high]
        });
        vector!(self, |half| vpaddq_s32(products[half][0], products[half][1]))
    }

    #[inline(always)]
    fn pair(self, a: i16x16<Self>, b: i16x16<Self>) -> [i16x16<Self>; 2] {
        [a, b]
    }

    #[inline(always)]
    fn pair_bytes(self, a: u8x32<Self>, b: u8x32<Self>) -> [[i16x16<Self>; 2]; 2] {
        let (a_low, a_high) = a.widen();
        let (b_low, b_high) = b.widen();
        [[a_low.bitcast(), b_low.bitcast()], [a_high.bitcast(), b_high.bitcast()]]
    }

    /// A register for each line.
    #[inline(always)]
    fn pair_weights(self, weights: [[i16; 2]; 2]) -> i16x16<Self> {
        vector!(self, |half| vdupq_n_s32(bytemuck::cast(weights[half])))
    }

    #[inline(always)]
    fn add_pairs(
        self,
        mut sums: [i32x8<Self>; 2],
        pairs: [i16x16<Self>; 2],
        weights: i16x16<Self>,
        lines: usize,
    ) -> [i32x8<Self>; 2] {
        for (&line, weights) in pairs[..lines].iter().zip(registers(weights)) {
            for (sums, samples) in sums.iter_mut().zip(registers(line)) {
                *sums = add_products(self, *sums, samples, weights);
            }
        }
        sums
    }

    #[inline(always)]
    fn add_quads(
        self,
        sums: i32x8<Self>,
        quads: i16x16<Self>,
        weights: i16x16<Self>,
        are_used: [bool; 2],
    ) -> i32x8<Self> {
        let mut sums: [int32x4_t; 2] = registers(sums);
        for (half, sum) in sums.iter_mut().enumerate() {
            let [quad, weights]: [int16x8_t; 2] = [registers(quads)[half], registers(weights)[half]];
            if are_used[0] {
                widening!("smlal" "4s" "4h", quad, weights, inout(vreg) *sum);
            }
            if are_used[1] {
                widening!("smlal2" "4s" "8h", quad, weights, inout(vreg) *sum);
            }
        }
        join(self, sums)
    }

    #[inline(always)]
    fn shift_sums(self, sums: [i32x8<Self>; 2], shift: u32) -> i16x16<Self> {
        // A narrowing shift takes only a constant, so 8 bits go first. The words are unsigned.
        vector!(self, |half| {
            let [low, high] = registers(sums[half]);
            vshlq_u16(vqshrun_high_n_s32::<8>(vqshrun_n_s32::<8>(low), high), vdupq_n_s16(8 - shift as i16))
        })
    }

    #[inline(always)]
    fn shift_sums_by<const SHIFT: i32>(self, sums: [i32x8<Self>; 2]) -> i16x16<Self> {
        vector!(self, |half| {
            let [low, high] = registers(sums[half]);
            vqshrun_high_n_s32::<SHIFT>(vqshrun_n_s32::<SHIFT>(low), high)
        })
    }

    #[inline(always)]
    fn unpair_bytes(self, [low, high]: [i16x16<Self>; 2]) -> u8x32<Self> {
        low.cast_unsigned().saturating_narrow(high.cast_unsigned())
    }

    #[inline(always)]
    fn byte_weights(self, [a, b]: [i16; 2]) -> [i16x16<Self>; 2] {
        [u8x32::splat(self, a as u8).bitcast(), u8x32::splat(self, b as u8).bitcast()]
    }

    #[inline(always)]
    fn add_bytes(
        self,
        mut sums: [i16x16<Self>; 2],
        lines: [u8x32<Self>; 2],
        weights: [i16x16<Self>; 2],
        are_signed: bool,
    ) -> [i16x16<Self>; 2] {
        for (line, weights) in lines.into_iter().zip(weights) {
            for (sums, bytes) in sums.iter_mut().zip(registers(line)) {
                *sums = add_byte_products(self, *sums, bytes, registers(weights)[0], are_signed);
            }
        }
        sums
    }

    #[inline(always)]
    fn byte_bias(total: i16, are_signed: bool) -> i16 {
        if are_signed { total.wrapping_mul(128) } else { 0 }
    }

    #[inline(always)]
    fn add_neighbours(self, bytes: u8x32<Self>, _: u8x32<Self>) -> i16x16<Self> {
        vector!(self, |half| vpaddlq_u8(registers(bytes)[half]))
    }

    #[inline(always)]
    fn distance(self, a: i16x16<Self>, b: i16x16<Self>) -> i16x16<Self> {
        vector!(self, |half| vabdq_s16(registers(a)[half], registers(b)[half]))
    }

    #[inline(always)]
    fn binomial(self, taps: [u8x32<Self>; 5]) -> [i16x16<Self>; 2] {
        let [four, six] = [registers(u8x32::splat(self, 4))[0], registers(u8x32::splat(self, 6))[0]];
        both!(|half| {
            let [first, last] = [registers(taps[0])[half], registers(taps[4])[half]];
            let mut sums = vector!(self, [vaddl_u8(vget_low_u8(first), vget_low_u8(last)), vaddl_high_u8(first, last)]);
            for (tap, weight) in [(1, four), (2, six), (3, four)] {
                sums = add_byte_products(self, sums, registers(taps[tap])[half], weight, false);
            }
            sums
        })
    }

    #[inline(always)]
    fn binomial_bytes(self, sums: [i16x16<Self>; 2]) -> u8x32<Self> {
        vector!(self, |half| {
            let [low, high] = registers(sums[half]);
            vrshrn_high_n_u16::<8>(vrshrn_n_u16::<8>(low), high)
        })
    }

    #[inline(always)]
    fn mul_high(self, a: u16x16<Self>, b: u16x16<Self>) -> u16x16<Self> {
        let products = both!(|half| products(registers(a)[half], registers(b)[half]));
        vector!(self, |half| vuzp2q_u16(
            vreinterpretq_u16_u32(products[half][0]),
            vreinterpretq_u16_u32(products[half][1])
        ))
    }

    #[inline(always)]
    fn mul_long_fraction(self, samples: u16x16<Self>, weights: [u16x16<Self>; 2]) -> u16x16<Self> {
        vector!(self, |half| {
            let [low, high] = both!(|part| products(registers(samples)[half], registers(weights[part])[half]));
            let [first, second] = both!(|quarter| vsraq_n_u32::<16>(high[quarter], low[quarter]));
            vrshrn_high_n_u32::<16>(vrshrn_n_u32::<16>(first), second)
        })
    }

    #[inline(always)]
    fn mul_fraction(self, samples: i16x16<Self>, weight: i16) -> i16x16<Self> {
        vector!(self, |half| vqdmulhq_n_s16(registers(samples)[half], weight))
    }

    #[inline(always)]
    fn round_to_bytes(self, sums: [i32x8<Self>; 4]) -> u8x32<Self> {
        vector!(self, |half| {
            let [low, high] = both!(|quarter| {
                let [low, high] = registers(sums[2 * half + quarter]);
                vuzp2q_s16(low, high)
            });
            vqrshrun_high_n_s16::<4>(vqrshrun_n_s16::<4>(low), high)
        })
    }

    #[inline(always)]
    fn first_quads(self, quads: i16x16<Self>, weights: i16x16<Self>) -> i32x8<Self> {
        let sums: [int32x4_t; 2] = both!(|half| {
            let [quad, weights]: [int16x8_t; 2] = [registers(quads)[half], registers(weights)[half]];
            let mut sum;
            widening!("smull" "4s" "4h", quad, weights, lateout(vreg) sum);
            widening!("smlal2" "4s" "8h", quad, weights, inout(vreg) sum);
            sum
        });
        join(self, sums)
    }

    #[inline(always)]
    fn unzip_pairs(self, [low, high]: [i16x16<Self>; 2]) -> [i16x16<Self>; 2] {
        let (even, odd) = low.deinterleave(high);
        [even, odd]
    }

    #[inline(always)]
    fn pick_more(self, earlier: u8x32<Self>, bytes: u8x32<Self>, picks: u8x32<Self>) -> u8x32<Self> {
        vector!(self, |half| vqtbx1q_u8(registers(earlier)[half], registers(bytes)[half], registers(picks)[half]))
    }

    #[inline(always)]
    fn pick_wide(self, [first, second]: [u8x32<Self>; 2], picks: u8x32<Self>) -> u8x32<Self> {
        vector!(self, |half| {
            let table = uint8x16x2_t(registers(first)[half], registers(second)[half]);
            vqtbl2q_u8(table, registers(picks)[half])
        })
    }

    #[inline(always)]
    fn triples(self, mut lanes: [u8x32<Self>; 3]) -> [u8x32<Self>; 3] {
        const PICKS: [[u8; 16]; 3] = {
            let mut picks = [[0; 16]; 3];
            let mut at = 0;
            while at < 48 {
                picks[at / 16][at % 16] = (at % 3 * 16 + at / 3) as u8;
                at += 1;
            }
            picks
        };
        let tables =
            both!(|half| uint8x16x3_t(registers(lanes[0])[half], registers(lanes[1])[half], registers(lanes[2])[half]));
        for (index, result) in lanes.iter_mut().enumerate() {
            *result = vector!(self, |half| {
                let part = 2 * index + half;
                vqtbl3q_u8(tables[part / 3], u8x16::load_array(self, PICKS[part % 3]).into())
            });
        }
        lanes
    }

    /// Eight left taps, and then their right ones.
    #[inline(always)]
    fn pair_taps(self, left: u8x32<Self>, right: u8x32<Self>) -> [u8x32<Self>; 2] {
        let [left, right] = [registers(left), registers(right)];
        [
            vector!(self, |half| vzip1q_u64(left[half], right[half])),
            vector!(self, |half| vzip2q_u64(left[half], right[half])),
        ]
    }

    #[inline(always)]
    fn weigh_taps(self, taps: u8x32<Self>, weights: u8x32<Self>) -> i16x16<Self> {
        let sums: [uint16x8_t; 2] = both!(|half| {
            let [taps, weights]: [uint8x16_t; 2] = [registers(taps)[half], registers(weights)[half]];
            let mut sums;
            widening!("umull" "8h" "8b", taps, weights, lateout(vreg) sums);
            widening!("umlal2" "8h" "16b", taps, weights, inout(vreg) sums);
            sums
        });
        join(self, sums)
    }

    #[inline(always)]
    fn blend_rows(self, rows: [i16x16<Self>; 2], weights: [i16x16<Self>; 2]) -> i16x16<Self> {
        let sums = both!(|half| {
            let [mut low, mut high] = products(registers(rows[0])[half], registers(weights[0])[half]);
            let [row, weights]: [uint16x8_t; 2] = [registers(rows[1])[half], registers(weights[1])[half]];
            widening!("umlal" "4s" "4h", row, weights, inout(vreg) low);
            widening!("umlal2" "4s" "8h", row, weights, inout(vreg) high);
            [low, high]
        });
        vector!(self, |half| vrshrn_high_n_u32::<16>(vrshrn_n_u32::<16>(sums[half][0]), sums[half][1]))
    }
}
