//! Gives a body's vectors registers. Where they run out, the vector that is needed last loses its own.

use std::cmp::Reverse;

use super::body::{Body, Definition, Memory, Opcode, Sources, Stream, Vector};

pub(super) enum Action {
    Load(u8, Memory),
    Store(u8, Memory),
    /// To the first from the second.
    Copy(u8, u8),
    Step(Opcode, u8, Sources<u8>),
}

pub(super) struct Listing {
    pub(super) pixels: usize,
    /// Loads of what keeps its register through the whole loop.
    pub(super) before: Vec<Action>,
    pub(super) turn: Vec<Action>,
    pub(super) constants: Vec<u32>,
    /// Those that the turn uses most come first.
    pub(super) streams: Vec<Stream>,
}

impl Listing {
    pub(super) fn number(&self, stream: Stream) -> usize {
        self.streams.iter().take_while(|&&other| other != stream).count()
    }

    /// Where a constant lies in the code.
    pub(super) fn offset(&self, bits: u32) -> usize {
        32 * self.constants.iter().take_while(|&&other| other != bits).count()
    }
}

/// For each vector, the places of the steps and stores that read it, the last first. Unread steps count for nothing.
fn uses(body: &Body) -> Vec<Vec<usize>> {
    let steps = body.definitions.len();
    let mut uses = vec![Vec::new(); steps];
    body.stores.iter().enumerate().rev().for_each(|(index, (vector, _))| uses[vector.0].push(steps + index));
    for (index, definition) in body.definitions.iter().enumerate().rev() {
        if let (Definition::Step(_, sources), false) = (definition, uses[index].is_empty()) {
            sources.iter().for_each(|source| uses[source.0].push(index));
        }
    }
    uses
}

struct Allotter<'a> {
    uses: Vec<Vec<usize>>,
    /// Where each vector can be loaded from.
    homes: Vec<Option<Memory>>,
    /// Those that keep their registers.
    fixed: &'a [(Vector, u8)],
    registers: Vec<(u8, Option<Vector>)>,
    spills: usize,
    actions: Vec<Action>,
}

impl Allotter<'_> {
    fn register_of(&self, vector: Vector) -> Option<u8> {
        let fixed = self.fixed.iter().find(|(own, _)| *own == vector).map(|&(_, register)| register);
        fixed.or_else(|| self.registers.iter().find(|(_, held)| *held == Some(vector)).map(|&(register, _)| register))
    }

    /// A register for `vector`, which none of `spared` has.
    fn take(&mut self, vector: Vector, spared: &[Vector]) -> u8 {
        let next_use =
            |held: Option<Vector>| held.and_then(|held| self.uses[held.0].last().copied()).unwrap_or(usize::MAX);
        let is_spared = |held: Option<Vector>| held.is_some_and(|held| spared.contains(&held));
        let places = (0..self.registers.len()).filter(|&place| !is_spared(self.registers[place].1));
        let place = places.min_by_key(|&place| Reverse(next_use(self.registers[place].1))).unwrap_or(0);
        let register = self.registers[place].0;
        let evicted = self.registers[place].1.replace(vector);
        if let Some(Vector(evicted)) = evicted.filter(|it| !self.uses[it.0].is_empty() && self.homes[it.0].is_none()) {
            let is_taken = |slot: usize| {
                let mut vectors = self.homes.iter().zip(&self.uses);
                vectors.any(|(home, uses)| *home == Some(Memory::Spill(slot)) && !uses.is_empty())
            };
            let slot = (0..self.spills).find(|&slot| !is_taken(slot)).unwrap_or(self.spills);
            self.spills = self.spills.max(slot + 1);
            self.homes[evicted] = Some(Memory::Spill(slot));
            self.actions.push(Action::Store(register, Memory::Spill(slot)));
        }
        register
    }

    /// The registers of `vectors`, for one use of each.
    fn fetch(&mut self, vectors: &[Vector]) -> Sources<u8> {
        let register = |&vector: &Vector| {
            self.register_of(vector).unwrap_or_else(|| {
                let register = self.take(vector, vectors);
                self.actions.extend(self.homes[vector.0].map(|home| Action::Load(register, home)));
                register
            })
        };
        let registers = vectors.iter().map(register).collect();
        vectors.iter().for_each(|vector| _ = self.uses[vector.0].pop());
        registers
    }

    fn step(&mut self, result: Vector, opcode: Opcode, sources: &[Vector]) {
        let registers = self.fetch(sources);
        let is_last_use = self.uses[sources[0].0].is_empty();
        let inherited = self.registers.iter_mut().find(|(_, held)| is_last_use && *held == Some(sources[0]));
        let target = match inherited {
            Some((register, held)) => {
                *held = Some(result);
                *register
            }
            None => self.take(result, if opcode.overwrites { sources } else { &[] }),
        };
        self.actions.extend((opcode.overwrites && target != registers[0]).then(|| Action::Copy(target, registers[0])));
        self.actions.push(Action::Step(opcode, target, registers));
    }
}

fn load_of(definition: &Definition) -> Option<Memory> {
    if let Definition::Load(memory) = definition { Some(*memory) } else { None }
}

/// One turn's actions and its slots for spills, where the `fixed` vectors have registers and the rest share `free`.
fn turn(body: &Body, fixed: &[(Vector, u8)], free: &[u8]) -> (Vec<Action>, usize) {
    let mut allotter = Allotter {
        uses: uses(body),
        homes: body.definitions.iter().map(load_of).collect(),
        fixed,
        registers: free.iter().map(|&register| (register, None)).collect(),
        spills: 0,
        actions: Vec::new(),
    };
    for (index, definition) in body.definitions.iter().enumerate() {
        if let (Definition::Step(opcode, sources), false) = (definition, allotter.uses[index].is_empty()) {
            allotter.step(Vector(index), *opcode, sources);
        }
    }
    for &(vector, memory) in &body.stores {
        let register = allotter.fetch(&[vector])[0];
        allotter.actions.push(Action::Store(register, memory));
    }
    (allotter.actions, allotter.spills)
}

/// `None` if it would spill more than `most_spills` vectors at once.
pub(super) fn allot(body: &Body, registers: &[u8], most_spills: usize) -> Option<Listing> {
    let uses = uses(body);
    let is_uniform = |&index: &usize| match load_of(&body.definitions[index]) {
        Some(Memory::Constant(_) | Memory::Stream(Stream { bytes: 0, .. }, _)) => !uses[index].is_empty(),
        _ => false,
    };
    let mut uniforms: Vec<usize> = (0..uses.len()).filter(is_uniform).collect();
    uniforms.sort_by_key(|&index| Reverse(uses[index].len()));
    // A step needs three sources and a result.
    let fixed: Vec<(Vector, u8)> =
        uniforms.into_iter().map(Vector).zip(registers[..registers.len() - 4].to_vec()).collect();
    let turns = (0..=fixed.len()).map(|count| (count, turn(body, &fixed[..count], &registers[count..])));
    let (count, (turn, _)) =
        turns.filter(|(_, (_, spills))| *spills <= most_spills).min_by_key(|(_, (turn, _))| turn.len())?;
    let load = |&(vector, register): &(Vector, u8)| Some(Action::Load(register, load_of(&body.definitions[vector.0])?));
    let before: Vec<Action> = fixed[..count].iter().filter_map(load).collect();

    let mut constants = Vec::new();
    let mut streams: Vec<(Stream, usize)> = Vec::new();
    for action in turn.iter().chain(&before) {
        match *action {
            Action::Load(_, Memory::Constant(bits)) if !constants.contains(&bits) => constants.push(bits),
            Action::Load(_, Memory::Stream(stream, _)) | Action::Store(_, Memory::Stream(stream, _)) => {
                match streams.iter_mut().find(|(known, _)| *known == stream) {
                    Some((_, count)) => *count += 1,
                    None => streams.push((stream, 1)),
                }
            }
            _ => {}
        }
    }
    streams.sort_by_key(|&(_, count)| Reverse(count));
    let streams = streams.into_iter().map(|(stream, _)| stream).collect();
    Some(Listing { pixels: body.pixels, before, turn, constants, streams })
}
