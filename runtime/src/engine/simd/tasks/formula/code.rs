//! The instructions that a formula runs as, each over a stretch of a row.

use std::collections::HashMap;

use crate::primitive::formula::{Binary, Range, Unary};

/// What an instruction takes its operands to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    U8,
    U16,
    I16,
    I32,
    F32,
}

impl Lane {
    pub(super) const INTEGERS: [Self; 4] = [Self::U8, Self::I16, Self::U16, Self::I32];

    pub(super) fn bytes(self) -> usize {
        match self {
            Self::U8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
        }
    }

    pub(super) fn range(self) -> Range {
        match self {
            Self::U8 => Some((0, 255)),
            Self::U16 => Some((0, 65535)),
            Self::I16 => Some((-32768, 32767)),
            Self::I32 => Some((i32::MIN, i32::MAX)),
            Self::F32 => None,
        }
    }

    pub(super) fn holds(self, range: Range) -> bool {
        match (self.range(), range) {
            (Some((least, most)), Some((low, high))) => least <= low && high <= most,
            (own, other) => own == other,
        }
    }

    /// The narrowest of at least `bytes` that holds `range`.
    pub(super) fn of(range: Range, bytes: usize) -> Self {
        Self::INTEGERS.into_iter().find(|lane| lane.bytes() >= bytes && lane.holds(range)).unwrap_or(Self::F32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kernel {
    /// Also makes every NaN the same.
    Copy,
    /// Extends, or keeps the low bytes.
    Resize,
    /// Keeps the low bytes, of samples that fit this lane.
    Narrow(Lane),
    /// Narrows to this lane.
    Saturate(Lane),
    Unary(Unary),
    Binary(Binary),
    ShiftRight(u32),
    /// Of integers that a float holds with a bit to spare.
    SmallDiv,
    /// The upper half of an unsigned 16-bit product, shifted right.
    MulHigh(u32),
    /// `a * b + c`.
    MulAdd,
    AddSaturated,
    SubSaturated,
    AbsDiff,
    Select,
    /// `a how b ? c : d`.
    Choose(Binary),
    /// `a <= b && b <= c ? d : 0`.
    Between,
    /// An entry of a table with this many. The operands are the index and the table.
    Lookup(usize),
    /// The operands are x, y and the picture, with its rows a step apart.
    Fetch,
}

/// Where an operand or a result lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// By the instruction that gives it until registers are allotted, then by the bytes a pixel that come before it.
    Register(usize),
    Constant(usize),
    /// One of the other values that are the same all along a row.
    Uniform(usize),
    Read {
        input: usize,
        offset: [i32; 2],
    },
    Columns(usize),
    Table(usize),
    /// The row of a fetched input that this uniform step gives, or else its first.
    Fetched {
        input: usize,
        row: Option<usize>,
    },
    Output(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Instruction {
    pub(super) kernel: Kernel,
    pub(super) lane: Lane,
    pub(super) operands: heapless::Vec<Place, 4>,
    pub(super) result: Place,
    /// Of a sample of the result.
    pub(super) bytes: usize,
    /// The result and then the operands, by their numbers among the code's places.
    pub(super) slots: [usize; 5],
}

pub(super) struct Code {
    pub(super) instructions: Vec<Instruction>,
    pub(super) constants: Vec<Block>,
    /// The bits of each step that is the same everywhere, and zero for the others.
    pub(super) values: Vec<u32>,
    /// The other steps that are the same all along a row, which are computed one by one before it.
    pub(super) row_steps: Vec<usize>,
    /// Those of them that instructions read, with the bytes of a sample.
    pub(super) uniforms: Vec<(usize, usize)>,
    pub(super) places: Vec<Place>,
    /// Of all registers, for one pixel.
    pub(super) register_bytes: usize,
}

/// A uniform value, as the kernels read it.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Block(pub(super) [u32; 16]);

/// A word of samples of `bytes`, which all have the low `bits`.
pub(super) fn repeated(bits: u32, bytes: usize) -> u32 {
    match bytes {
        1 => (bits & 0xff) * 0x0101_0101,
        2 => (bits & 0xffff) * 0x0001_0001,
        _ => bits,
    }
}

impl Code {
    /// Whether instruction `index` gives an output, or what those from number `end` on read.
    pub(super) fn is_needed_after(&self, index: usize, end: usize) -> bool {
        let place = self.instructions[index].result;
        let mut later = (index + 1..).zip(&self.instructions[index + 1..]);
        let fate = |(at, it): (usize, &Instruction)| match at >= end && it.operands.contains(&place) {
            true => Some(true),
            false => (it.result == place).then_some(false),
        };
        matches!(place, Place::Output(_)) || later.find_map(fate) == Some(true)
    }
}

/// Drops the instructions that no output needs, and lets registers whose values are dead be used again. Returns their
/// bytes for one pixel.
pub(super) fn allot_registers(instructions: &mut Vec<Instruction>) -> usize {
    let mut last_uses: Vec<Option<usize>> = vec![None; instructions.len()];
    let is_live = |instruction: &Instruction, last_use: Option<usize>| {
        last_use.is_some() || matches!(instruction.result, Place::Output(_))
    };
    for (index, instruction) in instructions.iter().enumerate().rev() {
        if is_live(instruction, last_uses[index]) {
            for &operand in &instruction.operands {
                if let Place::Register(source) = operand {
                    last_uses[source].get_or_insert(index);
                }
            }
        }
    }
    let (mut free, mut total, mut kept) = (Vec::<(usize, Place)>::new(), 0, Vec::new());
    for index in 0..instructions.len() {
        let mut instruction = instructions[index].clone();
        if !is_live(&instruction, last_uses[index]) {
            continue;
        }
        // Kernels read a vector before they write it, so a result may take an operand's register.
        for operand in &mut instruction.operands {
            let Place::Register(source) = *operand else { continue };
            *operand = instructions[source].result;
            if last_uses[source].take_if(|last| *last == index).is_some() && matches!(operand, Place::Register(_)) {
                free.push((instructions[source].bytes, *operand));
            }
        }
        if let Place::Register(_) = instruction.result {
            instruction.result = match free.iter().rposition(|&(bytes, _)| bytes == instruction.bytes) {
                Some(at) => free.remove(at).1,
                None => {
                    total += instruction.bytes;
                    Place::Register(total - instruction.bytes)
                }
            };
        }
        instructions[index].result = instruction.result;
        kept.push(instruction);
    }
    *instructions = kept;
    total
}

/// Numbers the places that the instructions use, so that each is found once for a row.
pub(super) fn number_places(instructions: &mut [Instruction]) -> Vec<Place> {
    let (mut places, mut numbers) = (Vec::new(), HashMap::new());
    for Instruction { operands, result, slots, .. } in instructions {
        for (slot, &place) in slots.iter_mut().zip([&*result].into_iter().chain(&*operands)) {
            *slot = *numbers.entry(place).or_insert_with(|| {
                places.push(place);
                places.len() - 1
            });
        }
    }
    places
}
