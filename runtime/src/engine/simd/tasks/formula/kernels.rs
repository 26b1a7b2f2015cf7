//! The loop of each instruction.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x32, i32x16, u8x64, u16x32};

use super::code::{Instruction, Kernel, Lane};
use super::fetch;
use crate::engine::simd::arch::Arch;
use crate::engine::simd::lanes::{load, store};
use crate::engine::simd::streaming::put_line;
use crate::engine::simd::tasks::lookup;
use crate::primitive::formula::{Binary, Unary};
use crate::primitive::scalar::NAN;
use crate::surface::Element;

/// The bytes that a kernel takes at a time, and that a uniform value fills.
pub(super) const BLOCK: usize = 64;
/// A float of this size has no fraction bits, and its low bits count whole numbers on either side.
const ROUNDER: f32 = 12_582_912.0;

/// An operand's blocks.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    pub(super) start: *const u8,
    /// From one block to the next: 0 for a uniform value. For a fetched picture, from one row to the next.
    pub(super) step: usize,
}

/// Runs an instruction for `pixels`, a multiple of a block.
///
/// # Safety
///
/// Operands and result hold that many samples, and overlap wholly or not at all. Indices lie inside their tables.
#[inline(always)]
pub(super) unsafe fn run<S: Arch>(
    simd: S,
    instruction: &Instruction,
    operand: impl Fn(usize) -> Stream,
    (result, streams_result): (*mut u8, bool),
    pixels: usize,
) {
    let Instruction { kernel, lane, bytes, .. } = *instruction;
    // Each block of the result, from the same block of each operand.
    macro_rules! each {
        ($vector:ident, |$($name:ident),*| $body:expr) => {{
            let mut next = 0..;
            let mut streams = [$({
                let _ = stringify!($name);
                operand(next.next().unwrap_or(0))
            }),*];
            for at in (0..pixels * bytes).step_by(BLOCK) {
                let mut next = 0..;
                $(let $name: $vector<S> = {
                    let stream = &mut streams[next.next().unwrap_or(0)];
                    // SAFETY: as the caller promises.
                    let block = unsafe { stream.start.cast::<[u8; BLOCK]>().read() };
                    stream.start = stream.start.wrapping_add(stream.step);
                    u8x64::load_array(simd, block).bitcast()
                };)*
                let block = $body.to_bytes();
                // SAFETY: as the caller promises.
                unsafe { put_line(block, result.add(at), streams_result) };
            }
        }};
    }
    macro_rules! by_lane {
        (@ $vector:ident ($($closure:tt)*)) => { each!($vector, $($closure)*) };
        ($($lanes:pat => $vector:ident),*; $closure:tt) => {
            match lane {
                $($lanes => by_lane!(@ $vector $closure),)*
                #[allow(unreachable_patterns)]
                _ => unreachable!("no such instruction is chosen"),
            }
        };
    }
    macro_rules! by_size {
        ($($closure:tt)*) => {
            by_lane!(Lane::U8 => u8x64, Lane::U16 | Lane::I16 => i16x32, _ => i32x16; ($($closure)*))
        };
    }
    macro_rules! wrapping {
        ($($closure:tt)*) => {
            if lane == Lane::F32 { each!(f32x16, $($closure)*) } else { by_size!($($closure)*) }
        };
    }
    macro_rules! integers {
        ($($closure:tt)*) => {
            by_lane!(Lane::U8 => u8x64, Lane::U16 => u16x32, Lane::I16 => i16x32, _ => i32x16; ($($closure)*))
        };
    }
    macro_rules! ordered {
        ($($closure:tt)*) => {
            if lane == Lane::F32 { each!(f32x16, $($closure)*) } else { integers!($($closure)*) }
        };
    }
    macro_rules! unsigned {
        ($($closure:tt)*) => { by_lane!(Lane::U8 => u8x64, Lane::U16 => u16x32; ($($closure)*)) };
    }
    match kernel {
        Kernel::Copy if lane == Lane::F32 => {
            each!(f32x16, |a| a.simd_eq(a).select(a, f32x16::splat(simd, f32::from_bits(NAN))));
        }
        Kernel::Copy => each!(u8x64, |a| a),
        // SAFETY: as the caller promises. A result of another size has another register.
        Kernel::Resize | Kernel::Narrow(_) | Kernel::Saturate(_) => unsafe {
            let samples = std::slice::from_raw_parts(operand(0).start, pixels * lane.bytes());
            resize(simd, instruction, samples, std::slice::from_raw_parts_mut(result, pixels * bytes));
        },
        Kernel::Unary(Unary::Abs) => by_lane!(Lane::I16 => i16x32, Lane::I32 => i32x16, _ => f32x16; (|a| a.abs())),
        Kernel::Unary(Unary::Sqrt) => each!(f32x16, |a| a.sqrt()),
        Kernel::Unary(Unary::ToFloat) => each!(i32x16, |a| a.to_float::<f32x16<S>>()),
        Kernel::Unary(Unary::Round(low, high)) => {
            let (low, high) = (f32x16::splat(simd, low as f32), f32x16::splat(simd, high as f32));
            each!(f32x16, |a| {
                let raised = a.simd_gt(low).select(a, low);
                (raised.min(high) + ROUNDER).bitcast::<i32x16<S>>() - ROUNDER.to_bits() as i32
            });
        }
        Kernel::Binary(Binary::Add) => wrapping!(|a, b| a + b),
        Kernel::Binary(Binary::Sub) => wrapping!(|a, b| a - b),
        Kernel::Binary(Binary::Mul) => wrapping!(|a, b| a * b),
        Kernel::Binary(Binary::Div) if lane == Lane::F32 => each!(f32x16, |a, b| a / b),
        Kernel::Binary(Binary::Div) => each!(i32x16, |a, b| i32x16::load_array(simd, divide(*a, *b))),
        Kernel::Binary(Binary::Min) if lane == Lane::F32 => each!(f32x16, |a, b| a.simd_lt(b).select(a, b)),
        Kernel::Binary(Binary::Max) if lane == Lane::F32 => each!(f32x16, |a, b| a.simd_gt(b).select(a, b)),
        Kernel::Binary(Binary::Min) => integers!(|a, b| a.min(b)),
        Kernel::Binary(Binary::Max) => integers!(|a, b| a.max(b)),
        Kernel::Binary(Binary::And) => each!(u8x64, |a, b| a & b),
        Kernel::Binary(Binary::Or) => each!(u8x64, |a, b| a | b),
        Kernel::Binary(Binary::Xor) => each!(u8x64, |a, b| a ^ b),
        Kernel::Binary(Binary::Less) => ordered!(|a, b| a.simd_lt(b).to_vector() & 1),
        Kernel::Binary(Binary::AtMost) => ordered!(|a, b| a.simd_le(b).to_vector() & 1),
        Kernel::Binary(Binary::Equal) => wrapping!(|a, b| a.simd_eq(b).to_vector() & 1),
        Kernel::Choose(Binary::Less) => ordered!(|a, b, c, d| a.simd_lt(b).select(c, d)),
        Kernel::Choose(Binary::AtMost) => ordered!(|a, b, c, d| a.simd_le(b).select(c, d)),
        Kernel::Choose(_) => wrapping!(|a, b, c, d| a.simd_eq(b).select(c, d)),
        Kernel::Between => unsigned!(|a, b, c, d| d & (a.simd_le(b) & b.simd_le(c)).to_vector().cast_unsigned()),
        Kernel::Select => by_size!(|condition, a, b| condition.simd_eq(0).select(b, a)),
        Kernel::ShiftRight(shift) => integers!(|a| a >> shift),
        Kernel::SmallDiv if lane == Lane::I32 => each!(i32x16, |a, b| b.simd_eq(0).select(b, quotients(a, b))),
        // Even and odd samples are divided apart, which moves none across a vector.
        Kernel::SmallDiv => {
            let kept = i32x16::splat(simd, if lane == Lane::U16 { 0xffff } else { -1 });
            each!(i32x16, |a, b| {
                let even = quotients((a << 16 >> 16) & kept, (b << 16 >> 16) & kept);
                let both = (even & 0xffff | quotients((a >> 16) & kept, (b >> 16) & kept) << 16).bitcast();
                let divisors: i16x32<S> = b.bitcast();
                divisors.simd_eq(0).select(divisors, both)
            });
        }
        Kernel::MulHigh(shift) => each!(u16x32, |a, b| {
            let ((a_low, a_high), (b_low, b_high)) = (a.split(), b.split());
            simd.mul_high(a_low, b_low).combine(simd.mul_high(a_high, b_high)) >> shift
        }),
        Kernel::MulAdd => by_lane!(Lane::F32 => f32x16, Lane::I32 => i32x16, _ => i16x32; (|a, b, c| a * b + c)),
        Kernel::AddSaturated => unsigned!(|a, b| a.saturating_add(b)),
        Kernel::SubSaturated => unsigned!(|a, b| a.saturating_sub(b)),
        Kernel::AbsDiff => unsigned!(|a, b| a.max(b) - a.min(b)),
        // SAFETY: as the caller promises.
        Kernel::Lookup(entries) => unsafe {
            lookup::by_index(
                simd,
                [lane.bytes(), bytes],
                operand(0).start,
                (operand(1).start, entries),
                (result, streams_result),
                pixels,
            );
        },
        // SAFETY: as the caller promises.
        Kernel::Fetch => unsafe { fetch::by_place(bytes, [0, 1, 2].map(operand), result, pixels) },
        Kernel::Binary(Binary::ShiftRight) => unreachable!("shifts have a kernel of their own"),
    }
}

/// Exact for integers within 2^23, and of no use for a divisor of 0.
#[inline(always)]
fn quotients<S: Arch>(a: i32x16<S>, b: i32x16<S>) -> i32x16<S> {
    (a.to_float::<f32x16<S>>() / b.to_float::<f32x16<S>>()).to_int()
}

/// Doubles hold every 32-bit quotient exactly enough.
#[inline(always)]
fn divide(a: [i32; 16], b: [i32; 16]) -> [i32; 16] {
    let mut quotients = [0; 16];
    for ((quotient, a), b) in quotients.iter_mut().zip(a).zip(b) {
        let exact = if b == 0 { 0.0 } else { f64::from(a) / f64::from(b) };
        // SAFETY: formulas whose quotients could overflow are refused. A checked cast would keep the loop scalar.
        *quotient = unsafe { exact.to_int_unchecked() };
    }
    quotients
}

#[inline(always)]
fn map<A: bytemuck::Pod, B: bytemuck::Pod>(samples: &[u8], results: &mut [u8], function: impl Fn(A) -> B) {
    let results = bytemuck::cast_slice_mut(results).iter_mut();
    results.zip(bytemuck::cast_slice(samples)).for_each(|(result, &sample)| *result = function(sample));
}

#[inline(always)]
fn resize<S: Arch>(simd: S, instruction: &Instruction, samples: &[u8], results: &mut [u8]) {
    let to = match instruction.kernel {
        Kernel::Saturate(lane) => Some(lane),
        _ => None,
    };
    // 32 samples in 16 bits each, from their bytes.
    macro_rules! packed {
        ($from:literal, $element:expr, |$bytes:ident| $words:expr) => {
            for (results, $bytes) in results.chunks_exact_mut(32 * $element.bytes()).zip(samples.as_chunks::<$from>().0)
            {
                store($words, results, $element);
            }
        };
    }
    macro_rules! from_integers {
        ($element:expr, |$sample:ident| $kept:expr) => {
            packed!(128, $element, |bytes| {
                let $sample: i32x16<S> = u8x64::from_slice(simd, &bytes[..64]).bitcast();
                let low = $kept.split();
                let $sample: i32x16<S> = u8x64::from_slice(simd, &bytes[64..]).bitcast();
                [simd.narrow_sums(low.into(), $element), simd.narrow_sums($kept.split().into(), $element)]
            })
        };
    }
    match (instruction.lane, instruction.bytes, to) {
        (Lane::U8, 2, _) => map::<u8, u16>(samples, results, u16::from),
        (Lane::U8, ..) => map::<u8, u32>(samples, results, u32::from),
        (Lane::U16, 4, _) => map::<u16, u32>(samples, results, u32::from),
        (Lane::I16, 4, _) => map::<i16, i32>(samples, results, i32::from),
        (Lane::I16, _, Some(_)) => packed!(64, Element::U8, |bytes| load(simd, bytes, Element::I16)),
        (Lane::U16, _, Some(_)) => packed!(64, Element::U8, |bytes| {
            let [low, high] = load(simd, bytes, Element::U16);
            [low.cast_unsigned().min(255).cast_signed(), high.cast_unsigned().min(255).cast_signed()]
        }),
        (Lane::U16 | Lane::I16, ..) => packed!(64, Element::U8, |bytes| {
            let [low, high] = load(simd, bytes, Element::U16);
            [low & 255, high & 255]
        }),
        (_, 1, Some(_)) => from_integers!(Element::U8, |sample| sample),
        (_, 1, None) => from_integers!(Element::U8, |sample| (sample & 255)),
        (_, _, Some(Lane::I16)) => from_integers!(Element::I16, |sample| sample),
        (_, _, Some(_)) => from_integers!(Element::U16, |sample| sample),
        (_, _, None) => from_integers!(Element::U16, |sample| (sample & 65535)),
    }
}
