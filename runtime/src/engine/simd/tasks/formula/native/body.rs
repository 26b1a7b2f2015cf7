//! One turn of a loop, as machine instructions on vectors that have no registers yet.

use std::collections::HashMap;

/// By its place among the body's definitions.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Vector(pub(super) usize);

/// Ones where a comparison holds, or where it does not.
#[derive(Clone, Copy)]
pub(super) struct Mask {
    pub(super) vector: Vector,
    pub(super) is_inverted: bool,
}

/// Samples that the loop steps through.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Stream {
    /// Its place's number in the code.
    pub(super) slot: usize,
    /// For each pixel. It is 0 for a value that is the same all along the row.
    pub(super) bytes: usize,
    pub(super) is_output: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Memory {
    /// These bits in every word.
    Constant(u32),
    /// So many bytes from the turn's first sample.
    Stream(Stream, i32),
    Spill(usize),
}

/// An instruction without its registers, in its machine's own encoding.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Opcode {
    pub(super) bits: u32,
    pub(super) immediate: Option<u8>,
    /// Whether the result takes the first source's register.
    pub(super) overwrites: bool,
}

impl Opcode {
    pub(super) const fn new(bits: u32) -> Self {
        Self { bits, immediate: None, overwrites: false }
    }

    pub(super) const fn with(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    pub(super) const fn overwriting(self) -> Self {
        Self { overwrites: true, ..self }
    }
}

pub(super) type Sources<T> = heapless::Vec<T, 3>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Definition {
    /// It is loaded where it is needed, and again if it loses its register.
    Load(Memory),
    Step(Opcode, Sources<Vector>),
}

#[derive(Default)]
pub(super) struct Body {
    /// Of one turn.
    pub(super) pixels: usize,
    /// In the order in which they run. Equal ones are shared.
    pub(super) definitions: Vec<Definition>,
    known: HashMap<Definition, Vector>,
    /// These come last, since a result may take an operand's memory.
    pub(super) stores: Vec<(Vector, Memory)>,
}

impl Body {
    fn define(&mut self, definition: Definition) -> Vector {
        *self.known.entry(definition.clone()).or_insert_with(|| {
            self.definitions.push(definition);
            Vector(self.definitions.len() - 1)
        })
    }

    pub(super) fn load(&mut self, memory: Memory) -> Vector {
        self.define(Definition::Load(memory))
    }

    /// `bits` in every sample of `bytes`.
    pub(super) fn splat(&mut self, bits: u32, bytes: usize) -> Vector {
        self.load(Memory::Constant(super::super::code::repeated(bits, bytes)))
    }

    pub(super) fn step(&mut self, opcode: Opcode, sources: &[Vector]) -> Vector {
        self.define(Definition::Step(opcode, sources.iter().copied().collect()))
    }
}
