//! A formula's loop for aarch64. Opcodes are named as in Arm's manual.

use super::body::{Body, Mask, Memory, Opcode, Vector};
use super::registers::{Action, Listing};
use super::{Machine, Narrowing};
use crate::engine::simd::tasks::formula::code::{Kernel, Lane};
use crate::primitive::formula::{Binary, Unary};

const ADD: u32 = 0x4e20_8400;
const SUB: u32 = 0x6e20_8400;
const MUL: u32 = 0x4e20_9c00;
const MLA: u32 = 0x4e20_9400;
const SMAX: u32 = 0x4e20_6400;
const SMIN: u32 = 0x4e20_6c00;
const UABD: u32 = 0x6e20_7400;
const UQADD: u32 = 0x6e20_0c00;
const UQSUB: u32 = 0x6e20_2c00;
const CMGT: u32 = 0x4e20_3400;
const CMGE: u32 = 0x4e20_3c00;
const CMEQ: u32 = 0x6e20_8c00;
const ABS: u32 = 0x4e20_b800;
const UZP1: u32 = 0x4e00_1800;
const UZP2: u32 = 0x4e00_5800;
const SSHR: u32 = 0x4f00_0400;
const AND: u32 = 0x4e20_1c00;
const ORR: u32 = 0x4ea0_1c00;
const EOR: u32 = 0x6e20_1c00;
const BSL: u32 = 0x6e60_1c00;
const FADD: u32 = 0x4e20_d400;
const FSUB: u32 = 0x4ea0_d400;
const FMUL: u32 = 0x6e20_dc00;
const FDIV: u32 = 0x6e20_fc00;
const FCMEQ: u32 = 0x4e20_e400;
const FCMGE: u32 = 0x6e20_e400;
const FCMGT: u32 = 0x6ea0_e400;
const FABS: u32 = 0x4ea0_f800;
const FSQRT: u32 = 0x6ea1_f800;
const SCVTF: u32 = 0x4e21_d800;
const FCVTNS: u32 = 0x4e21_a800;
const FCVTZS: u32 = 0x4ea1_b800;
/// These take or give the lower half, unless they have [`UPPER`].
const SSHLL: u32 = 0x0f00_a400;
const UMULL: u32 = 0x2e20_c000;
const SQXTN: u32 = 0x0e21_4800;
const SQXTUN: u32 = 0x2e21_2800;
const UPPER: u32 = 1 << 30;
/// Makes an opcode for signed samples the one for unsigned.
const UNSIGNED: u32 = 1 << 29;

/// The arguments come in x0 to x2. Then x3 counts pixels, x4 to x15 point into the first streams, and x16 into each
/// other one in turn.
const SPILLS: u32 = 2;
const PIXEL: u32 = 3;
const FIRST_HELD: u32 = 4;
const HELD: usize = 12;
const OTHER: u32 = 16;

fn sized(bits: u32, lane: Lane) -> Opcode {
    Opcode::new(bits | lane.bytes().ilog2() << 22)
}

fn signed(bits: u32, lane: Lane) -> u32 {
    if matches!(lane, Lane::U8 | Lane::U16) { bits | UNSIGNED } else { bits }
}

fn shift_right(lane: Lane, by: u32) -> Opcode {
    Opcode::new(signed(SSHR, lane) | (16 * lane.bytes() as u32 - by) << 16)
}

fn binary(body: &mut Body, how: Binary, lane: Lane, [a, b]: [Vector; 2]) -> Vector {
    let opcode = match (how, lane) {
        (Binary::And, _) => Opcode::new(AND),
        (Binary::Or, _) => Opcode::new(ORR),
        (Binary::Xor, _) => Opcode::new(EOR),
        (Binary::Add, Lane::F32) => Opcode::new(FADD),
        (Binary::Sub, Lane::F32) => Opcode::new(FSUB),
        (Binary::Mul, Lane::F32) => Opcode::new(FMUL),
        (Binary::Div, Lane::F32) => Opcode::new(FDIV),
        // Arm's own minimum has other rules for zeros and NaNs.
        (Binary::Min | Binary::Max, Lane::F32) => {
            let is_first = body.step(Opcode::new(FCMGT), &if how == Binary::Min { [b, a] } else { [a, b] });
            return Neon.blend(body, is_first, [a, b]);
        }
        (Binary::Add, _) => sized(ADD, lane),
        (Binary::Sub, _) => sized(SUB, lane),
        (Binary::Mul, _) => sized(MUL, lane),
        (Binary::Min, _) => sized(signed(SMIN, lane), lane),
        (Binary::Max, _) => sized(signed(SMAX, lane), lane),
        _ => unreachable!("the others have kernels of their own"),
    };
    body.step(opcode, &[a, b])
}

fn round(body: &mut Body, floats: Vector, low: i32, high: i32) -> Vector {
    let high = body.splat(high as u32, 4);
    if low == 0 {
        // The unsigned conversion gives 0 for a NaN too.
        let rounded = body.step(Opcode::new(FCVTNS | UNSIGNED), &[floats]);
        return body.step(sized(SMIN | UNSIGNED, Lane::I32), &[rounded, high]);
    }
    let low = body.splat((low as f32).to_bits(), 4);
    let raised = binary(body, Binary::Max, Lane::F32, [floats, low]);
    let rounded = body.step(Opcode::new(FCVTNS), &[raised]);
    binary(body, Binary::Min, Lane::I32, [rounded, high])
}

pub(super) struct Neon;

impl Machine for Neon {
    fn vector_bytes(&self) -> usize {
        16
    }

    fn registers(&self) -> Vec<u8> {
        (0..8).chain(16..32).collect()
    }

    fn arithmetic(&self, body: &mut Body, kernel: Kernel, lane: Lane, operands: &[Vector]) -> Vector {
        let opcode = match (kernel, operands) {
            (Kernel::Binary(how), &[a, b]) => return binary(body, how, lane, [a, b]),
            (Kernel::Unary(Unary::Abs), _) if lane == Lane::F32 => Opcode::new(FABS),
            (Kernel::Unary(Unary::Abs), _) => sized(ABS, lane),
            (Kernel::Unary(Unary::Sqrt), _) => Opcode::new(FSQRT),
            (Kernel::Unary(Unary::ToFloat), _) => Opcode::new(SCVTF),
            (Kernel::Unary(Unary::Round(low, high)), &[a]) => return round(body, a, low, high),
            (Kernel::ShiftRight(by), _) => shift_right(lane, by),
            (Kernel::MulHigh(by), _) => {
                let products = [0, UPPER].map(|half| body.step(sized(UMULL | half, lane), operands));
                let high = body.step(sized(UZP2, lane), &products);
                return if by == 0 { high } else { body.step(shift_right(lane, by), &[high]) };
            }
            (Kernel::MulAdd, &[a, b, c]) if lane == Lane::F32 => {
                let product = binary(body, Binary::Mul, lane, [a, b]);
                return binary(body, Binary::Add, lane, [product, c]);
            }
            (Kernel::MulAdd, &[a, b, c]) => return body.step(sized(MLA, lane).overwriting(), &[c, a, b]),
            (Kernel::AddSaturated, _) => sized(UQADD, lane),
            (Kernel::SubSaturated, _) => sized(UQSUB, lane),
            (Kernel::AbsDiff, _) => sized(UABD, lane),
            _ => unreachable!("the others are no arithmetic"),
        };
        body.step(opcode, operands)
    }

    fn compare(&self, body: &mut Body, how: Binary, lane: Lane, [a, b]: [Vector; 2]) -> Mask {
        let opcode = match (how, lane) {
            (Binary::Equal, Lane::F32) => Opcode::new(FCMEQ),
            (Binary::Less, Lane::F32) => Opcode::new(FCMGT),
            (_, Lane::F32) => Opcode::new(FCMGE),
            (Binary::Equal, _) => sized(CMEQ, lane),
            (Binary::Less, _) => sized(signed(CMGT, lane), lane),
            _ => sized(signed(CMGE, lane), lane),
        };
        Mask { vector: body.step(opcode, &[b, a]), is_inverted: false }
    }

    fn blend(&self, body: &mut Body, mask: Vector, [yes, no]: [Vector; 2]) -> Vector {
        body.step(Opcode::new(BSL).overwriting(), &[mask, yes, no])
    }

    fn truncate(&self, body: &mut Body, floats: Vector) -> Vector {
        body.step(Opcode::new(FCVTZS), &[floats])
    }

    fn widen(&self, body: &mut Body, lane: Lane, samples: Vector, half: usize) -> Vector {
        body.step(Opcode::new(signed(SSHLL, lane) | [0, UPPER][half] | (8 * lane.bytes() as u32) << 16), &[samples])
    }

    fn narrow(&self, body: &mut Body, lane: Lane, how: Narrowing, [low, high]: [Vector; 2]) -> Vector {
        let (bits, to) = match how {
            Narrowing::Saturated(to) if lane == Lane::U16 || to == Lane::I16 => (signed(SQXTN, lane), to),
            Narrowing::Saturated(to) => (SQXTUN, to),
            _ => return body.step(sized(UZP1, if lane == Lane::I32 { Lane::U16 } else { Lane::U8 }), &[low, high]),
        };
        let lower = body.step(sized(bits, to), &[low]);
        body.step(sized(bits | UPPER, to).overwriting(), &[lower, high])
    }

    fn assemble(&self, listing: &Listing, _streams: bool, code: &mut Vec<u8>) {
        let mut assembler = Assembler { listing, code, in_other: None };
        let held = || (FIRST_HELD..).zip(listing.streams.iter().take(HELD).enumerate());
        // mov x3, 0
        assembler.put(0xd280_0000 | PIXEL);
        held().for_each(|(register, (number, _))| assembler.load_start(register, number));
        listing.before.iter().for_each(|action| assembler.action(action));
        let top = assembler.code.len();
        assembler.in_other = None;
        listing.turn.iter().for_each(|action| assembler.action(action));
        let steps = held().map(|(register, (_, stream))| (register, stream.bytes)).chain([(PIXEL, 1)]);
        for (register, bytes) in steps.filter(|&(_, bytes)| bytes > 0) {
            // add register, register, step
            assembler.put(0x9100_0000 | ((listing.pixels * bytes) as u32) << 10 | register << 5 | register);
        }
        // cmp x3, x1; b.lo top; ret
        assembler.put(0xeb01_001f | PIXEL << 5);
        assembler.put(0x5400_0003 | assembler.relative(top));
        assembler.put(0xd65f_03c0);
    }
}

struct Assembler<'a> {
    listing: &'a Listing,
    code: &'a mut Vec<u8>,
    in_other: Option<usize>,
}

impl Assembler<'_> {
    fn put(&mut self, instruction: u32) {
        self.code.extend(instruction.to_le_bytes());
    }

    /// The distance from the next instruction to `target`, as that has it.
    fn relative(&self, target: usize) -> u32 {
        ((target.wrapping_sub(self.code.len()) >> 2) as u32 & 0x7ffff) << 5
    }

    /// ldr register, [x0, 8 * stream]
    fn load_start(&mut self, register: u32, stream: usize) {
        self.put(0xf940_0000 | (stream as u32) << 10 | register);
    }

    /// `direction` is the bit that makes a store a load.
    fn access(&mut self, direction: u32, register: u8, memory: Memory) {
        let instruction = match memory {
            Memory::Constant(bits) => 0x9c00_0000 | self.relative(self.listing.offset(bits)),
            Memory::Spill(slot) => 0x3d80_0000 | direction | (slot as u32) << 10 | SPILLS << 5,
            Memory::Stream(stream, offset) => {
                let number = self.listing.number(stream);
                if number >= HELD && self.in_other.replace(number) != Some(number) {
                    self.load_start(OTHER, number);
                    // add x16, x16, x3, lsl scale
                    let add = |scale: u32| 0x8b00_0000 | PIXEL << 16 | scale << 10 | OTHER << 5 | OTHER;
                    stream.bytes.checked_ilog2().into_iter().for_each(|scale| self.put(add(scale)));
                }
                let base = if number < HELD { FIRST_HELD + number as u32 } else { OTHER };
                // A turn and its neighbours span less than the 256 bytes that ldur and stur reach.
                0x3c80_0000 | direction | (offset as u32 & 0x1ff) << 12 | base << 5
            }
        };
        self.put(instruction | u32::from(register));
    }

    fn step(&mut self, bits: u32, target: u8, sources: &[u8]) {
        let fields = sources.iter().zip([5, 16]).map(|(&source, shift)| u32::from(source) << shift);
        self.put(bits | fields.sum::<u32>() | u32::from(target));
    }

    fn action(&mut self, action: &Action) {
        match *action {
            Action::Load(register, memory) => self.access(1 << 22, register, memory),
            Action::Store(register, memory) => self.access(0, register, memory),
            Action::Copy(to, from) => self.step(ORR, to, &[from, from]),
            Action::Step(opcode, target, ref sources) => {
                self.step(opcode.bits, target, &sources[usize::from(opcode.overwrites)..])
            }
        }
    }
}
