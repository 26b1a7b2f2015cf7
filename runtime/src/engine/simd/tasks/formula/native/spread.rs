//! From a formula's instructions to a loop's body, in which wider samples take more vectors.

use std::collections::HashMap;
use std::ops::Range;

use super::body::{Body, Mask, Memory, Stream, Vector};
use super::{Machine, Narrowing};
use crate::engine::simd::tasks::formula::code::{Code, Instruction, Kernel, Lane, Place};
use crate::primitive::formula::{Binary, Unary};
use crate::primitive::scalar::NAN;

/// The vectors that the narrowest samples take in a turn.
const UNROLLED: usize = 2;

struct Spreader<'a> {
    machine: &'a dyn Machine,
    body: Body,
    /// The comparison that each vector of ones and zeros came from.
    masks: HashMap<Vector, Mask>,
}

/// Where a place's samples of `bytes` lie, `offset` bytes into a turn.
fn memory(code: &Code, slot: usize, bytes: usize, offset: usize) -> Memory {
    let stream = |slot, bytes| Stream { slot, bytes, is_output: matches!(code.places[slot], Place::Output(_)) };
    match code.places[slot] {
        Place::Constant(index) => Memory::Constant(code.constants[index].0[0]),
        Place::Uniform(_) => Memory::Stream(stream(slot, 0), 0),
        // Neighbours in one row share a pointer.
        Place::Read { input, offset: [dx, dy] } => {
            let in_row = |(slot, place): (usize, &Place)| match *place {
                Place::Read { input: its, offset: [x, y] } if (its, y) == (input, dy) => Some((slot, x)),
                _ => None,
            };
            let (first, x) = code.places.iter().enumerate().find_map(in_row).unwrap_or((slot, dx));
            Memory::Stream(stream(first, bytes), (dx - x) * bytes as i32 + offset as i32)
        }
        _ => Memory::Stream(stream(slot, bytes), offset as i32),
    }
}

pub(super) fn over_vectors(machine: &dyn Machine, code: &Code, range: Range<usize>) -> Body {
    let instructions = &code.instructions[range.clone()];
    let sizes = || instructions.iter().flat_map(|it| [it.bytes, it.lane.bytes()]);
    let vector = machine.vector_bytes();
    let pixels = UNROLLED * vector / sizes().min().unwrap_or(1);
    let parts = |bytes: usize| pixels * bytes / vector;
    let rounds = parts(sizes().max().unwrap_or(1));
    let mut spreader = Spreader { machine, body: Body::default(), masks: HashMap::new() };
    let mut results: Vec<Vec<Vector>> = vec![Vec::new(); instructions.len()];
    // Each round takes a few pixels as far as they can go, which needs the fewest registers.
    for round in 0.. {
        if instructions.iter().zip(&results).all(|(instruction, done)| done.len() == parts(instruction.bytes)) {
            break;
        }
        for (index, instruction) in instructions.iter().enumerate() {
            let [own, read] = [instruction.bytes, instruction.lane.bytes()].map(parts);
            let part = results[index].len();
            let wanted = part * read / own..((part + 1) * read).div_ceil(own);
            let mut operand =
                |slot: usize, part: usize| match instructions[..index].iter().rposition(|it| it.slots[0] == slot) {
                    Some(writer) => results[writer].get(part).copied(),
                    None => Some(spreader.body.load(memory(code, slot, instruction.lane.bytes(), part * vector))),
                };
            let slots = &instruction.slots[1..=instruction.operands.len()];
            let places = slots.iter().flat_map(|&slot| wanted.clone().map(move |part| (slot, part)));
            let operands = (part < own && part * rounds / own <= round)
                .then(|| places.map(|(slot, part)| operand(slot, part)).collect());
            if let Some(operands) = operands.flatten() {
                results[index].push(spreader.instruction(instruction, operands, part));
            }
        }
    }
    let mut body = spreader.body;
    for (index, (instruction, vectors)) in range.clone().zip(instructions.iter().zip(results)) {
        let stored = vectors.into_iter().enumerate().filter(|_| code.is_needed_after(index, range.end));
        let store = |(part, result)| (result, memory(code, instruction.slots[0], instruction.bytes, part * vector));
        body.stores.extend(stored.map(store));
    }
    body.pixels = pixels;
    body
}

impl Spreader<'_> {
    fn binary(&mut self, how: Binary, lane: Lane, operands: [Vector; 2]) -> Vector {
        self.machine.arithmetic(&mut self.body, Kernel::Binary(how), lane, &operands)
    }

    fn choose(&mut self, Mask { vector, is_inverted }: Mask, [yes, no]: [Vector; 2]) -> Vector {
        self.machine.blend(&mut self.body, vector, if is_inverted { [no, yes] } else { [yes, no] })
    }

    fn compared(&mut self, how: Binary, lane: Lane, operands: [Vector; 2], choices: [Vector; 2]) -> Vector {
        let mask = self.machine.compare(&mut self.body, how, lane, operands);
        self.choose(mask, choices)
    }

    /// `value` where `mask` holds, else zero.
    fn masked(&mut self, mask: Mask, value: Vector) -> Vector {
        let kept = self.binary(Binary::And, Lane::U8, [mask.vector, value]);
        if mask.is_inverted { self.binary(Binary::Xor, Lane::U8, [kept, value]) } else { kept }
    }

    fn quotients(&mut self, operands: [Vector; 2]) -> Vector {
        let to_float =
            |words| self.machine.arithmetic(&mut self.body, Kernel::Unary(Unary::ToFloat), Lane::F32, &[words]);
        let floats = operands.map(to_float);
        let quotients = self.binary(Binary::Div, Lane::F32, floats);
        self.machine.truncate(&mut self.body, quotients)
    }

    fn small_div(&mut self, lane: Lane, operands @ [_, divisors]: [Vector; 2]) -> Vector {
        let quotients = if lane == Lane::I32 {
            self.quotients(operands)
        } else {
            let halves = [0, 1].map(|half| {
                let words = operands.map(|samples| self.machine.widen(&mut self.body, lane, samples, half));
                self.quotients(words)
            });
            self.machine.narrow(&mut self.body, Lane::I32, Narrowing::Fitting(lane), halves)
        };
        let zero = self.body.splat(0, 4);
        self.compared(Binary::Equal, lane, [divisors, zero], [zero, quotients])
    }

    /// Vector number `part` of the result, from those of the operand that have its pixels.
    fn resize(
        &mut self,
        Instruction { kernel, lane, bytes, .. }: &Instruction,
        vectors: &[Vector],
        part: usize,
    ) -> Vector {
        let Self { machine, body, .. } = self;
        let how = |to: Option<Lane>| match *kernel {
            Kernel::Saturate(lane) => Narrowing::Saturated(to.unwrap_or(lane)),
            Kernel::Narrow(lane) => Narrowing::Fitting(to.unwrap_or(lane)),
            _ => Narrowing::LowBytes,
        };
        match *vectors {
            [samples] if *bytes == 2 * lane.bytes() => machine.widen(body, *lane, samples, part % 2),
            [samples] => {
                let words = machine.widen(body, *lane, samples, part / 2 % 2);
                machine.widen(body, Lane::U16, words, part % 2)
            }
            [low, high] => machine.narrow(body, *lane, how(None), [low, high]),
            _ => {
                let halves =
                    [0, 2].map(|at| machine.narrow(body, *lane, how(Some(Lane::I16)), [vectors[at], vectors[at + 1]]));
                machine.narrow(body, Lane::I16, how(None), halves)
            }
        }
    }

    fn instruction(&mut self, instruction: &Instruction, operands: Vec<Vector>, part: usize) -> Vector {
        let lane = instruction.lane;
        match (instruction.kernel, &operands[..]) {
            (Kernel::Resize | Kernel::Narrow(_) | Kernel::Saturate(_), _) => self.resize(instruction, &operands, part),
            (Kernel::Copy, &[a]) if lane == Lane::F32 => {
                let nan = self.body.splat(NAN, 4);
                self.compared(Binary::Equal, lane, [a, a], [a, nan])
            }
            (Kernel::Copy, &[a]) => a,
            (Kernel::Binary(how), &[a, b]) if how.compares() => {
                let mask = self.machine.compare(&mut self.body, how, lane, [a, b]);
                let one = self.body.splat(1, lane.bytes());
                let result = self.masked(mask, one);
                self.masks.insert(result, mask);
                result
            }
            (Kernel::Choose(how), &[a, b, c, d]) => self.compared(how, lane, [a, b], [c, d]),
            (Kernel::Select, &[condition, a, b]) => match self.masks.get(&condition) {
                Some(&mask) => self.choose(mask, [a, b]),
                None => {
                    let zero = self.body.splat(0, 4);
                    self.compared(
                        Binary::Equal,
                        if lane == Lane::F32 { Lane::I32 } else { lane },
                        [condition, zero],
                        [b, a],
                    )
                }
            },
            (Kernel::Between, &[a, b, c, d]) => [[a, b], [b, c]].into_iter().fold(d, |kept, pair| {
                let mask = self.machine.compare(&mut self.body, Binary::AtMost, lane, pair);
                self.masked(mask, kept)
            }),
            (Kernel::SmallDiv, &[a, b]) => self.small_div(lane, [a, b]),
            (kernel, _) => self.machine.arithmetic(&mut self.body, kernel, lane, &operands),
        }
    }
}
