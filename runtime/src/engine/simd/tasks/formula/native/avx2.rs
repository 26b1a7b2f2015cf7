//! A formula's loop for x86-64 with AVX2.

use super::body::{Body, Mask, Memory, Opcode, Vector};
use super::registers::{Action, Listing};
use super::{Machine, Narrowing};
use crate::engine::simd::tasks::formula::code::{Kernel, Lane};
use crate::primitive::formula::{Binary, Unary};

/// An opcode's bits are its byte, then its map, its prefix, VEX.W, and the digit that stands in for a register.
const fn vex(prefix: u32, map: u32, byte: u32) -> Opcode {
    Opcode::new(byte | map << 8 | prefix << 12)
}

const fn float(byte: u32) -> Opcode {
    vex(0, 1, byte)
}

/// A byte past 0xff is one of the map 0F38.
const fn integer(byte: u32) -> Opcode {
    vex(1, 1 + (byte >> 8), byte & 0xff)
}

const fn shift(byte: u32, digit: u32, by: u32) -> Opcode {
    Opcode::new(integer(byte).bits | digit << 16).with(by as u8)
}

const AND: Opcode = integer(0xdb);
const OR: Opcode = integer(0xeb);
const BLEND: Opcode = vex(1, 3, 0x4c);
const PERMUTE_QUARTERS: Opcode = Opcode::new(vex(1, 3, 0x00).bits | 1 << 14);
const LOAD: Opcode = vex(2, 1, 0x6f);
const STORE: Opcode = vex(2, 1, 0x7f);
const STREAM: Opcode = integer(0xe7);

/// The arguments come in rdi, rsi and rdx. Then rcx counts pixels, r8 to r11 hold the first streams' starts, and rax
/// each other one's in turn.
const RAX: u8 = 0;
const RCX: u8 = 1;
const RDX: u8 = 2;
const FIRST_HELD: u8 = 8;
const HELD: usize = 4;
/// In place of an index register.
const NO_INDEX: u8 = 4;

/// The opcode for `lane`, among those for unsigned bytes, for unsigned and signed words, and for doublewords.
fn by_lane(lane: Lane, [u8, u16, i16, i32]: [u32; 4]) -> Opcode {
    integer(match lane {
        Lane::U8 => u8,
        Lane::U16 => u16,
        Lane::I16 => i16,
        Lane::I32 | Lane::F32 => i32,
    })
}

fn binary(body: &mut Body, how: Binary, lane: Lane, [a, b]: [Vector; 2]) -> Vector {
    let opcode = match (how, lane) {
        (Binary::And, _) => AND,
        (Binary::Or, _) => OR,
        (Binary::Xor, _) => integer(0xef),
        (Binary::Add, Lane::F32) => float(0x58),
        (Binary::Mul, Lane::F32) => float(0x59),
        (Binary::Sub, Lane::F32) => float(0x5c),
        (Binary::Min, Lane::F32) => float(0x5d),
        (Binary::Div, Lane::F32) => float(0x5e),
        (Binary::Max, Lane::F32) => float(0x5f),
        (Binary::Add, _) => by_lane(lane, [0xfc, 0xfd, 0xfd, 0xfe]),
        (Binary::Sub, _) => by_lane(lane, [0xf8, 0xf9, 0xf9, 0xfa]),
        (Binary::Min, _) => by_lane(lane, [0xda, 0x13a, 0xea, 0x139]),
        (Binary::Max, _) => by_lane(lane, [0xde, 0x13e, 0xee, 0x13d]),
        // Even and odd bytes are multiplied apart, as words.
        (Binary::Mul, Lane::U8) => {
            let [low, high] = [0x00ff, 0xff00].map(|bits| body.splat(bits, 2));
            let factors = [body.step(shift(0x71, 2, 8), &[a]), body.step(AND, &[b, high])];
            let [even, odd] = [[a, b], factors].map(|factors| binary(body, how, Lane::U16, factors));
            let even = body.step(AND, &[even, low]);
            return body.step(OR, &[even, odd]);
        }
        (Binary::Mul, _) => integer(if lane == Lane::I32 { 0x140 } else { 0xd5 }),
        _ => unreachable!("the others have kernels of their own"),
    };
    body.step(opcode, &[a, b])
}

fn and(body: &mut Body, samples: Vector, bits: u32, bytes: usize) -> Vector {
    let mask = body.splat(bits, bytes);
    body.step(AND, &[samples, mask])
}

pub(super) struct Avx2;

impl Machine for Avx2 {
    fn vector_bytes(&self) -> usize {
        32
    }

    fn registers(&self) -> Vec<u8> {
        (0..16).collect()
    }

    fn arithmetic(&self, body: &mut Body, kernel: Kernel, lane: Lane, operands: &[Vector]) -> Vector {
        let opcode = match (kernel, operands) {
            (Kernel::Binary(how), &[a, b]) => return binary(body, how, lane, [a, b]),
            (Kernel::Unary(Unary::Abs), &[a]) if lane == Lane::F32 => return and(body, a, 0x7fff_ffff, 4),
            (Kernel::Unary(Unary::Abs), _) => integer(if lane == Lane::I32 { 0x11e } else { 0x11d }),
            (Kernel::Unary(Unary::Sqrt), _) => float(0x51),
            (Kernel::Unary(Unary::ToFloat), _) => float(0x5b),
            (Kernel::Unary(Unary::Round(low, high)), &[a]) => {
                let [low, high] = [low, high].map(|bound| body.splat((bound as f32).to_bits(), 4));
                let raised = binary(body, Binary::Max, lane, [a, low]);
                let bounded = binary(body, Binary::Min, lane, [raised, high]);
                return body.step(integer(0x5b), &[bounded]);
            }
            (Kernel::ShiftRight(by), &[a]) if lane == Lane::U8 => {
                let shifted = body.step(shift(0x71, 2, by), &[a]);
                return and(body, shifted, 0xff >> by, 1);
            }
            (Kernel::ShiftRight(by), _) if lane == Lane::U16 => shift(0x71, 2, by),
            (Kernel::ShiftRight(by), _) => shift(if lane == Lane::I16 { 0x71 } else { 0x72 }, 4, by),
            (Kernel::MulHigh(0), _) => integer(0xe4),
            (Kernel::MulHigh(by), _) => {
                let high = body.step(integer(0xe4), operands);
                return body.step(shift(0x71, 2, by), &[high]);
            }
            (Kernel::MulAdd, &[a, b, c]) => {
                let product = binary(body, Binary::Mul, lane, [a, b]);
                return binary(body, Binary::Add, lane, [product, c]);
            }
            (Kernel::AddSaturated, _) => integer(if lane == Lane::U8 { 0xdc } else { 0xdd }),
            (Kernel::SubSaturated, _) => integer(if lane == Lane::U8 { 0xd8 } else { 0xd9 }),
            (Kernel::AbsDiff, &[a, b]) => {
                let ends = [Binary::Max, Binary::Min].map(|how| binary(body, how, lane, [a, b]));
                return binary(body, Binary::Sub, lane, ends);
            }
            _ => unreachable!("the others are no arithmetic"),
        };
        body.step(opcode, operands)
    }

    fn compare(&self, body: &mut Body, how: Binary, lane: Lane, [a, b]: [Vector; 2]) -> Mask {
        let equal = by_lane(lane, [0x74, 0x75, 0x75, 0x76]);
        let greater = by_lane(lane, [0x64, 0x65, 0x65, 0x66]);
        let (opcode, operands, is_inverted) = match (how, lane) {
            (Binary::Equal, Lane::F32) => (float(0xc2).with(0), [a, b], false),
            (Binary::Less, Lane::F32) => (float(0xc2).with(1), [a, b], false),
            (_, Lane::F32) => (float(0xc2).with(2), [a, b], false),
            (Binary::Equal, _) => (equal, [a, b], false),
            (Binary::Less, Lane::I16 | Lane::I32) => (greater, [b, a], false),
            (_, Lane::I16 | Lane::I32) => (greater, [a, b], true),
            (Binary::Less, _) => (equal, [binary(body, Binary::Max, lane, [a, b]), a], true),
            _ => (equal, [binary(body, Binary::Min, lane, [a, b]), a], false),
        };
        Mask { vector: body.step(opcode, &operands), is_inverted }
    }

    fn blend(&self, body: &mut Body, mask: Vector, [yes, no]: [Vector; 2]) -> Vector {
        body.step(BLEND, &[no, yes, mask])
    }

    fn truncate(&self, body: &mut Body, floats: Vector) -> Vector {
        body.step(vex(2, 1, 0x5b), &[floats])
    }

    fn widen(&self, body: &mut Body, lane: Lane, samples: Vector, half: usize) -> Vector {
        let samples = if half == 0 { samples } else { body.step(PERMUTE_QUARTERS.with(0xee), &[samples]) };
        body.step(by_lane(lane, [0x130, 0x133, 0x123, 0]), &[samples])
    }

    fn narrow(&self, body: &mut Body, lane: Lane, how: Narrowing, halves: [Vector; 2]) -> Vector {
        let top = if lane == Lane::I32 { 0xffff } else { 0xff };
        let halves = halves.map(|half| match how {
            Narrowing::LowBytes => and(body, half, top, lane.bytes()),
            // Packing takes its samples as signed.
            Narrowing::Saturated(_) if lane == Lane::U16 => {
                let top = body.splat(top, 2);
                binary(body, Binary::Min, lane, [half, top])
            }
            _ => half,
        });
        let pack = match how {
            Narrowing::Fitting(Lane::I16) | Narrowing::Saturated(Lane::I16) => 0x6b,
            _ if lane == Lane::I32 => 0x12b,
            _ => 0x67,
        };
        let packed = body.step(integer(pack), &halves);
        body.step(PERMUTE_QUARTERS.with(0xd8), &[packed])
    }

    fn assemble(&self, listing: &Listing, streams: bool, code: &mut Vec<u8>) {
        let mut assembler = Assembler { listing, streams, code, in_rax: None };
        // xor ecx, ecx
        assembler.code.extend([0x31, 0xc9]);
        (0..listing.streams.len().min(HELD)).for_each(|stream| assembler.load_start(FIRST_HELD + stream as u8, stream));
        listing.before.iter().for_each(|action| assembler.action(action));
        let top = assembler.code.len();
        assembler.in_rax = None;
        listing.turn.iter().for_each(|action| assembler.action(action));
        // add rcx, pixels; cmp rcx, rsi; jb top
        assembler.code.extend([0x48, 0x83, 0xc1, listing.pixels as u8, 0x48, 0x39, 0xf1, 0x0f, 0x82]);
        assembler.relative(top);
        // vzeroupper; ret
        code.extend([0xc5, 0xf8, 0x77, 0xc3]);
    }
}

struct Assembler<'a> {
    listing: &'a Listing,
    streams: bool,
    code: &'a mut Vec<u8>,
    in_rax: Option<usize>,
}

impl Assembler<'_> {
    /// The distance to `target`, as an instruction's last four bytes.
    fn relative(&mut self, target: usize) {
        let distance = target as i32 - (self.code.len() as i32 + 4);
        self.code.extend(distance.to_le_bytes());
    }

    /// mov register, [rdi + 8 * stream]
    fn load_start(&mut self, register: u8, stream: usize) {
        self.code.extend([0x48 | (register >> 3) << 2, 0x8b, 0x87 | (register & 7) << 3]);
        self.code.extend((8 * stream as u32).to_le_bytes());
    }

    /// Up to the ModRM byte, whose `mode` and low bits are given. `base` is the register that those belong to.
    fn start(&mut self, Opcode { bits, .. }: Opcode, [register, other, base]: [u8; 3], mode: u8) {
        let [byte, kind, ..] = bits.to_le_bytes();
        let extensions = !((register >> 3) << 7 | (base >> 3) << 5) & 0xe0;
        let last = (kind >> 6) << 7 | (!other & 15) << 3 | 4 | kind >> 4 & 3;
        self.code.extend([0xc4, extensions | kind & 3, last, byte, mode | (register & 7) << 3]);
    }

    fn access(&mut self, opcode: Opcode, register: u8, memory: Memory) {
        let (base, bytes, offset) = match memory {
            Memory::Constant(bits) => {
                self.start(opcode, [register, 0, 0], 0x05);
                return self.relative(self.listing.offset(bits));
            }
            Memory::Spill(slot) => (RDX, 0, 32 * slot as i32),
            Memory::Stream(stream, offset) => {
                let number = self.listing.number(stream);
                if number >= HELD && self.in_rax.replace(number) != Some(number) {
                    self.load_start(RAX, number);
                }
                (if number < HELD { FIRST_HELD + number as u8 } else { RAX }, stream.bytes, offset)
            }
        };
        self.start(opcode, [register, 0, base], 0x84);
        let index = bytes.checked_ilog2().map_or(NO_INDEX, |scale| (scale as u8) << 3 | RCX);
        self.code.push(index << 3 | base & 7);
        self.code.extend(offset.to_le_bytes());
    }

    fn step(&mut self, opcode: Opcode, target: u8, sources: &[u8]) {
        let digit = (opcode.bits >> 16) as u8;
        let registers @ [.., last] = match *sources {
            [a] if digit > 0 => [digit, target, a],
            [a] => [target, 0, a],
            _ => [target, sources[0], sources[1]],
        };
        self.start(opcode, registers, 0xc0 | last & 7);
        self.code.extend(opcode.immediate.or(sources.get(2).map(|mask| mask << 4)));
    }

    fn action(&mut self, action: &Action) {
        match *action {
            Action::Load(register, memory) => self.access(LOAD, register, memory),
            Action::Store(register, memory) => {
                let streams = self.streams && matches!(memory, Memory::Stream(stream, _) if stream.is_output);
                self.access(if streams { STREAM } else { STORE }, register, memory);
            }
            Action::Copy(to, from) => self.step(LOAD, to, &[from]),
            Action::Step(opcode, target, ref sources) => self.step(opcode, target, sources),
        }
    }
}
